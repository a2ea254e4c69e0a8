#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <map>

#include "coll/collective.h"

namespace convoy::engine {

// How the CPUs of a node pass data to each other.
enum class CopyWay : uint8_t {
  cached,    // through scratch
  streamed,  // likewise, written past the caches
  direct,    // once, by the kernel
};

// Each way is twice as fast as another on some CPUs, and a virtual machine hides which cores share
// a cache, and changes it. So calls are timed, and now and then one tries another way. All ranks
// give their tuners the same times, and so get the same answers.
class CopyTuner {
 public:
  struct Call {
    coll::Collective collective;
    uint64_t bytes;
    bool may_be_direct;
  };

  CopyWay fastest(const Call& call);
  // For a call that will be recorded.
  CopyWay next(const Call& call);
  void record(const Call& call, CopyWay way, uint32_t nanoseconds);

 private:
  struct Trials {
    // For each byte. Noise only adds time, so the lesser counts.
    float cost() const { return std::min(latest, before); }

    float latest = std::numeric_limits<float>::infinity();
    float before = latest;
    float interval = 32;  // in calls
    uint64_t due = 0;     // the call that tries it again
  };
  // Of one collective, within a factor of two in size.
  struct History {
    std::array<Trials, 3> ways;
    uint64_t calls = 0;
    CopyWay previous = CopyWay::cached;
    bool repeats = false;
  };

  History& history_of(const Call& call);

  std::map<std::pair<coll::Collective, int>, History> histories_;
};

}  // namespace convoy::engine
