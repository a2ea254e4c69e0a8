#pragma once

#include <deque>

#include "gpu/level_zero/driver.h"

namespace convoy::gpu::ze {

// What CUDA calls a stream, made of an immediate command list. Barriers keep its order, since
// drivers that predate in-order lists do not refuse the flag for them. One thread uses it at a
// time.
class Stream {
 public:
  Stream(Driver& driver, Handle list) : driver_(driver), api_(driver.api()), list_(list) {}
  // Waits for its work.
  ~Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  Status copy(void* to, const void* from, uint64_t bytes);
  // A kernel's arguments are too small for a batch, so it gets the address of a copy. No other
  // thread may be launching that kernel.
  Status launch(const Launch& launch);
  Status wait_for(const std::shared_ptr<Signal>& signal);
  Status record(std::shared_ptr<Signal>& signal);

 private:
  // What the work up to a signal uses.
  struct Segment {
    std::shared_ptr<Signal> end;
    std::vector<std::shared_ptr<Signal>> awaited;
    std::vector<char*> batches;
  };

  Status after_earlier_work();
  Status take_batch(char*& batch);
  void retire();

  Driver& driver_;
  const Api& api_;
  Handle list_;
  bool ends_in_work_ = false;  // and not in a barrier
  Segment open_;
  std::deque<Segment> closed_;
  std::vector<void*> batch_memory_;
  std::vector<char*> idle_batches_;
};

}  // namespace convoy::gpu::ze
