#pragma once

#include "gpu/host_buffer.h"
#include "gpu/launch/parking_kernel.h"

namespace convoy::gpu {

// What convoy_run needs besides scratch, for one call at a time. Its device memory holds the flags
// and packets that peers write, and never other data, which could be taken for them. After those
// come the latest plans.
class SignalPad {
 public:
  static constexpr uint64_t kSmallInbox = kMiB + 128 * kKiB;
  // The packets of an allreduce below 1 MiB.
  static constexpr uint64_t kLargeInbox = 4 * kMiB;
  static constexpr uint64_t kLongestPlan = 256 * kKiB;
  static constexpr uint64_t bytes_with(uint64_t inbox_bytes) {
    return DevicePlan::kFlagBytes + inbox_bytes + kPlans * DevicePlan::kMaxBytes;
  }

  // A signal pad that has come this far must be cleared, and so must a new one. That leaves room
  // for the starts of a persistent request between two votes.
  static constexpr uint32_t kLastEpoch = UINT32_MAX - 2048;
  static constexpr uint32_t kNew = UINT32_MAX;
  // A new one wraps after a thousand calls, so that every long run takes that path.
  static constexpr uint32_t epoch_after_clearing(uint32_t highest) {
    return highest == kNew ? kLastEpoch - 1000 : 0;
  }

  // Null if there is no pinned memory for it.
  static std::unique_ptr<SignalPad> make(Device& device, char* memory, uint64_t inbox_bytes);

  uint64_t inbox_bytes() const { return inbox_bytes_; }

  // No flag or packet here has a higher one. A call takes one above those of all its members.
  uint32_t epoch() const { return epoch_; }
  // Peers may write to it once the queue has done that.
  void clear(GpuQueue& queue, uint32_t epoch);
  // For queued calls, which lay the memory out in their own way.
  void hand_over(GpuQueue& queue) const;

  // It sets the parameters that say where the plan and the proxy's words are.
  void launch(const std::vector<char>& device_plan, const RunParameters& parameters, Handle stream);
  void resume(Handle stream);
  ParkingKernel& kernel() { return kernel_; }
  ProxyWords& proxy_words() const {
    return *reinterpret_cast<ProxyWords*>(pinned_.address() + kProxyAt);
  }

 private:
  static constexpr size_t kPlans = 64;
  static constexpr uint64_t kProxyAt = round_up(ParkingKernel::kPinnedBytes, kCacheLine);
  static constexpr uint64_t kPlanAt = kProxyAt + sizeof(ProxyWords);

  SignalPad(Device& device, char* memory, uint64_t inbox_bytes, HostBuffer pinned,
            char* for_kernels);
  void zero(GpuQueue& queue, uint64_t bytes) const;
  char* place_of(size_t plan) const {
    return memory_ + DevicePlan::kFlagBytes + inbox_bytes_ + plan * DevicePlan::kMaxBytes;
  }

  char* memory_;
  uint64_t inbox_bytes_;
  HostBuffer pinned_;  // the kernel's reports, the proxy's words, and a device plan on its way
  char* pinned_for_kernels_;
  ParkingKernel kernel_;
  RunParameters parameters_{};
  uint32_t epoch_ = kNew;
  std::array<std::vector<char>, kPlans> plans_;
  size_t last_used_ = 0;
  size_t uploads_ = 0;
};

}  // namespace convoy::gpu
