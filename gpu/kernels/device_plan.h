// What the host hands to the kernels that wait, and how those tell it where they stopped.
#pragma once

#include "gpu/kernels/parameters.h"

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

// One rank's schedule, for convoy_run. Its steps, pieces and operands follow it in that order.
struct DevicePlan {
  static constexpr unsigned kMaxMembers = 32;
  static constexpr unsigned kMaxOperandsInStep = 128;
  static constexpr unsigned kMaxBytes = 12 * 1024;
  static constexpr uint64_t kFlagBytes = sizeof(uint64_t) * kMaxBlocks * kMaxMembers;
  static constexpr uint32_t kMaxRounds = (1U << 24U) - 1;
  // Stands for the last step of a round, whose id the peers need not know.
  static constexpr uint8_t kWholeRound = 255;

  // A block raises its flag to this after each step.
  static constexpr CONVOY_INLINE uint64_t flag(uint32_t epoch, uint32_t round, uint8_t signal) {
    return uint64_t{epoch} << 32U | round << 8U | signal;
  }

  struct Step {
    // By member: the signal to wait for in this round; kWholeRound for the end of the round that
    // last used the lane; or 0.
    uint8_t awaits[kMaxMembers];
    uint16_t first_piece;
    uint16_t pieces;
    uint16_t first_operand;
    uint16_t operands;
    uint8_t signal;
    bool only_frees_lane;  // nobody waits for the signal otherwise
    bool awaits_packets;
    uint8_t unused[5];
  };

  struct Piece {
    uint64_t bytes;  // these two as in a schedule
    uint64_t chunk;
    uint16_t first;  // among the step's operands
    uint16_t sources;
    uint16_t destinations;
    Kernel kernel;
    bool has_packets;
  };

  enum class Base : uint8_t { input, output, scratch, inbox };
  struct Operand {
    uint64_t offset;  // in scratch or an inbox, the whole address
    uint32_t chunk;   // of its piece
    Base base;
    Format format;
    uint8_t unused[2];
  };

  uint64_t stride;  // these four as in a schedule
  uint64_t part_bytes;
  uint64_t pass_bytes;
  uint64_t lane_bytes;
  uint64_t stripe_bytes;  // block b takes stripe b of every chunk
  uint32_t passes;
  uint32_t rounds;
  uint16_t lanes;
  uint16_t steps;
  uint16_t pieces;
  uint16_t peers;
  uint32_t peer_set;  // a bit for each
  uint32_t uses_ll;   // or else by flags
  // kMaxBlocks flags for each member, in this rank's memory.
  const uint64_t* flags;
  // This rank's flags in the memory of the others.
  uint64_t* flags_at[kMaxMembers];
};

// What a launch has in place of a vote and of parking, if it is queued in the program's stream. It
// may be replayed, so all that changes from call to call is in device memory.
// gpu/kernels/enqueued.h has the protocol.
struct Enqueued {
  static constexpr unsigned kPlans = 64;

  // In host memory.
  struct Watch {
    uint64_t abort;
    uint64_t stalls[kMaxBlocks];               // 0, or a mark of where the block stands still
    uint64_t absent[DevicePlan::kMaxMembers];  // then 1 for each peer that has not begun the call
  };
  // The same for every block, which each keeps for itself.
  struct Ledger {
    uint64_t calls;            // that are over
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
  // A call may take several launches.
  uint32_t first_round;
  uint32_t end_round;
  bool is_last;
};

struct RunParameters {
  Parking parking;
  const char* device_plan;
  char* keep;  // null, or where to copy the program, which then comes from host memory
  uint32_t plan_bytes;
  uint32_t epoch;  // higher than any that the flags and packets hold, unless it is queued
  char* input;
  char* output;
  Scaling scaling;
  Enqueued enqueued;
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
