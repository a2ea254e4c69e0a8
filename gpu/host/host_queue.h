#pragma once

#include <vector>

#include "gpu/host/loops.h"
#include "gpu/queue.h"

namespace convoy::gpu {

// The loops that this CPU can run, the fastest last.
std::vector<const HostLoop*> usable_host_loops();

void copy_on_host(const Operand& to, const Operand& from, uint64_t bytes);

// The CPU as a device: work is done by the time run() returns.
class HostQueue : public Queue {
 public:
  explicit HostQueue(const HostLoop* loops = usable_host_loops().back()) : loops_(loops) {}

  void run(const Work& work) override;
  Ticket mark() override { return kAlreadyDone; }
  bool reached(Ticket /*ticket*/) override { return true; }

 private:
  void run_here(const Work& work, const Piece& piece, const Operand* operands);
  void run_across_processes(const Work& work, const Piece& piece, const Operand* operands);

  const HostLoop* loops_;
  std::vector<Operand> chunk_;
  std::vector<char> bounce_;
  std::vector<char*> addresses_;
  std::vector<Format> formats_;
};

}  // namespace convoy::gpu
