#include "engine/engine.h"

#include "base/log.h"
#include "engine/plan/pipeline.h"

namespace convoy::engine {

static_assert(kMaxRanks + 2 <= gpu::CombineBatch::kOperands);

Resources::Resources(int world_rank, uint64_t scratch_cap)
    : shared_scratch(scratch_cap),
      device_scratch(world_rank, scratch_cap),
      buffers(settings().mappings),
      world_rank(world_rank) {}

Engine::Engine(Resources& resources, EngineSetup setup)
    : resources_(resources),
      own_(std::move(setup)),
      node_(std::move(own_.segment), own_.cluster->index_of(own_.rank),
            own_.cluster->size_of(own_.cluster->node_of(own_.rank)),
            most_shared_scratch(*own_.cluster)),
      votes_(*own_.cluster, own_.rank, node_, own_.channel.get()),
      executor_(*own_.cluster, node_, own_.channel.get()),
      linker_(own_.rank, node_, votes_, resources.buffers),
      shared_addresses_(node_.ranks()) {
  if (!own_.channel && node_.ranks() > 1)
    peer_buffers_.emplace(*own_.cluster, node_, resources.buffers, resources.world_rank);
}

const Outcome& Engine::run(Task& task, Waiter& waiter) {
  try {
    start(task);
    waiter.drive_until([&] { return done(); }, [&] { return advance(); },
                       [&] { return is_behind_default_stream(); });
  } catch (...) {
    abandon(waiter);
    throw;
  }
  return outcome_;
}

void Engine::abandon(Waiter& waiter) {
  node_.abandon(culprit_.value_or(own_.rank));
  if (own_.channel) {
    votes_.drop_all();
    executor_.drop_messages();
    node_.keep_mapped();
    own_.channel->abandon(culprit_ && !culprit_is_dead_);
  }
  const bool was_running = std::exchange(phase_, Phase::done) == Phase::running;
  try {
    // The program is free to reuse its buffers once it has the error.
    if (was_running && processor_ == Processor::gpu) binding_->queue().drain(waiter);
    if (relay_queue_) relay_queue_->stop(waiter);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the work is abandoned below
  }
  relay_queue_.reset();
  if (binding_ && binding_->abandon()) node_.keep_mapped();
  binding_.reset();
}

bool Engine::is_behind_default_stream() {
  if (phase_ != Phase::entering && phase_ != Phase::running) return false;
  if (relay_queue_) return relay_queue_->is_behind_default_stream();
  return processor_ == Processor::gpu && binding_->queue().is_behind_default_stream();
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
}

void Engine::cast_ballot() {
  const gpu::Place& place = task_->place;
  Ballot ballot = ballot_for(*task_);
  own_.shared_scratch.grow_towards(shared_scratch_wanted_);
  ballot.shared_scratch = own_.shared_scratch.bytes();
  if (binding_) binding_->return_scratch();
  if (place.on_one_device()) {
    if (!binding_ || &binding_->device() != place.device) {
      binding_.emplace(*place.device, resources_.device_scratch, node_, own_.channel.get());
      ++generation_;
    }
    binding_->set_urgency(task_->options->urgent);
    binding_->borrow_scratch(device_scratch_wanted_, least_scratch_for(*own_.cluster),
                             ballot.shared_scratch);
    ballot.device_scratch = binding_->scratch_bytes();
    ballot.needs_linking = binding_->has_moved();
    ballot.trouble = is_aligned(*task_) ? binding_->trouble().reason : Reason::misaligned;
    const bool runs =
        ballot.trouble != Reason::misaligned && ballot.trouble != Reason::no_kernel_image;
    ballot.processor = runs ? Processor::gpu : Processor::relay;
  } else if (place.device != nullptr) {
    ballot.processor = Processor::relay;
    ballot.trouble = Reason::mixed_memory;
  } else if (ballot.largest_block > 0) {
    ballot.processor = Processor::host;
  }
  ballot.generation = generation_;
  processor_ = ballot.processor;
  ballot.exposed = offer_buffers();
  votes_.post(Tally(ballot, own_.rank));
  phase_ = Phase::voting;
}

bool Engine::advance() {
  if (step()) return true;
  check_peers();
  return false;
}

bool Engine::step() {
  switch (phase_) {
    case Phase::voting:
      if (const auto all = votes_.collect()) {
        tally_ = *all;
        decide();
        return true;
      }
      break;
    case Phase::linking:
      if (!linker_.advance()) return false;
      if (linker_.done()) finish_linking();
      return true;
    case Phase::entering:
      if (!binding_->queue().reached(entry_)) return false;
      post_verdict();
      return true;
    case Phase::confirming_reach:
      if (const auto failures = votes_.collect()) {
        confirm_reach(*failures);
        return true;
      }
      break;
    case Phase::running:
      if (!executor_.advance()) return false;
      if (executor_.done()) {
        if (peer_buffers_) peer_buffers_->leave();
        relay_queue_.reset();
        finish(outcome_);
      }
      return true;
    case Phase::done:
      break;
  }
  return false;
}

void Engine::finish(const Outcome& outcome) {
  if (binding_) binding_->return_scratch();
  outcome_ = outcome;
  phase_ = Phase::done;
}

void Engine::decide() {
  const Options& options = *task_->options;
  decision_ = engine::decide(
      tally_, {settings().threshold, options.takes_host_memory(), task_->obligatory});
  if (!decision_.engine) return finish({Route::pass, decision_.reason});
  if (options.ccl() && tally_.ccl_obstacle == Reason::none) {
    return finish({Route::engine, Reason::none, {}, {}, false, options.ccl()});
  }
  if (tally_.troubled_rank == own_.rank && binding_ &&
      binding_->trouble().reason == decision_.reason) {
    say_once(binding_->trouble().notice);
  }
  if (tally_.generation != linked_generation_) link_failure_ = Reason::none;
  launch();
}

void Engine::finish_linking() {
  tally_.needs_linking = false;
  linked_generation_ = tally_.generation;
  link_failure_ = linker_.failure();
  if (link_failure_ != Reason::none) device_scratch_wanted_ = 0;
  launch();
}

void Engine::post_verdict() {
  Tally failure;
  if (!reach_notice_.empty()) failure.troubled_rank = own_.rank;
  votes_.post(failure);
  phase_ = Phase::confirming_reach;
}

// Points at the node's shared scratch, and returns the queue that reaches it there.
gpu::Queue& Engine::prepare_shared_scratch() {
  for (int rank = 0; rank < node_.ranks() && processor_ == Processor::gpu; ++rank) {
    shared_addresses_[rank] = binding_->pinned_scratch(rank, tally_.shared_scratch);
    if (shared_addresses_[rank] == nullptr) processor_ = Processor::relay;
  }
  if (processor_ == Processor::gpu) return binding_->queue();
  for (int rank = 0; rank < node_.ranks(); ++rank) shared_addresses_[rank] = node_.scratch(rank);
  if (processor_ != Processor::relay) return host_queue_;
  return relay_queue_.emplace(task_->ordered ? gpu::Place{} : task_->place);
}

// A sum must not change with the memory that happens to be free, so this keeps the order that the
// GPUs would have used. `direct` cannot run without them, and adds in the order of the ranks.
coll::Choice Engine::choose_despite_shortage() const {
  const coll::Problem& problem = task_->problem;
  const coll::Choice& usual = choose(coll::Link::gpu, tally_.bytes,
                                     tally_.all_exposed && traits(problem.collective).reduces);
  if (usual.algorithm != coll::Algorithm::direct) return usual;
  if (family(problem.collective) != coll::Collective::reduce_scatter) {
    return {coll::Algorithm::onestep};
  }
  return {coll::Algorithm::bcube, {problem.ranks}, 1};
}

// Returns whether the ranks have not asked for that much before.
bool Engine::want_more_scratch(uint64_t needed) {
  if (own_.cluster->ranks() == 1) return false;
  needed = std::max(power_of_two_from(needed), least_scratch_for(*own_.cluster));
  const auto raise = [](uint64_t& wanted, uint64_t bytes) {
    return bytes > std::exchange(wanted, std::max(wanted, bytes));
  };
  const bool on_gpus = decision_.link == coll::Link::gpu;
  const bool more_on_gpus = on_gpus && raise(device_scratch_wanted_, needed);
  // Some rank's net slots may be in its shared scratch.
  const bool more_shared = (!on_gpus || own_.channel) &&
                           raise(shared_scratch_wanted_, std::min(needed, node_.scratch_bytes()));
  return more_on_gpus || (more_shared && needed > tally_.shared_scratch);
}

void Engine::launch() {
  const bool is_short = is_shortage(decision_.reason);
  if (decision_.link == coll::Link::gpu && link_failure_ != Reason::none) {
    decision_ = {true, coll::Link::pinned, link_failure_};
  }
  const bool on_gpus = decision_.link == coll::Link::gpu;
  const coll::Choice choice =
      is_short ? choose_despite_shortage()
               : choose(decision_.link, tally_.bytes,
                        tally_.all_exposed && decision_.link != coll::Link::pinned);
  const bool declines = choice.algorithm == coll::Algorithm::mpi;
  coll::Problem& problem = task_->problem;
  problem.largest_block = tally_.largest_block;
  if (problem.cluster != own_.cluster) problem.cluster = own_.cluster;
  const uint64_t needed =
      declines ? 0 : planner_.plan(*task_, choice, is_short ? coll::Link::gpu : decision_.link);
  const uint64_t least =
      least_scratch_for(*own_.cluster) * (task_->strided && own_.channel ? 2 : 1);
  // The vote tells all ranks what they have got.
  if (want_more_scratch(std::max(needed, least))) return cast_ballot();
  if (on_gpus && tally_.needs_linking) {
    linker_.start(binding_ ? &*binding_ : nullptr);
    phase_ = Phase::linking;
    return;
  }
  if (declines) return finish({Route::pass, Reason::chosen});

  uint64_t scratch = on_gpus ? tally_.device_scratch : tally_.shared_scratch;
  if (own_.channel) scratch = std::min<uint64_t>(scratch, tally_.shared_scratch);
  if (scratch < least) return finish({Route::pass, Reason::scratch_cap});
  schedule_ = &planner_.fit(*task_, scratch);
  const Reason reason = decision_.reason != Reason::none ? decision_.reason : tally_.ccl_obstacle;
  outcome_ = {Route::engine, reason, choice.algorithm, decision_.link, true};

  choice.algorithm == coll::Algorithm::direct ? reach_buffers() : start_running();
}

const coll::Choice& Engine::choose(coll::Link link, uint64_t bytes, bool exposed) const {
  const coll::Problem& problem = task_->problem;
  return task_->options->selection.choose({problem.collective, bytes, problem.ranks, link,
                                           own_.cluster->shape(), !task_->obligatory, exposed});
}

bool Engine::offer_buffers() {
  if (!peer_buffers_ || processor_ == Processor::relay) return false;
  if (processor_ == Processor::idle) return true;
  const bool on_gpu = processor_ == Processor::gpu;
  const coll::Link link = on_gpu ? coll::Link::gpu : coll::Link::host;
  if ((on_gpu && !settings().zero_copy) || reach_works_[static_cast<size_t>(link)] == false)
    return false;
  // It costs driver calls, so a rank that can foresee the choice spares them.
  if (traits(task_->problem.collective).shared_size &&
      choose(link, task_->bytes, true).algorithm != coll::Algorithm::direct) {
    return false;
  }
  return peer_buffers_->offer(*task_, on_gpu ? &binding_->device() : nullptr);
}

// On GPUs any call may have a buffer that cannot be opened, so the ranks agree each time. That
// also shows that all are past their default streams.
void Engine::reach_buffers() {
  const bool on_gpu = processor_ == Processor::gpu;
  reach_notice_ = peer_buffers_->map_peers(*schedule_, on_gpu ? &binding_->device() : nullptr);
  if (decision_.link == coll::Link::host) {
    if (reach_works_[static_cast<size_t>(coll::Link::host)]) return start_running();
    reach_notice_ = peer_buffers_->try_host_copies();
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
    say_once(reach_notice_);
  peer_buffers_->leave();
  tally_.all_exposed = false;
  launch();
}

void Engine::start_running() {
  const bool direct = outcome_.algorithm == coll::Algorithm::direct;
  OperandBases bases{&shared_addresses_,
                     {},
                     direct,
                     planner_.encoding(),
                     direct ? &peer_buffers_->blocks() : nullptr};
  if (decision_.link == coll::Link::gpu && processor_ == Processor::gpu) {
    bases.scratch = &binding_->device_scratch();
    bases.net = binding_->net();
    bases.wait_for_readers = true;
    executor_.start(*schedule_, *task_, bases, binding_->queue());
  } else {
    gpu::Queue& queue = prepare_shared_scratch();
    bases.net = {shared_addresses_[node_.rank()], node_.scratch(node_.rank())};
    if (decision_.link == coll::Link::host) {
      if (tally_.bytes >= kBeyondTheCaches) bases.output_reuse = gpu::Reuse::late;
      // An allreduce's lines come back with the result, and are then at hand for the next round.
      if (!own_.channel && task_->problem.collective != coll::Collective::allreduce)
        bases.scratch_reuse = gpu::Reuse::by_another_core;
    }
    executor_.start(*schedule_, *task_, bases, queue);
  }
  phase_ = Phase::running;
  if (processor_ == Processor::gpu && !task_->ordered && !direct)
    binding_->queue().follow_default_stream();
}

}  // namespace convoy::engine
