#include "engine/agree/agreement.h"

#include <utility>

namespace convoy::engine {

Agreement::Agreement(transport::Team& team)
    : team_(team), votes_(team), connector_(team, votes_), chooser_(team.rank()) {
  team.node().use_scratch(team.numa_domain());
  if (team.channel() == nullptr && team.node().ranks() > 1) peer_buffers_.emplace(team, votes_);
}

void Agreement::start(Task& task) {
  task_ = &task;
  coll::Problem& problem = task.problem;
  if (problem.cluster != team_.shared_cluster()) problem.cluster = team_.shared_cluster();
  // Only those read it who send here, and they have done so by the time this call ends.
  if (coll::has_inboxes(problem.collective))
    find_inboxes(problem, team_.node().inboxes(team_.node().rank()));
  cast_ballot();
}

void Agreement::cast_ballot() {
  Tally ballot = ballot_for(*task_);
  task_->problem.largest_block = ballot.largest_block;
  ballot.shared_scratch = std::min(team_.node().grow_scratch(shared_scratch_wanted_),
                                   std::max(shared_scratch_wanted_, coll::kMinScratch));
  terms_.processor = Processor::idle;
  if (task_->place.on_one_device()) {
    bind_gpu(ballot);
  } else if (task_->place.device != nullptr) {
    terms_.processor = Processor::relay;
    ballot.trouble = Reason::mixed_memory;
  } else if (ballot.largest_block > 0) {
    terms_.processor = Processor::host;
  }
  ballot.generation = generation_;
  if (timing_) ballot.last_time = timing_->nanoseconds;
  terms_.gpu = terms_.processor == Processor::gpu ? &*binding_ : nullptr;
  ballot.all_exposed = offer_buffers();
  ballot.sign(terms_.processor, team_.rank(), team_.node().rank());
  votes_.post(ballot);
  phase_ = Phase::voting;
}

void Agreement::bind_gpu(Tally& ballot) {
  if (!binding_ || &binding_->device() != task_->place.device) {
    binding_.emplace(*task_->place.device, team_);
    ++generation_;
  }
  binding_->return_scratch();
  binding_->set_urgency(task_->options->urgent);
  binding_->borrow_scratch(device_scratch_wanted_, least_scratch_for(team_.cluster()),
                           ballot.shared_scratch);
  ballot.device_scratch = binding_->scratch().bytes();
  ballot.needs_connecting = binding_->peer_scratch().has_moved(binding_->scratch());
  const Reason obstacle = is_aligned(*task_) ? obstacle_to_kernel(binding_->device(), task_->kernel)
                                             : Reason::misaligned;
  const bool runs = obstacle == Reason::none;
  ballot.trouble = runs ? binding_->trouble().reason : obstacle;
  terms_.processor = runs ? Processor::gpu : Processor::relay;
  if (runs && could_use_flags()) bind_pad(ballot);
}

bool Agreement::could_use_flags() const {
  return team_.channel() == nullptr && team_.cluster().ranks() > 1;
}

void Agreement::bind_pad(Tally& ballot) {
  Reason& obstacle = ballot.flags_obstacle;
  if (!task_->options->device_flags) {
    obstacle = Reason::flags_off;
  } else if (!binding_->device().facts().kernels_may_wait) {
    obstacle = Reason::flags_vendor;
  } else if (binding_->peer_scratch().shares_gpu() &&
             !binding_->device().facts().runs_processes_at_once) {
    obstacle = Reason::flags_shared_gpu;
  } else if (team_.cluster().ranks() > static_cast<int>(gpu::DevicePlan::kMaxMembers)) {
    obstacle = Reason::flags_limit;
  } else {
    obstacle = obstacle_to_stripes(*task_);
  }
  if (obstacle != Reason::none || !pad_wanted_) return;
  if (!binding_->borrow_pad()) {
    obstacle = Reason::flags_no_signal_pad;
    return;
  }
  ballot.epoch = binding_->signal_pad().epoch();
  ballot.pad_needs_connecting = binding_->peer_pads().has_moved(binding_->pad_memory()) ||
                                ballot.epoch >= gpu::SignalPad::kLastEpoch;
}

Reason Agreement::flags_obstacle(const coll::Schedule& schedule) const {
  if (connector_.flags_have_failed(tally_.generation)) return Reason::flags_failed;
  return schedule.rounds >= gpu::DevicePlan::kMaxRounds ? Reason::flags_limit
                                                        : tally_.flags_obstacle;
}

bool Agreement::offer_buffers() {
  if (!peer_buffers_ || terms_.processor == Processor::relay) return false;
  if (terms_.processor == Processor::idle) return true;
  const bool on_gpu = terms_.gpu != nullptr;
  const coll::Link link = on_gpu ? coll::Link::gpu : coll::Link::host;
  if ((on_gpu && !settings().zero_copy) || peer_buffers_->has_failed_on(link)) return false;
  // On a GPU it costs driver calls, which a rank spares if it can foresee the choice. On the host,
  // a slow peer could write to the buffer after a time-out, so then it takes a rule that says so.
  const bool needs_rule =
      on_gpu ? traits(task_->problem.collective).shared_size : task_->options->timeout > 0;
  if (needs_rule && choose(link, task_->bytes, true).algorithm != coll::Algorithm::direct)
    return false;
  return peer_buffers_->offer(*task_, on_gpu ? &binding_->device() : nullptr);
}

bool Agreement::advance() {
  if (phase_ == Phase::voting) {
    const std::optional<Tally> all = votes_.collect();
    if (!all) return false;
    tally_ = *all;
    task_->problem.largest_block = tally_.largest_block;
    if (timing_) copy_tuner_.record(timing_->call, timing_->way, tally_.last_time);
    timing_.reset();
    decide();
  } else if (phase_ == Phase::connecting_scratch) {
    if (!connector_.advance()) return false;
    if (!connector_.done()) return true;
    tally_.needs_connecting = false;
    tally_.pad_needs_connecting = true;
    if (connector_.failure(tally_.generation) != Reason::none) device_scratch_wanted_ = 0;
    // Only now do the ranks know whether they share a GPU.
    if (tally_.generation != std::exchange(connected_generation_, tally_.generation))
      pad_wanted_ = false;
    settle();
  } else if (phase_ == Phase::connecting_pads) {
    if (!connector_.advance()) return false;
    if (!connector_.done()) return true;
    tally_.pad_needs_connecting = false;
    tally_.epoch = connector_.epoch();
    pad_wanted_ = !connector_.flags_have_failed(tally_.generation);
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
  if (task_->place.copies_lag) each_block(*task_, gpu::make_copies_synchronous);
  if (!is_meant_for_ccl()) {
    tally_.ccl_obstacle = Reason::none;
  } else if (tally_.ccl_obstacle == Reason::none && decision_.reason == Reason::mixed_memory) {
    // oneCCL takes either kind, but not both in one call.
    tally_.ccl_obstacle = Reason::ccl_memory;
  } else if (tally_.ccl_obstacle == Reason::none) {
    return finish({Route::engine,
                   Reason::none,
                   {},
                   decision_.link == coll::Link::host ? coll::Link::host : coll::Link::gpu,
                   false,
                   options.ccl()});
  }
  if (tally_.troubled_rank == team_.rank() && binding_ &&
      binding_->trouble().reason == decision_.reason) {
    binding_->trouble().tell();
  }
  settle();
}

bool Agreement::is_meant_for_ccl() {
  const Options& options = *task_->options;
  if (options.gives_all_to_ccl()) return true;
  // The library needs none of Convoy's scratch.
  const coll::Link link = is_shortage(decision_.reason) ? coll::Link::gpu : decision_.link;
  return options.ccl() &&
         is_library(choose(link, tally_.bytes, tally_.all_exposed, true).algorithm);
}

coll::Choice Agreement::choose(coll::Link link, uint64_t bytes, bool exposed, bool may_hand_over) {
  static_assert(coll::kInboxBytes == gpu::SignalPad::kInboxBytes);
  const bool has_inbox =
      tally_.flags_obstacle == Reason::none && !connector_.flags_have_failed(tally_.generation);
  return chooser_.choose(task_->options, {task_->problem.collective, bytes, &team_.cluster(), link,
                                          task_->problem.largest_block, !task_->obligatory, exposed,
                                          may_hand_over, has_inbox ? coll::kInboxBytes : 0});
}

// A sum must not change with the memory that happens to be free, so this keeps the order that the
// GPUs would have used. `direct` cannot run without them, and adds in the order of the ranks.
coll::Choice Agreement::choose_despite_shortage() {
  const coll::Problem& problem = task_->problem;
  const coll::Choice usual = choose(coll::Link::gpu, tally_.bytes,
                                    tally_.all_exposed && traits(problem.collective).reduces);
  if (usual.algorithm != coll::Algorithm::direct) return usual;
  if (family(problem.collective) != coll::Collective::reduce_scatter) {
    return {coll::Algorithm::onestep};
  }
  return {coll::Algorithm::bcube, {problem.ranks}, 1};
}

// No sum may change with it, and `direct` adds in the order of the ranks.
void Agreement::tune_copies(coll::Choice& choice) {
  timing_.reset();
  terms_.streams_scratch = false;
  if (decision_.link != coll::Link::host || !peer_buffers_ ||
      choice.algorithm == coll::Algorithm::direct || choice.algorithm == coll::Algorithm::mpi) {
    return;
  }
  const coll::Collective collective = task_->problem.collective;
  const coll::Cluster& cluster = team_.cluster();
  const bool has_same_result =
      !traits(collective).reduces ||
      (choice.algorithm == coll::Algorithm::bcube && cluster.shape() == coll::Shape::mesh &&
       combines_at_once(choice, cluster));
  const CopyTuner::Call call{collective, tally_.bytes,
                             choice.is_built_in && tally_.all_exposed && has_same_result};
  // A request's time is the program's as much as Convoy's.
  const CopyWay way = task_->obligatory ? copy_tuner_.fastest(call) : copy_tuner_.next(call);
  if (!task_->obligatory) timing_ = {call, way, {}, 0};
  terms_.streams_scratch = way == CopyWay::streamed;
  if (way == CopyWay::direct) choice = {coll::Algorithm::direct};
}

// Returns whether the ranks have not asked for that much before.
bool Agreement::want_more_scratch(uint64_t needed) {
  if (team_.cluster().ranks() == 1) return false;
  needed = std::max(power_of_two_from(needed), coll::kMinScratch);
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

// The link may turn out plainer than the vote has made it.
coll::Choice Agreement::choose_and_step_down() {
  const bool is_short = is_shortage(decision_.reason);
  const Reason connection_failure = connector_.failure(tally_.generation);
  if (decision_.link == coll::Link::gpu && connection_failure != Reason::none) {
    decision_ = {true, coll::Link::pinned, connection_failure};
  }
  coll::Choice choice = is_short
                            ? choose_despite_shortage()
                            : choose(decision_.link, tally_.bytes,
                                     tally_.all_exposed && decision_.link != coll::Link::pinned);
  tune_copies(choice);
  // Such a rank has no GPU.
  if (decision_.link == coll::Link::gpu && tally_.any_idle && relays(choice))
    decision_ = {true, coll::Link::pinned, Reason::idle_relay};
  return choice;
}

void Agreement::complete_problem() {
  coll::Problem& problem = task_->problem;
  problem.largest_total = traits(problem.collective).shared_size ? 0 : tally_.bytes;
  problem.inboxes.clear();
  if (!coll::has_inboxes(problem.collective)) return;
  const transport::Node& node = team_.node();
  const int own_node = team_.cluster().node_of(problem.rank);
  for (int member = 0; member < node.ranks(); ++member) {
    const bool sends = problem.input[team_.cluster().member(own_node, member)] > 0;
    problem.inboxes.push_back(sends && member != node.rank() ? node.inboxes(member)[node.rank()]
                                                             : 0);
  }
}

// Goes as far towards the terms as this rank can without hearing from the others again.
void Agreement::settle() {
  const coll::Cluster& cluster = team_.cluster();
  const bool is_short = is_shortage(decision_.reason);
  coll::Choice choice = choose_and_step_down();
  const bool on_gpus = decision_.link == coll::Link::gpu;
  const coll::Link planned_link = is_short ? coll::Link::gpu : decision_.link;
  const bool declines = choice.algorithm == coll::Algorithm::mpi;
  if (!declines) complete_problem();
  const uint64_t needed = declines ? 0 : planner_.plan(*task_, choice, planned_link);
  // The vote tells all ranks what they have got.
  if (want_more_scratch(needed)) {
    timing_.reset();
    return cast_ballot();
  }
  if (on_gpus && tally_.needs_connecting) {
    connector_.connect_scratch(binding_ ? &*binding_ : nullptr, tally_);
    phase_ = Phase::connecting_scratch;
    return;
  }
  if (declines) return finish({Route::pass, Reason::chosen});

  uint64_t scratch = on_gpus ? tally_.device_scratch : tally_.shared_scratch;
  if (team_.channel() != nullptr) scratch = std::min<uint64_t>(scratch, tally_.shared_scratch);
  const uint64_t least =
      least_scratch_for(cluster) * (task_->strided && team_.channel() != nullptr ? 2 : 1);
  if (scratch < std::min(needed, least)) return finish({Route::pass, Reason::scratch_cap});
  const uint64_t lane_bytes = scratch / task_->problem.pipeline.lanes;
  if (scratch < needed && !fits(choice, task_->problem.collective, cluster, lane_bytes))
    planner_.plan(*task_, choice = {coll::Algorithm::pairwise}, planned_link);
  const bool direct = choice.algorithm == coll::Algorithm::direct;
  std::shared_ptr<const Plan> plan = planner_.fit(*task_, scratch);
  const bool suits_flags = on_gpus && !direct && could_use_flags();
  const Reason host_driven = suits_flags ? flags_obstacle(plan->schedule) : Reason::none;
  terms_.by_flags = suits_flags && host_driven == Reason::none;
  if (terms_.by_flags && !std::exchange(pad_wanted_, true)) return cast_ballot();
  if (terms_.by_flags && tally_.pad_needs_connecting) {
    if (binding_) binding_->peer_pads().close();
    connector_.connect_pads(terms_.gpu, tally_);
    phase_ = Phase::connecting_pads;
    return;
  }
  terms_.plan = std::move(plan);
  terms_.their_blocks = direct ? &peer_buffers_->blocks() : nullptr;
  terms_.bytes = tally_.bytes;
  terms_.shared_scratch = tally_.shared_scratch;
  terms_.members = tally_.members;
  terms_.epoch = tally_.epoch + 1;
  Reason reason = decision_.reason != Reason::none ? decision_.reason : tally_.ccl_obstacle;
  if (reason == Reason::none) reason = host_driven;
  finish({Route::engine, reason, choice.algorithm, decision_.link, true});
  if (!direct) return;
  peer_buffers_->map_peers(*task_, terms_.plan->schedule, decision_.link, terms_.gpu);
  if (!peer_buffers_->done()) phase_ = Phase::mapping;
}

void Agreement::finish(const Outcome& outcome) {
  terms_.outcome = outcome;
  if (outcome.route != Route::engine) timing_.reset();
  if (timing_) timing_->start = std::chrono::steady_clock::now();
  phase_ = Phase::done;
}

void Agreement::release() {
  if (timing_) {
    const std::chrono::nanoseconds taken = std::chrono::steady_clock::now() - timing_->start;
    timing_->nanoseconds = std::min<int64_t>(taken.count(), UINT32_MAX);
  }
  terms_.plan.reset();
  if (peer_buffers_) peer_buffers_->leave();
  if (binding_) binding_->return_scratch();
}

void Agreement::abandon() {
  phase_ = Phase::done;
  votes_.drop_all();
  connector_.abandon();
  if (binding_ && binding_->abandon()) team_.node().withhold();
  binding_.reset();
}

}  // namespace convoy::engine
