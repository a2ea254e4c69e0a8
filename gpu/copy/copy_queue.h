// Many small copies share one launch.
#pragma once

#include <chrono>
#include <deque>

#include "gpu/copy/copier.h"

namespace convoy::gpu {

// A stream of one GPU, which gathers copies into batches. It never waits for the program's work,
// and the GPU prefers it to that. For one thread at a time.
class CopyQueue {
 public:
  // Whether the open batch may wait for more copies.
  enum class Hold : uint8_t {
    no,
    while_it_grows,
    for_more,  // that are known to be coming, and that the program waits for in any case
  };
  struct Batch {
    bool is_urgent = false;
    bool is_finished = false;
    std::string failure;
    Ticket ticket = kAlreadyDone;
  };

  explicit CopyQueue(Device& owner) : device(owner) {}

  std::shared_ptr<Batch> add(const Operand& to, const Operand& from, uint64_t bytes);
  // These two never wait or throw, and return whether anything happened.
  bool launch(Hold hold);
  bool poll();

  Device& device;

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::microseconds kShortestLull{30};

  struct PlainCopy {
    char* to;
    const char* from;
    uint64_t bytes;
  };

  bool may_wait(Hold hold) const;

  QueueLease queue_;
  std::shared_ptr<Batch> open_;
  Work work_;
  std::vector<PlainCopy> plain_copies_;
  uint64_t bytes_ = 0;
  Clock::time_point opened_;
  Clock::time_point grown_;
  Clock::duration lull_ = kShortestLull;  // after which a batch has stopped growing
  std::deque<std::shared_ptr<Batch>> launched_;
};

// One copy on its way.
class Copy {
 public:
  // Kernels must be able to reach both ends.
  Copy(CopyQueue& queue, const Operand& to, const Operand& from, uint64_t bytes)
      : batch_(queue.add(to, from, bytes)) {}
  // For host memory of any kind. The queue is null unless the other end is all on its GPU.
  static Copy to_host(CopyQueue* queue, char* host, const Operand& from, uint64_t bytes);
  static Copy from_host(CopyQueue* queue, const Operand& to, char* host, uint64_t bytes);

  // Its batch is to wait for no more copies.
  void hurry() const;
  // Throws if it has failed.
  bool is_finished();

 private:
  Copy() = default;
  char* reach(CopyQueue* queue, char* host, uint64_t bytes);

  std::shared_ptr<CopyQueue::Batch> batch_;
  std::optional<HostBuffer> bounce_;
  char* after_bounce_ = nullptr;
  uint64_t bytes_ = 0;
  std::optional<Copier> copier_;  // in place of a batch
};

}  // namespace convoy::gpu
