#pragma once

#include <deque>

#include "gpu/copy/copier.h"
#include "gpu/copy/entry_order.h"
#include "gpu/host/host_queue.h"

namespace convoy::gpu {

// Does work on the CPU, and relays the operands that are on a GPU through host buffers. It serves a
// rank whose data no one processor can reach: some on the host and some on a GPU, say. The work
// moves on whenever reached() is asked.
class RelayQueue : public Queue {
 public:
  // It waits for the program's stream first.
  RelayQueue(const Place& place, const ProgramStream& stream) { entry_.capture(place, stream); }

  void run(const Work& work) override;
  Ticket mark() override { return finished_ + waiting_.size(); }
  bool reached(Ticket ticket) override;
  bool is_behind_program_stream() override { return !entry_.passed(); }
  // After a failure: waits only for the copies that are under way.
  void stop(Waiter& waiter) { copier_.stop(waiter); }

 private:
  enum class Phase : uint8_t { waiting, downloading, uploading };  // of the first work
  struct Relayed {
    Operand user;
    HostBuffer buffer;
    uint64_t bytes_back;
  };

  void download(Work& work);

  EntryOrder entry_;
  std::deque<Work> waiting_;
  Ticket finished_ = kAlreadyDone;
  Phase phase_ = Phase::waiting;
  std::vector<Relayed> relayed_;
  Copier copier_;
  HostQueue host_;
};

}  // namespace convoy::gpu
