#include "gpu/level_zero/stream.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "gpu/kernels/parameters.h"

namespace convoy::gpu::ze {

Stream::~Stream() {
  std::shared_ptr<Signal> end;
  if (record(end).code == 0) api_.zeEventHostSynchronize(end->event, UINT64_MAX);
  api_.zeCommandListDestroy(list_);
  for (void* memory : batch_memory_) api_.zeMemFree(driver_.context(), memory);
}

Status Stream::after_earlier_work() {
  if (!std::exchange(ends_in_work_, true)) return {};
  return CONVOY_ZE(api_, zeCommandListAppendBarrier, list_, nullptr, 0, nullptr);
}

Status Stream::copy(void* to, const void* from, uint64_t bytes) {
  if (const Status status = after_earlier_work(); status.code != 0) return status;
  return CONVOY_ZE(api_, zeCommandListAppendMemoryCopy, list_, to, from, bytes, nullptr, 0,
                   nullptr);
}

Status Stream::take_batch(char*& batch) {
  constexpr size_t kAtOnce = 16;
  if (idle_batches_.empty()) retire();
  if (idle_batches_.empty()) {
    const HostMemoryDescription host{};
    void* memory = nullptr;
    const Status status = CONVOY_ZE(api_, zeMemAllocHost, driver_.context(), &host,
                                    kAtOnce * kMaxBatchBytes, kMaxBatchBytes, &memory);
    if (status.code != 0) return status;
    batch_memory_.push_back(memory);
    for (size_t i = 0; i < kAtOnce; ++i)
      idle_batches_.push_back(static_cast<char*>(memory) + i * kMaxBatchBytes);
  }
  batch = open_.batches.emplace_back(idle_batches_.back());
  idle_batches_.pop_back();
  return {};
}

Status Stream::launch(const Launch& launch) {
  char* batch = nullptr;
  Status status = take_batch(batch);
  if (status.code != 0) return status;
  std::memcpy(batch, launch.parameter, launch.parameter_bytes);
  status = CONVOY_ZE(api_, zeKernelSetArgumentValue, launch.function, 0, sizeof batch,
                     static_cast<void*>(&batch));
  if (status.code == 0) status = after_earlier_work();
  if (status.code != 0) return status;
  const GroupCount groups = {launch.blocks, 1, 1};
  return CONVOY_ZE(api_, zeCommandListAppendLaunchKernel, list_, launch.function, &groups, nullptr,
                   0, nullptr);
}

Status Stream::wait_for(const std::shared_ptr<Signal>& signal) {
  open_.awaited.push_back(signal);
  return CONVOY_ZE(api_, zeCommandListAppendWaitOnEvents, list_, 1, &signal->event);
}

Status Stream::record(std::shared_ptr<Signal>& signal) {
  retire();
  Status status = driver_.take_signal(open_.end);
  if (status.code == 0)
    status = CONVOY_ZE(api_, zeCommandListAppendBarrier, list_, open_.end->event, 0, nullptr);
  if (status.code != 0) return status;
  ends_in_work_ = false;
  signal = closed_.emplace_back(std::exchange(open_, {})).end;
  return {};
}

// It asks the driver only if nobody else has for a while.
void Stream::retire() {
  constexpr size_t kUnasked = 16;
  if (closed_.size() > kUnasked) driver_.query(*closed_[closed_.size() - kUnasked].end);
  const auto last = std::find_if(closed_.rbegin(), closed_.rend(), [](const Segment& segment) {
    return segment.end->happened.load();
  });
  for (auto done = closed_.begin(); done != last.base(); ++done)
    idle_batches_.insert(idle_batches_.end(), done->batches.begin(), done->batches.end());
  closed_.erase(closed_.begin(), last.base());
}

}  // namespace convoy::gpu::ze
