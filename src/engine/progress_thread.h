#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace convoy::engine {

// Work that is pending.
class Watched {
 public:
  virtual ~Watched() = default;
  // Never waits. It does nothing if a thread of the program has been there since the last call.
  virtual bool advance_unless_attended() = 0;
  virtual void give_up(const std::string& cause) = 0;
};

// The thread that advances nonblocking calls while the program is busy elsewhere. It starts with
// the first such call, never calls MPI, and sleeps when none is pending.
class ProgressThread {
 public:
  ProgressThread() = default;
  ~ProgressThread() { stop(); }
  ProgressThread(const ProgressThread&) = delete;
  ProgressThread& operator=(const ProgressThread&) = delete;

  // Returns whether the thread runs.
  bool watch(std::shared_ptr<Watched> pending);
  void forget(const Watched* pending);
  // Ends its nap.
  void wake();
  // Calls that are still pending fail.
  void stop();

 private:
  void work();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::shared_ptr<Watched>> watched_;
  bool news_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace convoy::engine
