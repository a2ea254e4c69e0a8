#pragma once

#include <string_view>
#include <unordered_map>

#include "base/free_ranges.h"
#include "gpu/device.h"
#include "gpu/kernels/device_plan.h"

namespace convoy::gpu {

// The host's side of convoy_run in the program's stream. A launch may run much later, or many
// times, so its device plan stays in pinned memory: until it has run, or for good if it is
// captured.
class EnqueuedKernel {
 public:
  static constexpr uint64_t kStoreBytes = 4 * kMiB;

  // The signal pad must be all zeros.
  EnqueuedKernel(Device& device, char* signal_pad);
  // False if there is no pinned memory.
  bool works() const { return for_kernels_ != nullptr; }

  // Begins a call. It waits only if the store is full of plans that have yet to run, and returns
  // false if it is full for good.
  bool prepare(const std::vector<char>& device_plan, unsigned blocks, bool captured,
               Waiter& waiter);
  // With the device current. The parameters' own part of `enqueued` is the rounds and the scratch.
  void launch(RunParameters parameters, Handle stream);
  // Where kernels find a lasting copy of the bytes. Null if there is no room.
  const char* keep_for_good(const std::vector<char>& bytes, Waiter& waiter);

  // Each call that is not captured has the next. Those below first_unfinished() are over.
  uint64_t ticket() const { return ticket_; }
  uint64_t first_unfinished() const;
  bool is_idle() const { return first_unfinished() > ticket_; }

  // The rest is for any thread.
  // 0 unless a block stands still. It changes when one goes on.
  uint64_t stall() const;
  // Then, a bit for each member that has not begun the call.
  uint32_t absent() const;
  // From now on, kernels end rather than wait for long.
  void abort() { __atomic_store_n(&words().watch.abort, 1, __ATOMIC_RELEASE); }

 private:
  struct Words {
    Enqueued::Watch watch;
    uint64_t tickets[kMaxBlocks];
  };
  static constexpr uint64_t kStoreAt = round_up(sizeof(Words), kCacheLine);
  static constexpr uint64_t kForGood = UINT64_MAX;
  struct Stored {
    uint64_t offset;
    uint64_t serial;
    uint64_t last_ticket;
  };

  Words& words() const { return *reinterpret_cast<Words*>(pinned_.address()); }
  const Stored* store(const std::vector<char>& bytes, uint64_t ticket, Waiter& waiter);
  std::optional<uint64_t> find_room(uint64_t bytes, Waiter& waiter);

  Device& device_;
  char* signal_pad_;
  HostBuffer pinned_;
  char* for_kernels_;
  FreeRanges free_{kStoreBytes - kStoreAt};
  std::unordered_map<std::string_view, Stored> stored_;
  uint64_t kept_for_good_ = 0;  // bytes
  uint64_t serials_ = 0;
  uint64_t ticket_ = 0;
  unsigned blocks_of_ticket_ = 0;
  // Of the latest call.
  Stored device_plan_{};
  uint32_t plan_bytes_ = 0;
  unsigned blocks_ = 0;
  bool is_captured_ = false;
};

}  // namespace convoy::gpu
