// The constants of the cost model. They are estimates for an H100 and its peers, and never timings,
// so that every rank of every run comes to the same choice. benchmarks/primitives.cc measures
// those that one GPU can show. Times are in nanoseconds, and rates in bytes per microsecond.
#pragma once

#include <cstdint>

namespace convoy::coll {

// From the host's launch of a kernel that does nothing, until the host has seen its end.
constexpr uint64_t kLaunchTime = 7000;
// For all 16 warps of a block to issue 100 instructions.
constexpr uint64_t kHundredInstructionsTime = 250;
// A thread's, before its first load of data and again in each later step.
constexpr uint64_t kStepInstructions = 200;
constexpr uint64_t kFenceTime = 2000;
// From the store of a flag or a packet until another GPU has seen it.
constexpr uint64_t kSignalTime = 1500;
// Likewise, from a kernel to its proxy and back.
constexpr uint64_t kProxyTime = 3000;
// For the hosts of a node to hear from each other, as in a vote.
constexpr uint64_t kExchangeTime = 1000;
// For a step that the hosts drive, and for one between CPUs.
constexpr uint64_t kHostDrivenStepTime = 9000;
constexpr uint64_t kHostStepTime = 300;

constexpr uint64_t kMeshRate = 370000;  // of one GPU, over all its links
constexpr uint64_t kRingRate = 50000;   // of one link
constexpr uint64_t kPcieRate = 24000;
constexpr uint64_t kHostRate = 8000;

constexpr uint64_t kFabricLatency = 2000;
constexpr uint64_t kFabricMessageTime = 300;
constexpr uint64_t kTcpLatency = 30000;
constexpr uint64_t kTcpMessageTime = 5000;

// So many nodes, or groups of them, exchange their votes at once.
constexpr int kVoteRadix = 8;

}  // namespace convoy::coll
