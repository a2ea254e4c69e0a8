#pragma once

#include <cstdint>
#include <mutex>
#include <utility>

namespace convoy::engine {

// Keeps the scratch of all communicators under one cap. Grants shrink as the cap comes near, so
// that late communicators are slower rather than left out.
class Budget {
 public:
  // Bytes that count against the cap while this lives.
  class Grant {
   public:
    Grant() = default;
    Grant(Budget& budget, uint64_t bytes) : budget_(&budget), bytes_(bytes) {}
    Grant(Grant&& other) noexcept
        : budget_(other.budget_), bytes_(std::exchange(other.bytes_, 0)) {}
    Grant& operator=(Grant&&) = delete;
    ~Grant() { shrink_to(0); }

    uint64_t bytes() const { return bytes_; }
    void shrink_to(uint64_t bytes) {
      if (bytes >= bytes_) return;
      const std::lock_guard lock(budget_->mutex_);
      budget_->left_ += std::exchange(bytes_, bytes) - bytes;
    }

   private:
    Budget* budget_ = nullptr;
    uint64_t bytes_ = 0;
  };

  // Grants are powers of two from `least` to `most`.
  Budget(uint64_t cap, uint64_t least, uint64_t most) : left_(cap), least_(least), most_(most) {}

  // No more than covers `enough`. Empty if not even the least is left.
  Grant grant(uint64_t enough) {
    const std::lock_guard lock(mutex_);
    uint64_t bytes = most_;
    while (bytes > least_ && (bytes > left_ / 2 || bytes / 2 >= enough)) bytes /= 2;
    if (bytes > left_) return {};
    left_ -= bytes;
    return {*this, bytes};
  }

 private:
  std::mutex mutex_;
  uint64_t left_;
  uint64_t least_;
  uint64_t most_;
};

}  // namespace convoy::engine
