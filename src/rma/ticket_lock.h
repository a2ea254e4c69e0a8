#pragma once

#include <atomic>
#include <cstdint>

namespace convoy::rma {

// A shared or exclusive lock that is granted in the order of asking, so that nobody starves. It
// lies in shared memory, and begins as zeros. Each word counts exclusive locks in its low half, and
// shared ones in its high half.
class TicketLock {
 public:
  uint64_t take_ticket(bool is_exclusive) { return asked_.fetch_add(unit(is_exclusive)); }
  bool is_granted(uint64_t ticket, bool is_exclusive) const {
    const uint64_t differences = released_ ^ ticket;
    return is_exclusive ? differences == 0 : static_cast<uint32_t>(differences) == 0;
  }
  void release(bool is_exclusive) { released_ += unit(is_exclusive); }

 private:
  static uint64_t unit(bool is_exclusive) { return is_exclusive ? 1 : uint64_t{1} << 32U; }

  std::atomic<uint64_t> asked_;
  std::atomic<uint64_t> released_;
};

}  // namespace convoy::rma
