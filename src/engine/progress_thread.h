#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace convoy::engine {

class CallQueue;

// The thread that advances nonblocking calls while the program is busy elsewhere. It starts with
// the first such call, never calls MPI, and sleeps when none is pending.
class ProgressThread {
 public:
  ProgressThread() = default;
  ~ProgressThread() { stop(); }
  ProgressThread(const ProgressThread&) = delete;
  ProgressThread& operator=(const ProgressThread&) = delete;

  void watch(std::shared_ptr<CallQueue> call_queue);
  void forget(const CallQueue* call_queue);
  // Calls that are still pending fail.
  void stop();

 private:
  void work();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::shared_ptr<CallQueue>> watched_;
  bool news_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace convoy::engine
