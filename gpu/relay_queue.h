#pragma once

#include "gpu/copier.h"
#include "gpu/host/host_queue.h"

namespace convoy::gpu {

// Does work on the CPU, and relays the operands that are on a GPU through host buffers. It serves a
// rank whose data no one processor can reach: some on the host and some on a GPU, say.
class RelayQueue : public Queue {
 public:
  explicit RelayQueue(bool follows_default_stream) : copier_(follows_default_stream) {}

  void run(const Work& work) override;
  Ticket mark() override { return kAlreadyDone; }
  bool reached(Ticket /*ticket*/) override { return true; }

 private:
  struct Relayed {
    Operand user;
    Pool<HostBuffer>::Lease buffer;
    uint64_t bytes_back;
  };

  std::vector<Relayed> relayed_;
  Copier copier_;
  HostQueue host_;
  Work work_;
};

}  // namespace convoy::gpu
