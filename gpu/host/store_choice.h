#pragma once

#include <algorithm>

namespace convoy::gpu {

// How to write what another core will read once: into the cache, or past it. The first is faster
// between cores that share a cache, and up to three times slower between others. A virtual machine
// hides which is the case, and changes it, so the writer now and then times the other way.
class StoreChoice {
 public:
  bool streams() const { return (leaning_ > 0) != probing(); }

  // What the write that streams() was asked for has cost, for each byte.
  void record(double cost) {
    if (probing()) {
      // The reader pays for streaming too, so it must win clearly.
      constexpr double kMargin = 1.25;
      const bool wins = streams() ? cost * kMargin < usual_ : usual_ * kMargin < cost;
      leaning_ = std::clamp(leaning_ + (wins ? 1 : -1), kSureOfCaching, kSureOfStreaming);
      until_probe_ = leaning_ == kSureOfCaching || leaning_ == kSureOfStreaming ? 24 : 2;
    } else {
      usual_ = cost;
      --until_probe_;
    }
  }

 private:
  static constexpr int kSureOfCaching = -1;
  static constexpr int kSureOfStreaming = 2;

  bool probing() const { return until_probe_ == 0; }

  int leaning_ = 0;
  int until_probe_ = 2;
  double usual_ = 0;
};

}  // namespace convoy::gpu
