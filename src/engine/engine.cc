#include "engine/engine.h"

#include "base/log.h"
#include "base/waiter.h"

namespace convoy::engine {
namespace {

static_assert(kMostRanks + 2 <= gpu::CombineBatch::kOperands);

// The least that gives each slot of the largest ring a window.
constexpr uint64_t kLeastSharedScratch = 256 * kKiB;
constexpr uint64_t kMostSharedScratch = 8 * kMiB;

// GPUs want few large rounds, as each step costs a round trip to the host. CPUs want windows that
// stay in their caches.
coll::Pipeline pipeline_for(coll::Link link, uint64_t scratch_bytes) {
  if (link == coll::Link::host) return {4, scratch_bytes / 4, 64 * kKiB, 16 * kKiB};
  return {2, scratch_bytes / 2, scratch_bytes / 2, link == coll::Link::gpu ? 4 * kMiB : 512 * kKiB};
}

bool suits_a_gpu(const Task& task) {
  uintptr_t address_bits = 0;
  const auto include = [&](const auto& operands, const std::vector<uint64_t>& blocks) {
    for (size_t i = 0; i < blocks.size(); ++i) {
      if (blocks[i] > 0) address_bits |= reinterpret_cast<uintptr_t>(operands[i].address);
    }
  };
  include(task.input, task.problem.input);
  include(task.output, task.problem.output);
  return address_bits % traits(task.kernel).alignment == 0;
}

}  // namespace

Resources::Resources(int world_rank, uint64_t scratch_cap, const Policy& policy,
                     std::string_view rules)
    : policy(policy),
      selection(rules),
      shared_scratch(scratch_cap, kLeastSharedScratch, kMostSharedScratch),
      device_scratch(world_rank, scratch_cap) {}

Engine::Engine(Resources& resources, std::unique_ptr<transport::SharedSegment> segment, int rank,
               int ranks, Budget::Grant shared_scratch, uint64_t most_device_scratch)
    : resources_(resources),
      most_device_scratch_(most_device_scratch),
      shared_scratch_(std::move(shared_scratch)),
      node_(std::move(segment), rank, ranks, shared_scratch_.bytes()),
      executor_(node_),
      shared_addresses_(ranks) {}

const Outcome& Engine::run(Task& task) {
  try {
    start(task);
    drive_until([&] { return done(); }, [&] { return advance(); });
  } catch (...) {
    abandon();
    throw;
  }
  return outcome_;
}

void Engine::abandon() {
  node_.abandon();
  const bool was_running = std::exchange(phase_, Phase::done) == Phase::running;
  relay_queue_.reset();
  if (!binding_) return;
  binding_->withhold_scratch();
  try {
    // The program is free to reuse its buffers once it has the error.
    if (was_running && stance_ == Stance::gpu) binding_->queue().drain();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a failed GPU writes no more
  }
}

void Engine::check_peers() const {
  if (const auto rank = node_.abandoned_by()) {
    fail("rank ", *rank, " of this communicator failed in this or an earlier call");
  }
}

void Engine::start(Task& task) {
  check_peers();
  task_ = &task;
  cast_ballot();
  phase_ = Phase::voting;
}

void Engine::bind(gpu::Device* device) {
  binding_.reset();
  ++generation_;
  if (device != nullptr)
    binding_.emplace(*device, resources_.device_scratch, most_device_scratch_, node_);
}

void Engine::cast_ballot() {
  const gpu::Place& place = task_->place;
  Ballot ballot = ballot_for(*task_);
  if (place.on_one_device()) {
    if (!binding_ || &binding_->device() != place.device) bind(place.device);
    ballot.device_scratch = binding_->scratch_bytes();
    ballot.trouble = suits_a_gpu(*task_) ? binding_->trouble() : Reason::misaligned;
    const bool runs =
        ballot.trouble != Reason::misaligned && ballot.trouble != Reason::no_kernel_image;
    ballot.stance = runs ? Stance::gpu : Stance::relay;
  } else if (place.device != nullptr) {
    ballot.stance = Stance::relay;
    ballot.trouble = Reason::mixed_memory;
  } else if (ballot.largest_block > 0) {
    ballot.stance = Stance::host;
  } else if (binding_ && !binding_->device().alive()) {
    bind(nullptr);  // an idle rank takes part in linking, and must not offer lost scratch
  }
  ballot.generation = generation_;
  stance_ = ballot.stance;
  node_.post(ballot);
}

bool Engine::advance() {
  if (step()) return true;
  check_peers();
  return false;
}

bool Engine::step() {
  switch (phase_) {
    case Phase::voting:
      if (!node_.collect(ballots_)) return false;
      decide();
      return true;
    case Phase::trading_cards:
      if (!node_.collect(cards_)) return false;
      open_links();
      return true;
    case Phase::confirming_links:
      if (!node_.collect(link_failures_)) return false;
      confirm_links();
      return true;
    case Phase::running:
      if (!executor_.advance()) return false;
      if (executor_.done()) {
        relay_queue_.reset();
        phase_ = Phase::done;
      }
      return true;
    case Phase::done:
      break;
  }
  return false;
}

void Engine::decide() {
  Policy policy = resources_.policy;
  policy.obligatory = task_->obligatory;
  decision_ = count_ballots(ballots_, policy);
  if (!decision_.engine) {
    outcome_ = {Route::pass, decision_.reason};
    phase_ = Phase::done;
    return;
  }
  if (decision_.troubled_rank == node_.rank() && binding_ &&
      binding_->trouble() == decision_.reason) {
    say_once(binding_->notice());
  }
  if (decision_.link == coll::Link::gpu && decision_.generation != linked_generation_) {
    node_.post(binding_ ? binding_->card() : ScratchCard{});
    phase_ = Phase::trading_cards;
    return;
  }
  launch();
}

void Engine::open_links() {
  link_notice_ = binding_ ? binding_->link(cards_) : "";
  node_.post(static_cast<char>(!link_notice_.empty()));
  phase_ = Phase::confirming_links;
}

void Engine::confirm_links() {
  const auto failure = std::find(link_failures_.begin(), link_failures_.end(), 1);
  if (failure - link_failures_.begin() == node_.rank()) say_once(link_notice_);
  linked_ = failure == link_failures_.end();
  linked_generation_ = decision_.generation;
  launch();
}

// Points at the node's shared scratch, and returns the queue that reaches it there.
gpu::Queue& Engine::prepare_shared_scratch() {
  char* pinned = stance_ == Stance::gpu ? binding_->pinned_scratch() : nullptr;
  for (int rank = 0; rank < node_.ranks(); ++rank) {
    shared_addresses_[rank] =
        (pinned != nullptr ? pinned : node_.scratch()) + rank * node_.scratch_bytes();
  }
  if (pinned != nullptr) return binding_->queue();
  if (stance_ == Stance::gpu) stance_ = Stance::relay;
  if (stance_ == Stance::relay) return relay_queue_.emplace(!task_->ordered);
  return host_queue_;
}

void Engine::launch() {
  if (decision_.link == coll::Link::gpu && !linked_) {
    decision_.link = coll::Link::pinned;
    decision_.reason = Reason::ipc_refused;
  }
  const bool direct = decision_.link == coll::Link::gpu;
  coll::Problem& problem = task_->problem;
  problem.largest_block = decision_.largest_block;
  problem.pipeline =
      pipeline_for(decision_.link, direct ? decision_.device_scratch : node_.scratch_bytes());
  const coll::Choice& choice = resources_.selection.choose(
      {problem.collective, decision_.bytes, problem.ranks, decision_.link});
  if (&choice != planned_choice_ || !(problem == planned_problem_)) {
    plan(problem, choice, schedule_);
    planned_problem_ = problem;
    planned_choice_ = &choice;
  }
  outcome_ = {Route::engine, decision_.reason, choice.algorithm, decision_.link, true};

  if (direct && stance_ == Stance::gpu) {
    executor_.start(schedule_, *task_, binding_->device_scratch(), binding_->queue(), true);
  } else {
    executor_.start(schedule_, *task_, shared_addresses_, prepare_shared_scratch(), false);
  }
  phase_ = Phase::running;
  if (stance_ == Stance::gpu && !task_->ordered) binding_->queue().follow_default_stream();
}

}  // namespace convoy::engine
