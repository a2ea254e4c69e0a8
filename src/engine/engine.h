#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "coll/selection.h"
#include "engine/agree/ballot.h"
#include "engine/agree/budget.h"
#include "engine/agree/linker.h"
#include "engine/agree/peer_buffers.h"
#include "engine/agree/vote_exchange.h"
#include "engine/plan/planner.h"
#include "engine/run/host_executor.h"
#include "gpu/copy/relay_queue.h"

namespace convoy::engine {

// On one node, since one kernel combines a copy from each.
constexpr int kMaxRanks = 256;

// What the engines of one process share.
struct Resources {
  Resources(int world_rank, uint64_t scratch_cap);

  Budget shared_scratch;
  DeviceScratch device_scratch;
  BufferCache buffers;
  int world_rank;  // its rank in the world
};

// What arming has set up for one rank.
struct EngineSetup {
  std::shared_ptr<const coll::Cluster> cluster;
  int rank;
  std::unique_ptr<transport::SharedSegment> segment;  // of its node
  Budget::Grant shared_scratch;
  std::unique_ptr<transport::Channel> channel;  // null if there is one node
};

// Runs the calls of one armed communicator or persistent request, one at a time: it votes, sets up
// what the decision needs, and runs the schedule. Once it has thrown an Error on one rank, it does
// so on all.
class Engine {
 public:
  Engine(Resources& resources, EngineSetup setup);

  // The task must last until the call is done.
  void start(Task& task);
  // Never waits for another rank. Returns whether anything happened.
  bool advance();
  bool done() const { return phase_ == Phase::done; }
  bool is_behind_default_stream();
  // If the route is not the engine's, or it names a library, no data has moved, and the call is the
  // caller's to make.
  const Outcome& outcome() const { return outcome_; }

  const Outcome& run(Task& task, Waiter& waiter);

  // For a failure outside the engine, which leaves this rank unable to take part.
  void abandon(Waiter& waiter);
  // Throws if another rank has failed.
  void check_peers();

 private:
  enum class Phase : uint8_t { voting, linking, entering, confirming_reach, running, done };

  void look_for_the_dead();
  void cast_ballot();
  bool step();
  void decide();
  void finish_linking();
  bool offer_buffers();
  const coll::Choice& choose(coll::Link link, uint64_t bytes, bool exposed) const;
  coll::Choice choose_despite_shortage() const;
  bool want_more_scratch(uint64_t needed);
  void launch();
  void reach_buffers();
  void post_verdict();
  void confirm_reach(const Tally& failures);
  void start_running();
  void finish(const Outcome& outcome);
  gpu::Queue& prepare_shared_scratch();

  Resources& resources_;
  EngineSetup own_;
  transport::Node node_;
  VoteExchange votes_;
  Executor executor_;
  std::optional<int> culprit_;  // a rank that is known to have failed
  bool culprit_is_dead_ = false;
  uint32_t checks_ = 0;
  std::chrono::steady_clock::time_point next_count_of_the_living_;

  std::optional<GpuBinding> binding_;
  uint32_t generation_ = 0;
  Linker linker_;
  uint64_t linked_generation_ = 0;  // the sum of all ranks' generations when IPC was last tried
  Reason link_failure_ = Reason::none;

  // The most that any call has needed, so the same on all ranks. Each call asks for it anew.
  uint64_t device_scratch_wanted_ = 0;
  uint64_t shared_scratch_wanted_ = 0;

  std::optional<PeerBuffers> peer_buffers_;  // only for several ranks on one node
  // Whether reaching each other's buffers has worked, by link. Nothing before it has been tried.
  std::array<std::optional<bool>, 3> reach_works_;
  std::string reach_notice_;  // why this rank could not reach another
  gpu::Ticket entry_ = gpu::kAlreadyDone;

  Task* task_ = nullptr;
  Phase phase_ = Phase::done;
  Processor processor_ = Processor::idle;
  Tally tally_;
  Decision decision_;
  Outcome outcome_;
  Planner planner_;
  const coll::Schedule* schedule_ = nullptr;
  gpu::HostQueue host_queue_;
  std::optional<gpu::RelayQueue> relay_queue_;
  std::vector<char*> shared_addresses_;
};

}  // namespace convoy::engine
