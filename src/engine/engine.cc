#include "engine/engine.h"

#include "base/log.h"
#include "base/waiter.h"
#include "engine/pipeline.h"

namespace convoy::engine {
namespace {

static_assert(kMostRanks + 2 <= gpu::CombineBatch::kOperands);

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

Engine::Engine(Resources& resources, Premises premises)
    : resources_(resources),
      own_(std::move(premises)),
      node_(std::move(own_.segment), own_.cluster->index_of(own_.rank),
            own_.cluster->size_of(own_.cluster->node_of(own_.rank)), own_.shared_scratch.bytes()),
      poll_(*own_.cluster, own_.rank, node_, own_.channel.get()),
      executor_(*own_.cluster, node_, own_.channel.get()),
      shared_addresses_(node_.ranks()) {}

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
  node_.abandon(culprit_.value_or(own_.rank));
  if (own_.channel) {
    poll_.drop_all();
    executor_.drop_messages();
    node_.keep_mapped();
    own_.channel->abandon(culprit_.has_value());
  }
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

void Engine::check_peers() {
  if (!culprit_) culprit_ = node_.abandoned_by();
  if (!culprit_ && own_.channel) culprit_ = own_.channel->abandoned_by();
  if (culprit_) fail("rank ", *culprit_, " of this communicator failed in this or an earlier call");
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
    binding_.emplace(*device, resources_.device_scratch, own_.most_device_scratch, node_,
                     own_.channel.get());
}

void Engine::cast_ballot() {
  const gpu::Place& place = task_->place;
  Ballot ballot = ballot_for(*task_);
  if (place.on_one_device()) {
    if (!binding_ || &binding_->device() != place.device) bind(place.device);
    ballot.device_scratch = binding_->scratch_bytes();
    ballot.trouble = suits_a_gpu(*task_) ? binding_->trouble() : Reason::misaligned;
    if (ballot.trouble == Reason::none && ballot.device_scratch < least_scratch_for(*own_.cluster))
      ballot.trouble = Reason::scratch_cap;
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
  poll_.post(Tally(ballot, own_.rank));
}

bool Engine::advance() {
  if (step()) return true;
  check_peers();
  return false;
}

bool Engine::step() {
  switch (phase_) {
    case Phase::voting:
      if (const auto all = poll_.collect()) {
        tally_ = *all;
        decide();
        return true;
      }
      break;
    case Phase::trading_cards:
      if (!node_.collect(cards_)) return false;
      open_links();
      return true;
    case Phase::confirming_links:
      if (const auto failures = poll_.collect()) {
        confirm_links(*failures);
        return true;
      }
      break;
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
  decision_ = engine::decide(tally_, policy);
  if (!decision_.engine) {
    outcome_ = {Route::pass, decision_.reason};
    phase_ = Phase::done;
    return;
  }
  if (tally_.troubled_rank == own_.rank && binding_ && binding_->trouble() == decision_.reason) {
    say_once(binding_->notice());
  }
  if (decision_.link == coll::Link::gpu && tally_.generation != linked_generation_) {
    node_.post(binding_ ? binding_->card() : ScratchCard{});
    phase_ = Phase::trading_cards;
    return;
  }
  launch();
}

void Engine::open_links() {
  link_notice_ = binding_ ? binding_->link(cards_) : "";
  Tally failure;
  if (!link_notice_.empty()) failure.troubled_rank = own_.rank;
  poll_.post(failure);
  phase_ = Phase::confirming_links;
}

void Engine::confirm_links(const Tally& failures) {
  if (failures.troubled_rank == own_.rank) say_once(link_notice_);
  linked_ = failures.troubled_rank == Tally{}.troubled_rank;
  linked_generation_ = tally_.generation;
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
  problem.largest_block = tally_.largest_block;
  if (problem.cluster != own_.cluster) problem.cluster = own_.cluster;
  uint64_t scratch = direct ? tally_.device_scratch : node_.scratch_bytes();
  // Some rank's wire may be in its shared scratch.
  if (own_.channel) scratch = std::min(scratch, node_.scratch_bytes());
  problem.pipeline = pipeline_for(decision_.link, scratch, *own_.cluster);
  const coll::Choice& choice = resources_.selection.choose(
      {problem.collective, tally_.bytes, problem.ranks, decision_.link, own_.cluster->shape()});
  if (&choice != planned_choice_ || !(problem == planned_problem_)) {
    plan(problem, choice, schedule_);
    planned_problem_ = problem;
    planned_choice_ = &choice;
  }
  outcome_ = {Route::engine, decision_.reason, choice.algorithm, decision_.link, true};

  if (direct && stance_ == Stance::gpu) {
    executor_.start(schedule_, *task_, binding_->device_scratch(), binding_->wire(),
                    binding_->queue(), true);
  } else {
    gpu::Queue& queue = prepare_shared_scratch();
    const Wire wire{shared_addresses_[node_.rank()],
                    node_.scratch() + node_.rank() * node_.scratch_bytes()};
    executor_.start(schedule_, *task_, shared_addresses_, wire, queue, false);
  }
  phase_ = Phase::running;
  if (stance_ == Stance::gpu && !task_->ordered) binding_->queue().follow_default_stream();
}

}  // namespace convoy::engine
