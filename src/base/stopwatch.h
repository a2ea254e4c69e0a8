#pragma once

#include <algorithm>
#include <chrono>

namespace convoy {

// Counts the time in which its owner keeps looking at it. So a job that is suspended as a whole, or
// held in a debugger, does not find a time-out used up when it goes on.
class Stopwatch {
 public:
  double seconds() {
    constexpr double kLongestGap = 0.25;
    const auto now = std::chrono::steady_clock::now();
    seconds_ += std::min(std::chrono::duration<double>(now - seen_).count(), kLongestGap);
    seen_ = now;
    return seconds_;
  }

 private:
  std::chrono::steady_clock::time_point seen_ = std::chrono::steady_clock::now();
  double seconds_ = 0;
};

}  // namespace convoy
