#pragma once

#include <memory>
#include <mutex>
#include <vector>

namespace convoy {

// Keeps things that are costly to make, between uses. It must outlive its leases.
template <class T>
class Pool {
 public:
  struct Return {
    Pool* pool = nullptr;
    void operator()(T* thing) const {
      std::unique_ptr<T> owned(thing);
      const std::lock_guard lock(pool->mutex_);
      pool->idle_.push_back(std::move(owned));
    }
  };
  using Lease = std::unique_ptr<T, Return>;

  // The thing returned last, or else what make() gives.
  template <class Make>
  Lease lease(const Make& make) {
    {
      const std::lock_guard lock(mutex_);
      if (!idle_.empty()) {
        Lease thing(idle_.back().release(), Return{this});
        idle_.pop_back();
        return thing;
      }
    }
    return Lease(make().release(), Return{this});
  }

  void clear() {
    const std::lock_guard lock(mutex_);
    idle_.clear();
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<T>> idle_;
};

}  // namespace convoy
