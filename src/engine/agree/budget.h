#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>

namespace convoy::engine {

// Keeps the shared scratch of all communicators under one cap. Each starts with the least that
// works, and grows when its calls need more.
class Budget {
 public:
  // Bytes that count against the cap while this lives.
  class Grant {
   public:
    Grant(Budget& budget, uint64_t bytes) : budget_(budget), bytes_(bytes) {}
    Grant(Grant&& other) noexcept
        : budget_(other.budget_), bytes_(std::exchange(other.bytes_, 0)) {}
    Grant& operator=(Grant&&) = delete;
    ~Grant() {
      const std::lock_guard lock(budget_.mutex_);
      budget_.left_ += bytes_;
    }

    uint64_t bytes() const { return bytes_; }
    // By doubling, to at most half of what the others have left. A quarter of the cap is only for
    // starting, so that late communicators are slower rather than left out.
    void grow_towards(uint64_t wanted) {
      if (bytes_ >= wanted) return;
      const std::lock_guard lock(budget_.mutex_);
      while (bytes_ < wanted && budget_.cap_ / 4 + 4 * bytes_ <= budget_.left_ + bytes_) {
        budget_.left_ -= bytes_;
        bytes_ *= 2;
      }
    }

   private:
    Budget& budget_;
    uint64_t bytes_;
  };

  explicit Budget(uint64_t cap) : cap_(cap), left_(cap) {}

  std::optional<Grant> grant(uint64_t bytes) {
    const std::lock_guard lock(mutex_);
    if (bytes > left_) return std::nullopt;
    left_ -= bytes;
    return std::make_optional<Grant>(*this, bytes);
  }

 private:
  std::mutex mutex_;
  const uint64_t cap_;
  uint64_t left_;
};

}  // namespace convoy::engine
