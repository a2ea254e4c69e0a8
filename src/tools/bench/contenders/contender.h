#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tools/bench/setup/site.h"
#include "tools/bench/setup/workload.h"

namespace convoy::bench {

// A collective or an exchange with its arguments, ready to be made any number of times.
struct Call {
  std::function<void()> start;           // empty if the contender has no such call
  std::function<void()> finish = [] {};  // after which the result is complete
  std::function<std::string()> route = [] { return ""; };
  int repeats = 1;                              // of what is timed, in one start
  uint64_t (*launches_and_copies)() = nullptr;  // so far, if they can be counted
};

// One way to make collectives. Making, preparing and destroying are collective.
class Contender {
 public:
  explicit Contender(std::string name) : name_(std::move(name)) {}
  virtual ~Contender() = default;
  Contender(const Contender&) = delete;
  Contender& operator=(const Contender&) = delete;

  const std::string& name() const { return name_; }
  // The call must not outlive the contender or the arguments.
  virtual Call prepare(const Workload& workload, Buffers& buffers) = 0;

 private:
  std::string name_;
};

using Contenders = std::vector<std::unique_ptr<Contender>>;

// What Convoy can be compared with.
struct Peer {
  const char* name;
  bool (*suits)(Memory memory);
  // Collective. Adds its contenders, or returns why there are none.
  std::string (*enter)(const Site& site, Memory memory, Contenders& contenders);
};

// A program may add to these before main.
std::vector<Peer>& peers();

}  // namespace convoy::bench
