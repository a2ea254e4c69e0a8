#include "gpu/copy/copy_queue.h"

#include <cstring>
#include <utility>

namespace convoy::gpu {

std::shared_ptr<CopyQueue::Batch> CopyQueue::add(const Operand& to, const Operand& from,
                                                 uint64_t bytes) {
  grown_ = Clock::now();
  if (!open_) {
    open_ = std::make_shared<Batch>();
    opened_ = grown_;
  }
  // The driver's copy takes no multiprocessor from the program.
  if (bytes >= kMiB && to.layout == nullptr && from.layout == nullptr) {
    plain_copies_.push_back({to.address, from.address, bytes});
  } else {
    work_.add_copy(to, from, bytes);
  }
  bytes_ += bytes;
  return open_;
}

bool CopyQueue::may_wait(Hold hold) const {
  using namespace std::chrono_literals;
  // Beside so many bytes, another launch costs little.
  if (hold == Hold::no || open_->is_urgent || bytes_ >= 2 * kMiB) return false;
  const Clock::time_point now = Clock::now();
  return hold == Hold::for_more ? now - opened_ < 10ms
                                : now - opened_ < 2ms && now - grown_ < lull_;
}

bool CopyQueue::launch(Hold hold) {
  if (hold != Hold::while_it_grows) lull_ = kShortestLull;
  if (!open_ || may_wait(hold)) return false;
  // So that a program which posts slowly still gets few launches.
  if (hold == Hold::while_it_grows && lull_ < std::chrono::milliseconds(1)) lull_ *= 4;
  const std::shared_ptr<Batch> batch = std::exchange(open_, nullptr);
  try {
    if (!queue_) queue_ = device.lease_queue(true);
    queue_->run(work_);
    for (const PlainCopy& copy : plain_copies_) queue_->copy(copy.to, copy.from, copy.bytes);
    batch->ticket = queue_->mark();
    launched_.push_back(batch);
  } catch (const std::exception& error) {
    batch->failure = error.what();
  }
  work_.clear();
  plain_copies_.clear();
  bytes_ = 0;
  return true;
}

bool CopyQueue::poll() {
  bool moved = false;
  for (; !launched_.empty(); launched_.pop_front(), moved = true) {
    Batch& batch = *launched_.front();
    try {
      batch.is_finished = queue_->reached(batch.ticket);
      if (!batch.is_finished) break;
    } catch (const std::exception& error) {
      batch.failure = error.what();
    }
  }
  return moved;
}

// Where a kernel finds the host's end, or a bounce buffer for it. Null if it is not for a batch.
char* Copy::reach(CopyQueue* queue, char* host, uint64_t bytes) {
  constexpr uint64_t kLargestBounce = 256 * kKiB;
  if (queue == nullptr) return nullptr;
  if (char* pinned = address_for_kernels(queue->device, host)) return pinned;
  if (bytes > kLargestBounce) return nullptr;
  char* pinned =
      address_for_kernels(queue->device, bounce_.emplace(queue->device, bytes).address());
  if (pinned == nullptr) bounce_.reset();
  return pinned;
}

Copy Copy::to_host(CopyQueue* queue, char* host, const Operand& from, uint64_t bytes) {
  Copy copy;
  if (char* pinned = copy.reach(queue, host, bytes)) {
    copy.batch_ = queue->add({pinned}, from, bytes);
    copy.after_bounce_ = copy.bounce_ ? host : nullptr;
    copy.bytes_ = bytes;
  } else {
    copy.copier_.emplace().download({host}, from, bytes);
  }
  return copy;
}

Copy Copy::from_host(CopyQueue* queue, const Operand& to, char* host, uint64_t bytes) {
  Copy copy;
  if (char* pinned = copy.reach(queue, host, bytes)) {
    if (copy.bounce_) std::memcpy(copy.bounce_->address(), host, bytes);
    copy.batch_ = queue->add(to, {pinned}, bytes);
  } else {
    copy.copier_.emplace().upload(to, {host}, bytes);
  }
  return copy;
}

void Copy::hurry() const {
  if (batch_) batch_->is_urgent = true;
}

bool Copy::is_finished() {
  if (copier_) return copier_->is_finished();
  if (!batch_->failure.empty()) fail(batch_->failure);
  if (batch_->is_finished && after_bounce_ != nullptr)
    std::memcpy(std::exchange(after_bounce_, nullptr), bounce_->address(), bytes_);
  return batch_->is_finished;
}

}  // namespace convoy::gpu
