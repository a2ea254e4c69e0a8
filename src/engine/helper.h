#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace convoy::engine {

class Worklist;

// The thread that advances nonblocking calls while the program is busy elsewhere. It starts with
// the first such call, never calls MPI, and sleeps when none is pending.
class Helper {
 public:
  Helper() = default;
  ~Helper() { stop(); }
  Helper(const Helper&) = delete;
  Helper& operator=(const Helper&) = delete;

  void watch(std::shared_ptr<Worklist> worklist);
  void forget(const Worklist* worklist);
  // Calls that are still pending fail.
  void stop();

 private:
  void work();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::shared_ptr<Worklist>> watched_;
  bool news_ = false;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace convoy::engine
