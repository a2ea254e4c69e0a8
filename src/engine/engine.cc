#include "engine/engine.h"

#include "base/log.h"
#include "base/waiter.h"
#include "engine/pipeline.h"

namespace convoy::engine {

static_assert(kMostRanks + 2 <= gpu::CombineBatch::kOperands);

Resources::Resources(int world_rank, uint64_t scratch_cap)
    : shared_scratch(scratch_cap, kLeastSharedScratch, kMostSharedScratch),
      device_scratch(world_rank, scratch_cap),
      buffers(settings().mappings),
      process(world_rank) {}

Engine::Engine(Resources& resources, Premises premises)
    : resources_(resources),
      own_(std::move(premises)),
      node_(std::move(own_.segment), own_.cluster->index_of(own_.rank),
            own_.cluster->size_of(own_.cluster->node_of(own_.rank)), own_.shared_scratch.bytes()),
      poll_(*own_.cluster, own_.rank, node_, own_.channel.get()),
      executor_(*own_.cluster, node_, own_.channel.get()),
      shared_addresses_(node_.ranks()) {
  if (!own_.channel && node_.ranks() > 1)
    exposure_.emplace(*own_.cluster, node_, resources.buffers, resources.process);
}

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
    own_.channel->abandon(culprit_ && !culprit_is_dead_);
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

void Engine::look_for_the_dead() {
  const auto now = std::chrono::steady_clock::now();
  if (now < next_count_of_the_living_) return;
  next_count_of_the_living_ = now + std::chrono::milliseconds(100);
  const std::optional<int> dead = node_.find_dead();
  if (!dead) return;
  culprit_ = own_.cluster->member(own_.cluster->node_of(own_.rank), *dead);
  culprit_is_dead_ = true;
}

void Engine::check_peers() {
  if (!culprit_ && ++checks_ % 256 == 0) look_for_the_dead();
  if (culprit_is_dead_) fail("the process of rank ", *culprit_, " of this communicator has ended");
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
    binding_->set_urgency(task_->options->urgent);
    ballot.device_scratch = binding_->scratch_bytes();
    ballot.trouble = is_aligned(*task_) ? binding_->trouble() : Reason::misaligned;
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
  ballot.exposed = offer_buffers();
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
    case Phase::entering:
      if (!binding_->queue().reached(entry_)) return false;
      post_verdict();
      return true;
    case Phase::confirming_reach:
      if (const auto failures = poll_.collect()) {
        confirm_reach(*failures);
        return true;
      }
      break;
    case Phase::running:
      if (!executor_.advance()) return false;
      if (executor_.done()) {
        if (exposure_) exposure_->leave();
        relay_queue_.reset();
        phase_ = Phase::done;
      }
      return true;
    case Phase::done:
      break;
  }
  return false;
}

void Engine::decline(Reason reason) {
  outcome_ = {Route::pass, reason};
  phase_ = Phase::done;
}

void Engine::decide() {
  const Options& options = *task_->options;
  decision_ = engine::decide(
      tally_, {settings().threshold, options.takes_host_memory(), task_->obligatory});
  if (!decision_.engine) return decline(decision_.reason);
  if (options.library() && tally_.library_obstacle == Reason::none) {
    outcome_ = {Route::engine, Reason::none, {}, {}, false, options.library()};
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
  // A peer's scratch may lie where it has freed a buffer that is still mapped here.
  if (!link_notice_.empty() && resources_.buffers.close_unused())
    link_notice_ = binding_->link(cards_);
  post_verdict();
  phase_ = Phase::confirming_links;
}

void Engine::post_verdict() {
  Tally failure;
  if (!link_notice_.empty()) failure.troubled_rank = own_.rank;
  poll_.post(failure);
  phase_ = Phase::confirming_reach;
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

void Engine::shape_pipeline(const coll::Choice& choice, uint64_t scratch) {
  encoding_ = {};
  const gpu::KernelTraits& kernel = traits(task_->kernel);
  if (kernel.wide_size > 0 &&
      (task_->problem.ranks == 1 || !combines_at_once(choice, *own_.cluster))) {
    encoding_ = {true, kernel.wide_size / kernel.size};
  }
  // A strided input is packed into the room after the lanes.
  const uint64_t share = encoding_.stretch * (task_->strided ? 2 : 1);
  task_->problem.pipeline = pipeline_for(decision_.link, scratch / share, *own_.cluster);
}

void Engine::launch() {
  if (decision_.link == coll::Link::gpu && !linked_) {
    decision_.link = coll::Link::pinned;
    decision_.reason = Reason::ipc_refused;
  }
  const bool on_gpus = decision_.link == coll::Link::gpu;
  coll::Problem& problem = task_->problem;
  const coll::Choice& choice = choose(decision_.link, tally_.bytes,
                                      tally_.all_exposed && decision_.link != coll::Link::pinned);
  if (choice.algorithm == coll::Algorithm::mpi) return decline(Reason::chosen);

  problem.largest_block = tally_.largest_block;
  if (problem.cluster != own_.cluster) problem.cluster = own_.cluster;
  uint64_t scratch = on_gpus ? tally_.device_scratch : node_.scratch_bytes();
  // Some rank's wire may be in its shared scratch.
  if (own_.channel) scratch = std::min(scratch, node_.scratch_bytes());
  if (task_->strided && scratch < 2 * least_scratch_for(*own_.cluster)) {
    return decline(Reason::scratch_cap);
  }
  shape_pipeline(choice, scratch);
  if (!(choice == planned_choice_) || !(problem == planned_problem_)) {
    plan(problem, choice, schedule_);
    planned_problem_ = problem;
    planned_choice_ = choice;
  }
  const Reason reason =
      decision_.reason != Reason::none ? decision_.reason : tally_.library_obstacle;
  outcome_ = {Route::engine, reason, choice.algorithm, decision_.link, true};

  choice.algorithm == coll::Algorithm::direct ? reach_buffers() : start_running();
}

const coll::Choice& Engine::choose(coll::Link link, uint64_t bytes, bool exposed) const {
  const coll::Problem& problem = task_->problem;
  return task_->options->selection.choose({problem.collective, bytes, problem.ranks, link,
                                           own_.cluster->shape(), !task_->obligatory, exposed});
}

bool Engine::offer_buffers() {
  if (!exposure_ || stance_ == Stance::relay) return false;
  if (stance_ == Stance::idle) return true;
  const bool on_gpu = stance_ == Stance::gpu;
  const coll::Link link = on_gpu ? coll::Link::gpu : coll::Link::host;
  if ((on_gpu && !settings().zero_copy) || reach_works_[static_cast<size_t>(link)] == false)
    return false;
  // It costs driver calls, so a rank that can foresee the choice spares them.
  if (traits(task_->problem.collective).shared_size &&
      choose(link, task_->bytes, true).algorithm != coll::Algorithm::direct) {
    return false;
  }
  return exposure_->offer(*task_, on_gpu ? &binding_->device() : nullptr);
}

// On GPUs any call may have a buffer that cannot be opened, so the ranks agree each time. That
// also shows that all are past their default streams.
void Engine::reach_buffers() {
  const bool on_gpu = stance_ == Stance::gpu;
  link_notice_ = exposure_->reach(schedule_, on_gpu ? &binding_->device() : nullptr);
  if (decision_.link == coll::Link::host) {
    if (reach_works_[static_cast<size_t>(coll::Link::host)]) return start_running();
    link_notice_ = exposure_->try_host_copies();
  }
  if (!on_gpu || task_->ordered) return post_verdict();
  binding_->queue().follow_default_stream();
  entry_ = binding_->queue().mark();
  phase_ = Phase::entering;
}

void Engine::confirm_reach(const Tally& failures) {
  const bool works = failures.troubled_rank == Tally{}.troubled_rank;
  reach_works_[static_cast<size_t>(decision_.link)] = works;
  if (works) return start_running();
  // On the host, nobody has asked for it, and it is often forbidden.
  if (failures.troubled_rank == own_.rank && decision_.link == coll::Link::gpu)
    say_once(link_notice_);
  exposure_->leave();
  tally_.all_exposed = false;
  launch();
}

void Engine::start_running() {
  const bool direct = outcome_.algorithm == coll::Algorithm::direct;
  Ground ground{&shared_addresses_, {}, direct, encoding_, direct ? &exposure_->blocks() : nullptr};
  if (decision_.link == coll::Link::gpu && stance_ == Stance::gpu) {
    ground.scratch = &binding_->device_scratch();
    ground.wire = binding_->wire();
    ground.perishable = true;
    executor_.start(schedule_, *task_, ground, binding_->queue());
  } else {
    gpu::Queue& queue = prepare_shared_scratch();
    ground.wire = {shared_addresses_[node_.rank()],
                   node_.scratch() + node_.rank() * node_.scratch_bytes()};
    if (decision_.link == coll::Link::host) {
      if (tally_.bytes >= kBeyondTheCaches) ground.output_reuse = gpu::Reuse::late;
      // An allreduce's lines come back with the result, and are then at hand for the next round.
      if (!own_.channel && task_->problem.collective != coll::Collective::allreduce)
        ground.scratch_reuse = gpu::Reuse::by_another_core;
    }
    executor_.start(schedule_, *task_, ground, queue);
  }
  phase_ = Phase::running;
  if (stance_ == Stance::gpu && !task_->ordered && !direct)
    binding_->queue().follow_default_stream();
}

}  // namespace convoy::engine
