#pragma once

#include <string_view>
#include <unordered_map>

#include "base/free_ranges.h"
#include "gpu/device.h"
#include "gpu/kernels/device_plan.h"

namespace convoy::gpu {

// The host's side of convoy_run in the program's stream. A launch may run much later, or many
// times, so its device plan and its table of messages stay in pinned memory: until it has run, or
// for good if it is captured.
class EnqueuedKernel {
 public:
  static constexpr uint64_t kStoreBytes = 4 * kMiB;

  struct Target {
    Handle stream;
    bool is_captured;
  };

  // The signal pad must be all zeros.
  EnqueuedKernel(Device& device, char* signal_pad);
  // False if there is no pinned memory.
  bool works() const { return for_kernels_ != nullptr; }

  // With the device current. Either of the bytes may be empty. It waits only if the store is full
  // of launches that have yet to run, and does nothing and returns false if it is full for good.
  bool launch(RunParameters parameters, unsigned blocks, const std::vector<char>& device_plan,
              const std::vector<char>& table, Target target, Waiter& waiter);
  // Where kernels find a lasting copy of the bytes. Null if there is no room.
  const char* keep_for_good(const std::vector<char>& bytes, Waiter& waiter);

  // Each launch that is not captured has the next. Those below first_unfinished() are over.
  uint64_t ticket() const { return ticket_; }
  uint64_t first_unfinished() const;
  bool is_idle() const { return first_unfinished() > ticket_; }

  // The rest is for any thread.
  // 0 unless a block stands still. It changes when one goes on.
  uint64_t stall() const;
  // Then, a bit for each member that has not begun the call.
  uint32_t absent() const;
  // Or a message that its launch waits for, if it has been seen since the last call of this.
  std::optional<QueuedMessage> take_awaited();
  // After either of these, the kernel goes no further.
  std::optional<QueuedMessage> too_short_receive() const;
  bool is_out_of_turn() const;
  // Where the proxy reports the first message that is too long for its receive.
  uint64_t& too_long() const { return words().watch.too_long; }
  // From now on, kernels end rather than wait for long.
  void abort() { __atomic_store_n(&words().watch.abort, 1, __ATOMIC_RELEASE); }
  bool is_aborted() const;
  // Of bytes that a launch has in the store, by the lower half of the address that it gives.
  const char* stored_at(uint32_t address) const {
    return pinned_.address() +
           (address - static_cast<uint32_t>(reinterpret_cast<uintptr_t>(for_kernels_)));
  }

 private:
  struct Words {
    Enqueued::Watch watch;
    uint64_t tickets[kMaxBlocksWithMessages];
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
  const Stored* store_for_good(const std::vector<char>& bytes, Waiter& waiter);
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
};

}  // namespace convoy::gpu
