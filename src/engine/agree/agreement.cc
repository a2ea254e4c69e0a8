#include "engine/agree/agreement.h"

#include "base/log.h"

namespace convoy::engine {

Agreement::Agreement(Resources& resources, transport::Team& team, Budget::Grant shared_scratch)
    : peer_memory_(resources.peer_memory),
      team_(team),
      shared_scratch_(std::move(shared_scratch)),
      votes_(team),
      linker_(team, votes_) {
  if (team.channel() == nullptr && team.node().ranks() > 1)
    peer_buffers_.emplace(team, votes_, peer_memory_.buffers, resources.world_rank);
}

void Agreement::start(Task& task) {
  task_ = &task;
  cast_ballot();
}

void Agreement::cast_ballot() {
  Ballot ballot = ballot_for(*task_);
  shared_scratch_.grow_towards(shared_scratch_wanted_);
  ballot.shared_scratch = shared_scratch_.bytes();
  if (task_->place.on_one_device()) {
    bind_gpu(ballot);
  } else if (task_->place.device != nullptr) {
    ballot.processor = Processor::relay;
    ballot.trouble = Reason::mixed_memory;
  } else if (ballot.largest_block > 0) {
    ballot.processor = Processor::host;
  }
  ballot.generation = generation_;
  terms_.processor = ballot.processor;
  terms_.gpu = ballot.processor == Processor::gpu ? &*binding_ : nullptr;
  ballot.exposed = offer_buffers();
  votes_.post(Tally(ballot, team_.rank()));
  phase_ = Phase::voting;
}

void Agreement::bind_gpu(Ballot& ballot) {
  if (!binding_ || &binding_->device() != task_->place.device) {
    binding_.emplace(*task_->place.device, peer_memory_, team_);
    ++generation_;
  }
  binding_->return_scratch();
  binding_->set_urgency(task_->options->urgent);
  binding_->borrow_scratch(device_scratch_wanted_, least_scratch_for(team_.cluster()),
                           ballot.shared_scratch);
  ballot.device_scratch = binding_->scratch().bytes();
  ballot.needs_linking = binding_->links().has_moved(binding_->scratch());
  ballot.trouble = is_aligned(*task_) ? binding_->trouble().reason : Reason::misaligned;
  const bool runs =
      ballot.trouble != Reason::misaligned && ballot.trouble != Reason::no_kernel_image;
  ballot.processor = runs ? Processor::gpu : Processor::relay;
}

bool Agreement::offer_buffers() {
  if (!peer_buffers_ || terms_.processor == Processor::relay) return false;
  if (terms_.processor == Processor::idle) return true;
  const bool on_gpu = terms_.gpu != nullptr;
  const coll::Link link = on_gpu ? coll::Link::gpu : coll::Link::host;
  if ((on_gpu && !settings().zero_copy) || peer_buffers_->has_failed_on(link)) return false;
  // It costs driver calls, so a rank that can foresee the choice spares them.
  if (traits(task_->problem.collective).shared_size &&
      choose(link, task_->bytes, true).algorithm != coll::Algorithm::direct) {
    return false;
  }
  return peer_buffers_->offer(*task_, on_gpu ? &binding_->device() : nullptr);
}

bool Agreement::advance() {
  if (phase_ == Phase::voting) {
    const std::optional<Tally> all = votes_.collect();
    if (!all) return false;
    tally_ = *all;
    decide();
  } else if (phase_ == Phase::linking) {
    if (!linker_.advance()) return false;
    if (!linker_.done()) return true;
    tally_.needs_linking = false;
    if (linker_.failure(tally_.generation) != Reason::none) device_scratch_wanted_ = 0;
    settle();
  } else {
    if (!peer_buffers_->advance()) return false;
    if (!peer_buffers_->done()) return true;
    phase_ = Phase::done;
    if (!peer_buffers_->has_failed_on(decision_.link)) return true;
    peer_buffers_->leave();
    terms_.plan.reset();
    tally_.all_exposed = false;
    settle();
  }
  return true;
}

void Agreement::decide() {
  const Options& options = *task_->options;
  decision_ = engine::decide(
      tally_, {settings().threshold, options.takes_host_memory(), task_->obligatory});
  if (!decision_.engine) return finish({Route::pass, decision_.reason});
  if (options.ccl() && tally_.ccl_obstacle == Reason::none) {
    return finish({Route::engine, Reason::none, {}, {}, false, options.ccl()});
  }
  if (tally_.troubled_rank == team_.rank() && binding_ &&
      binding_->trouble().reason == decision_.reason) {
    say_once(binding_->trouble().notice);
  }
  settle();
}

const coll::Choice& Agreement::choose(coll::Link link, uint64_t bytes, bool exposed) const {
  const coll::Problem& problem = task_->problem;
  return task_->options->selection.choose({problem.collective, bytes, problem.ranks, link,
                                           team_.cluster().shape(), !task_->obligatory, exposed});
}

// A sum must not change with the memory that happens to be free, so this keeps the order that the
// GPUs would have used. `direct` cannot run without them, and adds in the order of the ranks.
coll::Choice Agreement::choose_despite_shortage() const {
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
bool Agreement::want_more_scratch(uint64_t needed) {
  if (team_.cluster().ranks() == 1) return false;
  needed = std::max(power_of_two_from(needed), least_scratch_for(team_.cluster()));
  const auto raise = [](uint64_t& wanted, uint64_t bytes) {
    return bytes > std::exchange(wanted, std::max(wanted, bytes));
  };
  const bool on_gpus = decision_.link == coll::Link::gpu;
  const bool more_on_gpus = on_gpus && raise(device_scratch_wanted_, needed);
  // Some rank's net slots may be in its shared scratch.
  const bool more_shared =
      (!on_gpus || team_.channel() != nullptr) &&
      raise(shared_scratch_wanted_, std::min(needed, team_.node().scratch_bytes()));
  return more_on_gpus || (more_shared && needed > tally_.shared_scratch);
}

// Goes as far towards the terms as this rank can without hearing from the others again.
void Agreement::settle() {
  const bool is_short = is_shortage(decision_.reason);
  const Reason link_failure = linker_.failure(tally_.generation);
  if (decision_.link == coll::Link::gpu && link_failure != Reason::none) {
    decision_ = {true, coll::Link::pinned, link_failure};
  }
  const bool on_gpus = decision_.link == coll::Link::gpu;
  const coll::Choice choice =
      is_short ? choose_despite_shortage()
               : choose(decision_.link, tally_.bytes,
                        tally_.all_exposed && decision_.link != coll::Link::pinned);
  const bool declines = choice.algorithm == coll::Algorithm::mpi;
  coll::Problem& problem = task_->problem;
  problem.largest_block = tally_.largest_block;
  if (problem.cluster != team_.shared_cluster()) problem.cluster = team_.shared_cluster();
  const uint64_t needed =
      declines ? 0 : planner_.plan(*task_, choice, is_short ? coll::Link::gpu : decision_.link);
  const uint64_t least =
      least_scratch_for(team_.cluster()) * (task_->strided && team_.channel() != nullptr ? 2 : 1);
  // The vote tells all ranks what they have got.
  if (want_more_scratch(std::max(needed, least))) return cast_ballot();
  if (on_gpus && tally_.needs_linking) {
    linker_.start(binding_ ? &*binding_ : nullptr, tally_.generation);
    phase_ = Phase::linking;
    return;
  }
  if (declines) return finish({Route::pass, Reason::chosen});

  uint64_t scratch = on_gpus ? tally_.device_scratch : tally_.shared_scratch;
  if (team_.channel() != nullptr) scratch = std::min<uint64_t>(scratch, tally_.shared_scratch);
  if (scratch < least) return finish({Route::pass, Reason::scratch_cap});
  const bool direct = choice.algorithm == coll::Algorithm::direct;
  terms_.plan = planner_.fit(*task_, scratch);
  terms_.their_blocks = direct ? &peer_buffers_->blocks() : nullptr;
  terms_.bytes = tally_.bytes;
  terms_.shared_scratch = tally_.shared_scratch;
  const Reason reason = decision_.reason != Reason::none ? decision_.reason : tally_.ccl_obstacle;
  finish({Route::engine, reason, choice.algorithm, decision_.link, true});
  if (!direct) return;
  peer_buffers_->map_peers(*task_, terms_.plan->schedule, decision_.link, terms_.gpu);
  if (!peer_buffers_->done()) phase_ = Phase::mapping;
}

void Agreement::finish(const Outcome& outcome) {
  terms_.outcome = outcome;
  phase_ = Phase::done;
}

void Agreement::release() {
  terms_.plan.reset();
  if (peer_buffers_) peer_buffers_->leave();
  if (binding_) binding_->return_scratch();
}

void Agreement::abandon() {
  phase_ = Phase::done;
  votes_.drop_all();
  if (binding_ && binding_->abandon()) team_.node().keep_mapped();
  binding_.reset();
}

}  // namespace convoy::engine
