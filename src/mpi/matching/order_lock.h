#pragma once

#include <pthread.h>

#include <atomic>
#include <thread>

namespace convoy::mpi {

// Makes a call of MPI's and Convoy's record of it one step, so that both see the same order of
// sends, receives and probes. Nothing waits while it is held. It is taken only with
// MPI_THREAD_MULTIPLE, and is recursive since an error handler may call MPI. A recursive mutex
// would double what Convoy adds to a host receive.
class OrderLock {
 public:
  static void use_threads() { is_threaded_ = true; }
  static bool is_threaded() { return is_threaded_; }

  OrderLock() {
    if (!is_threaded_) return;
    const pthread_t self = pthread_self();
    is_outermost_ = owner_.load(std::memory_order_relaxed) != self;
    for (pthread_t none{}; is_outermost_; none = {}) {
      if (owner_.compare_exchange_strong(none, self, std::memory_order_acquire)) return;
      std::this_thread::yield();
    }
  }
  ~OrderLock() {
    if (is_outermost_) owner_.store({}, std::memory_order_release);
  }
  OrderLock(const OrderLock&) = delete;
  OrderLock& operator=(const OrderLock&) = delete;

 private:
  static bool is_threaded_;
  static std::atomic<pthread_t> owner_;

  bool is_outermost_ = false;
};

// For a counter that others only read, and that is changed only under that lock or without threads.
template <class Number>
void add_in_order(std::atomic<Number>& counter, std::common_type_t<Number> change) {
  counter.store(counter.load(std::memory_order_relaxed) + change, std::memory_order_release);
}

}  // namespace convoy::mpi
