// The tests in this folder run in one process, on the first GPU of whichever driver it finds.
#pragma once

#include <gmock/gmock.h>

#include "engine/enqueue/enqueuer.h"
#include "gpu/discovery/runtimes.h"
#include "tests/rig/rig.h"
#include "tests/rig/shared_context.h"

namespace convoy::rig {

constexpr int kSecondsToHang = 20;

inline gpu::Device& first_gpu() {
  const auto [device, refusal] = gpu::start_gpu(0);
  if (device == nullptr) fail("no GPU was found: ", refusal);
  return *device;
}

inline Rig threads_on_one_gpu(int ranks) {
  return {{ranks}, [](int) { return std::make_unique<SharedContext>(first_gpu().context()); }};
}

inline Reason queue(engine::Enqueuer& enqueuer, const engine::Task& task, Waiter& waiter) {
  const auto call = std::make_shared<engine::QueuedCall>();
  call->task = task;
  enqueuer.plan(*call);
  return enqueuer.run(call, waiter);
}

// Device memory, and a stream to use it in.
class DeviceArray {
 public:
  DeviceArray(gpu::Device& device, uint64_t bytes) : queue_(device.lease_queue()) {
    auto [region, refusal] = device.allocate(bytes);
    if (!region) fail(refusal);
    region_ = std::move(region);
  }

  char* address() const { return region_->address(); }
  gpu::GpuQueue& queue() const { return *queue_; }
  void finish() const {
    Waiter waiter(kSecondsToHang, true);
    queue_->drain(waiter);
  }
  template <class T>
  void write(const std::vector<T>& values) const {
    queue_->copy(address(), values.data(), values.size() * sizeof(T));
    finish();
  }
  template <class T>
  std::vector<T> read(size_t count) const {
    std::vector<T> values(count);
    // A copy to pageable memory may wait inside the driver, where no time-out reaches.
    finish();
    queue_->copy(values.data(), address(), count * sizeof(T));
    finish();
    return values;
  }

 private:
  std::unique_ptr<gpu::Region> region_;
  gpu::QueueLease queue_;
};

// One rank's allreduces of ints in place, in a stream of its own.
class Summer {
 public:
  Summer(Rank& own, int ranks, int most)
      : own_(own), ranks_(ranks), data(own.device, most * sizeof(int)) {}

  // Element i of rank r is r + i + salt.
  engine::Task& prepare(int count, int salt, const char* rules = "") {
    count_ = count;
    salt_ = salt;
    std::vector<int> values(count);
    for (int i = 0; i < count; ++i) values[i] = own_.rank + i + salt;
    data.write(values);
    const auto options = std::make_shared<engine::Options>(*engine::default_options());
    options->selection.put_first(coll::Selection::parse(rules));
    task_.options = options;
    task_.problem.ranks = ranks_;
    task_.problem.rank = own_.rank;
    task_.problem.in_place = true;
    task_.bytes = count * sizeof(int);
    task_.problem.input = task_.problem.output = {task_.bytes};
    task_.kernel = gpu::Kernel::sum_u32;
    task_.input = task_.output = {{data.address()}};
    task_.place = {&own_.device};
    task_.obligatory = true;
    task_.stream = gpu::ProgramStream::named(data.queue().stream(), own_.device);
    return task_;
  }

  bool has_the_sum() const {
    const std::vector<int> values = data.read<int>(count_);
    for (int i = 0; i < count_; ++i) {
      if (values[i] != ranks_ * (ranks_ - 1) / 2 + ranks_ * (i + salt_)) return false;
    }
    return true;
  }
  int launches() const { return static_cast<const SharedContext&>(own_.device.context()).launches; }

 private:
  Rank& own_;
  int ranks_;
  int count_ = 0;
  int salt_ = 0;
  engine::Task task_;

 public:
  const DeviceArray data;
};

}  // namespace convoy::rig
