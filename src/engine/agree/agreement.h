#pragma once

#include "engine/agree/connector.h"
#include "engine/agree/copy_tuner.h"
#include "engine/agree/peer_buffers.h"
#include "engine/plan/chooser.h"
#include "engine/plan/planner.h"

namespace convoy::engine {

// What the ranks have agreed on for one call, and this rank's means of running it.
struct Terms {
  Outcome outcome;
  std::shared_ptr<const Plan> plan;  // null unless the call is the engine's to run
  Processor processor = Processor::idle;
  GpuBinding* gpu = nullptr;                 // if that is the processor
  const PeerBlocks* their_blocks = nullptr;  // if the plan uses them
  uint64_t bytes = 0;                        // the most of any rank
  uint64_t shared_scratch = 0;               // that each member may use
  bool streams_scratch = false;              // CPUs write it past their caches
  bool by_flags = false;                     // rather than driven by the hosts
  uint32_t members = 0;                      // then: a bit for each that has data
  uint32_t epoch = 0;                        // and the call's
  uint64_t inbox_bytes = 0;
  // The other nodes have yet to confirm them. No message may leave, and the input must stay whole.
  bool are_provisional = false;
};

// Brings the ranks to terms on each call: they vote, choose an algorithm, get the scratch that it
// needs, and open each other's memory. No data moves, and nothing waits.
//
// Two kinds of call need not wait for all votes. A persistent request may keep its terms. And a
// node whose own ranks are as in an earlier call takes the other nodes to be so too.
class Agreement {
 public:
  explicit Agreement(transport::Team& team);

  void start(Task& task);
  // Returns whether anything happened.
  bool advance();
  bool done() const { return phase_ == Phase::done; }
  bool is_behind_program_stream() const {
    return phase_ == Phase::mapping && peer_buffers_->is_behind_program_stream();
  }
  // Once it is done, or they are provisional. Only the outcome lasts beyond release().
  const Terms& terms() const { return terms_; }
  // Whether provisional terms have proved wrong. It goes on when this rank's kernel has stopped.
  bool is_refuted() const { return phase_ == Phase::refuted; }
  void withdraw();

  // Gives back what the call has borrowed. No peer may still be using that.
  void release();
  // In its place after a failure, when peers may.
  void abandon();

 private:
  enum class Phase : uint8_t {
    awaiting_members,
    voting_in_node,
    voting,
    refuted,
    withdrawing,
    connecting_scratch,
    connecting_pads,
    mapping,
    done
  };
  // The most that any call has needed, so the same on all ranks. Each call asks for it anew.
  struct Wanted {
    uint64_t device_scratch = 0;
    uint64_t shared_scratch = 0;
  };

  bool have_members_left();
  bool count_votes();
  void presume(Tally of_node);
  bool confirms(const Tally& all) const;
  bool connect();
  void cast_ballot();
  void bind_gpu(Tally& ballot);
  void bind_pad(Tally& ballot);
  Reason own_obstacle_to_flags();
  Reason flags_obstacle(const Plan& plan) const;
  uint64_t inbox_bytes() const;
  bool offer_buffers();
  void decide();
  bool is_meant_for_ccl();
  coll::Choice choose(coll::Link link, uint64_t bytes, bool exposed, bool may_hand_over = false);
  coll::Choice choose_despite_shortage();
  coll::Choice choose_and_step_down();
  void complete_problem();
  void tune_copies(coll::Choice& choice);
  Wanted wanted_with(uint64_t needed) const;
  void settle();
  void finish(const Outcome& outcome);

  transport::Team& team_;
  std::optional<GpuBinding> binding_;
  VoteExchange votes_;
  Connector connector_;
  std::optional<PeerBuffers> peer_buffers_;  // only for several ranks on one node
  Chooser chooser_;
  Planner planner_;
  CopyTuner copy_tuner_;
  // The latest call, if the tuner is to hear of it. The next vote gives the ranks its time.
  struct Timing {
    CopyTuner::Call call;
    CopyWay way;
    std::chrono::steady_clock::time_point start;
    uint32_t nanoseconds;
  };
  std::optional<Timing> timing_;

  uint32_t generation_ = 0;
  uint32_t connected_generation_ = 0;  // of all ranks
  Wanted wanted_;
  bool pad_wanted_ = false;
  std::optional<Tally> usual_;  // of the latest call that one kernel has run across nodes
  uint32_t starts_left_ = 0;    // for which a persistent request keeps its terms
  uint64_t calls_ = 0;          // of that request
  std::vector<Tally> withdrawals_;

  Task* task_ = nullptr;
  Phase phase_ = Phase::done;
  Tally tally_;
  Decision decision_;
  Terms terms_;
};

}  // namespace convoy::engine
