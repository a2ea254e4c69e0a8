#pragma once

#include <cstdint>
#include <mutex>

namespace convoy::transport {

// Keeps some memory of all communicators under one cap. Of shared scratch, each starts with the
// least that works, and grows when its calls need more.
class Budget {
 public:
  explicit Budget(uint64_t cap) : cap_(cap), left_(cap) {}

  bool take(uint64_t bytes) {
    const std::lock_guard lock(mutex_);
    const bool has_them = bytes <= left_;
    if (has_them) left_ -= bytes;
    return has_them;
  }
  void give_back(uint64_t bytes) {
    const std::lock_guard lock(mutex_);
    left_ += bytes;
  }
  // Returns what is then held. It doubles, to at most half of what the others have left. A quarter
  // of the cap is only for starting, so that late communicators are slower rather than left out.
  uint64_t grow(uint64_t held, uint64_t wanted) {
    if (held >= wanted) return held;
    const std::lock_guard lock(mutex_);
    for (; held < wanted && cap_ / 4 + 4 * held <= left_ + held; held *= 2) left_ -= held;
    return held;
  }

 private:
  std::mutex mutex_;
  const uint64_t cap_;
  uint64_t left_;
};

}  // namespace convoy::transport
