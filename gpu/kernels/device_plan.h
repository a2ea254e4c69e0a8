// What the host hands to the kernels that wait, and how those tell it where they stopped.
#pragma once

#include "gpu/kernels/mailbox.h"

namespace convoy::gpu {

constexpr uint32_t kPatience = 50000;  // in nanoseconds

// No kernel waits for long. A block that has run out of patience parks: it reports its place, and
// ends. Whatever it waited for can then have the GPU, and the host launches the kernel again.
struct Parking {
  // A report is one of these, or else a place, which only rises.
  static constexpr uint64_t kRunning = 0;
  static constexpr uint64_t kStart = 1;
  static constexpr uint64_t kFinished = UINT64_MAX;

  // In host memory: a word for each block, and after kMaxBlocks of them, where each is to resume.
  // Then comes a word that convoy_run sets when it starts.
  static constexpr unsigned kStartedAt = 2 * kMaxBlocks;
  uint64_t* reports;
  uint32_t patience;  // in nanoseconds, which the launch turns into ticks
  bool resumes;
};

// One rank's schedule, for convoy_run. Its steps, pieces, operands and gaps follow it in that
// order.
//
// The kernel takes the steps in order, again and again. In its turn t through them, a step works
// on round t minus its lag. So a round's messages cross the network while the next is summed.
struct DevicePlan {
  static constexpr unsigned kMaxMembers = 32;
  static constexpr unsigned kMaxOperandsInStep = 128;
  static constexpr unsigned kMaxSteps = 240;
  // That a block copies to its shared memory. The rest of a longer plan stays in host memory.
  static constexpr unsigned kMaxBytes = 12 * 1024;
  static constexpr uint64_t kFlagBytes = sizeof(uint64_t) * kMaxBlocks * kMaxMembers;
  static constexpr uint32_t kMaxRounds = (1U << 24U) - 4;
  // Stands for the last step of a round, whose id the peers need not know.
  static constexpr uint8_t kWholeRound = 255;

  // A block's place is its turn, and then the step in these many bits.
  static constexpr unsigned kStepBits = 8;
  static constexpr CONVOY_INLINE uint32_t place_after(uint32_t place, uint32_t steps) {
    constexpr uint32_t kMask = (1U << kStepBits) - 1;
    return ((place + 1) & kMask) == steps ? (place | kMask) + 1 : place + 1;
  }
  // A block raises its flag to this after a step.
  static constexpr CONVOY_INLINE uint64_t flag(uint32_t epoch, uint32_t turn, uint8_t signal) {
    return uint64_t{epoch} << 32U | turn << kStepBits | signal;
  }

  enum class ProxyWait : uint8_t { never, for_lane, always };

  struct Step {
    // By member: the signal to wait for in this round; kWholeRound for the end of the round that
    // last used the lane; or 0.
    uint8_t awaits[kMaxMembers];
    uint32_t pieces_at;  // these two in bytes, from the start of the plan
    uint32_t operands_at;
    uint8_t pieces;
    uint8_t operands;
    uint8_t signal;  // 0 for none
    uint8_t lag;
    bool only_frees_lane;  // nobody waits for the signal otherwise
    bool awaits_packets;
    ProxyWait awaits_proxy;
    bool tells_proxy;
  };

  // The loop that a piece takes.
  enum class Way : uint8_t { plain, packets, gaps };
  struct Piece {
    uint64_t bytes;  // these two as in a schedule
    uint64_t chunk;
    uint8_t first;  // among the step's operands
    uint8_t sources;
    uint8_t destinations;
    Kernel kernel;
    Way way;
    uint8_t grain;  // with gaps, as in a Move
    uint8_t unused[2];
  };

  enum class Base : uint8_t { input, output, scratch, net, inbox };
  struct Operand {
    uint64_t offset;  // except in the input and output, the whole address
    uint32_t chunk;   // of its piece
    Base base;
    Format format;
    uint16_t gaps;  // its number among those, from 1; or 0
  };

  // The rest of a MoveEnd.
  struct Gaps {
    const LayoutNode* table;
    const uint32_t* lists;
    uint64_t packed;
  };

  CONVOY_INLINE uint32_t lag_of(uint8_t signal) const {
    return (signal > lag_from[0] ? 1 : 0) + (signal > lag_from[1] ? 1 : 0);
  }

  uint64_t stride;  // these four as in a schedule
  uint64_t part_bytes;
  uint64_t pass_bytes;
  uint64_t lane_bytes;
  uint32_t stripe_bytes;  // block b takes stripe b of every chunk
  uint32_t passes;
  uint32_t rounds;
  uint32_t gaps_at;
  uint32_t bytes;  // these two are for the host
  uint32_t blocks;
  uint32_t peer_set;  // a bit for each
  uint32_t peers;
  uint32_t lanes;
  uint16_t steps;
  uint8_t lag_from[2];  // as in a schedule
  // kMaxBlocks flags for each member, in this rank's memory.
  const uint64_t* flags;
  // This rank's flags in the memory of the others.
  uint64_t* flags_at[kMaxMembers];
};
static_assert(sizeof(DevicePlan) + DevicePlan::kMaxSteps * sizeof(DevicePlan::Step) <=
              DevicePlan::kMaxBytes);

// Between nodes, a thread of the host sends and receives for the kernel: its proxy. They talk
// through these words of host memory, each of which has the call's epoch in its upper half.
struct ProxyWords {
  uint64_t announced;            // by a queued call: the lower half of its plan's address
  alignas(64) uint64_t allowed;  // the first place that the proxy has not let the kernel into
  alignas(64) uint64_t reached[kMaxBlocks];  // a place beyond each block's last step that tells it
};

// What a launch has in place of a vote and of parking, if it is queued in the program's stream. It
// may be replayed, so all that changes from call to call is in device memory.
// gpu/kernels/enqueued.h has the protocol.
struct Enqueued {
  static constexpr unsigned kPlans = 64;
  // They wrap after a thousand calls, so that every long run takes that path.
  static constexpr CONVOY_INLINE uint32_t epoch_after(uint64_t calls) {
    return static_cast<uint32_t>(calls) - 1000;
  }

  // In host memory.
  struct Watch {
    uint64_t abort;
    uint64_t stalls[kMaxBlocksWithMessages];   // 0, or a mark of where the block stands still
    uint64_t absent[DevicePlan::kMaxMembers];  // then 1 for each peer that has not begun the call
    uint64_t awaited;                          // or the QueuedMessage::summary() of one
    uint64_t too_long;                         // likewise, for a receive that is too short
    uint64_t out_of_turn;  // 1 if a graph was replayed while messages were under way
  };
  // Each block keeps its own.
  struct Ledger {
    uint64_t calls;            // that are over
    uint32_t unawaited;        // those of them whose wait has not come yet
    uint32_t place;            // at which the next call was suspended, or 0
    uint64_t serials[kPlans];  // of the plans that the signal pad holds
  };
  // The signal pad has two halves of flags and inbox, then a word from each peer, then the ledgers,
  // and then the plans.
  static constexpr uint64_t kInboxBytes = 512 * 1024;
  static constexpr uint64_t kHalfBytes = DevicePlan::kFlagBytes + kInboxBytes;
  static constexpr uint64_t kEnteredAt = 2 * kHalfBytes;
  static constexpr uint64_t kLedgersAt = kEnteredAt + DevicePlan::kFlagBytes;
  static constexpr uint64_t kPlansAt = kLedgersAt + kMaxBlocks * sizeof(Ledger);

  char* signal_pad;  // null unless the launch is queued
  Watch* watch;
  uint64_t serial;  // of the program
  uint64_t ticket;  // for each block to report at its end, or 0
  uint32_t half_scratch;
  uint16_t position;  // among the calls that have been started and not waited for
  bool is_last;       // a call may take several launches
};

struct RunParameters {
  Parking parking;
  const char* device_plan;
  char* keep;  // null, or where to copy the program, which then comes from host memory
  uint32_t plan_bytes;
  uint32_t epoch;  // higher than any that the flags and packets hold, unless it is queued
  uint32_t first_turn;
  uint32_t end_turn;
  char* input;
  char* output;
  Scaling scaling;
  ProxyWords* proxy;  // null if the plan has no messages
  Enqueued enqueued;
  MessageParameters messages;
};

// For convoy_stage: copies to host memory, waits for the host, and copies back.
struct StageParameters {
  static constexpr unsigned kCopies = 8;
  // The host's answer, which is 0 until it has one.
  static constexpr uint64_t kUpload = 1;
  static constexpr uint64_t kCancel = 2;

  struct Copy {
    char* ends[2];  // from, to
    uint64_t bytes;
  };

  Parking parking;
  uint64_t* downloaded;  // these two are in host memory
  const uint64_t* answer;
  uint32_t downloads;
  uint32_t uploads;  // which come after those
  Copy copies[kCopies];
};

static_assert(sizeof(RunParameters) <= 256 && sizeof(StageParameters) <= 256,
              "the time of a launch grows with its parameters");

}  // namespace convoy::gpu
