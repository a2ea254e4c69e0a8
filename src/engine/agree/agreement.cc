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
  if (starts_left_ > 0) {
    --starts_left_;
    ++terms_.epoch;
    phase_ = Phase::awaiting_members;
    return;
  }
  coll::Problem& problem = task.problem;
  if (problem.cluster != team_.shared_cluster()) problem.cluster = team_.shared_cluster();
  // Only those read it who send here, and they have done so by the time this call ends.
  if (coll::has_inboxes(problem.collective))
    find_inboxes(problem, team_.node().inboxes(team_.node().rank()));
  cast_ballot();
}

// They may be reading what this rank sent them in the start before.
bool Agreement::have_members_left() {
  transport::Node& node = team_.node();
  for (int member = 0; member < node.ranks(); ++member) {
    if (!node.has_reached(member, transport::Node::kLeftLane, calls_)) return false;
  }
  phase_ = Phase::done;
  return true;
}

void Agreement::cast_ballot() {
  Tally ballot = ballot_for(*task_);
  task_->problem.largest_block = ballot.largest_block;
  ballot.shared_scratch = std::min(team_.node().grow_scratch(wanted_.shared_scratch),
                                   std::max(wanted_.shared_scratch, coll::kMinScratch));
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
  ballot.may_keep =
      task_->is_persistent &&
      (terms_.gpu != nullptr ? binding_->try_to_keep() : terms_.processor == Processor::idle);
  ballot.sign(terms_.processor, team_.rank(), team_.node().rank());
  votes_.post(ballot);
  phase_ = usual_ ? Phase::voting_in_node : Phase::voting;
}

void Agreement::bind_gpu(Tally& ballot) {
  if (!binding_ || &binding_->device() != task_->place.device) {
    binding_.emplace(*task_->place.device, team_);
    ++generation_;
  }
  binding_->return_scratch();
  binding_->set_urgency(task_->options->urgent);
  binding_->borrow_scratch(wanted_.device_scratch, least_scratch_for(team_.cluster()),
                           ballot.shared_scratch);
  ballot.device_scratch = binding_->scratch().bytes();
  ballot.needs_connecting = binding_->peer_scratch().has_moved(binding_->scratch());
  const Reason obstacle = is_aligned(*task_) ? obstacle_to_kernel(binding_->device(), task_->kernel)
                                             : Reason::misaligned;
  const bool runs = obstacle == Reason::none;
  ballot.trouble = runs ? binding_->trouble().reason : obstacle;
  terms_.processor = runs ? Processor::gpu : Processor::relay;
  if (runs && team_.cluster().ranks() > 1) bind_pad(ballot);
}

Reason Agreement::own_obstacle_to_flags() {
  gpu::Device& device = binding_->device();
  if (!task_->options->device_flags) return Reason::flags_off;
  if (!device.facts().kernels_may_wait) return Reason::flags_vendor;
  if (binding_->peer_scratch().shares_gpu() && !device.facts().runs_processes_at_once)
    return Reason::flags_shared_gpu;
  if (team_.cluster().widest() > static_cast<int>(gpu::DevicePlan::kMaxMembers))
    return Reason::flags_limit;
  // An MPI might use the stream in which the kernel waits.
  if (binding_->net().registration != nullptr &&
      !(device.facts().sees_writes_of_cards && team_.channel()->network().works_without_mpi()))
    return Reason::flags_gpudirect;
  bool has_tables = true;
  each_block(*task_, [&](const gpu::Operand& block, uint64_t) {
    has_tables = has_tables && device.tables().end_for(block, binding_->queue().stream());
  });
  return has_tables ? obstacle_to_stripes(*task_) : Reason::flags_gaps;
}

void Agreement::bind_pad(Tally& ballot) {
  Reason& obstacle = ballot.flags_obstacle = own_obstacle_to_flags();
  if (obstacle != Reason::none || !pad_wanted_) return;
  if (!binding_->borrow_pad()) {
    obstacle = Reason::flags_no_signal_pad;
    return;
  }
  ballot.epoch = binding_->signal_pad().epoch();
  ballot.has_small_inbox = binding_->signal_pad().inbox_bytes() < gpu::SignalPad::kLargeInbox;
  ballot.pad_needs_connecting = binding_->peer_pads().has_moved(binding_->pad_memory()) ||
                                ballot.epoch >= gpu::SignalPad::kLastEpoch;
}

Reason Agreement::flags_obstacle(const Plan& plan) const {
  if (connector_.flags_have_failed(tally_.generation)) return Reason::flags_failed;
  return fits_a_kernel(plan, gpu::SignalPad::kLongestPlan) ? tally_.flags_obstacle
                                                           : Reason::flags_limit;
}

uint64_t Agreement::inbox_bytes() const {
  static_assert(coll::kInboxBytes == gpu::SignalPad::kLargeInbox);
  if (tally_.flags_obstacle != Reason::none || connector_.flags_have_failed(tally_.generation))
    return 0;
  return tally_.has_small_inbox ? gpu::SignalPad::kSmallInbox : gpu::SignalPad::kLargeInbox;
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
  switch (phase_) {
    case Phase::awaiting_members:
      return have_members_left();
    case Phase::voting_in_node: {
      const std::optional<Tally> of_node = votes_.collect_from_node();
      if (of_node) presume(*of_node);
      return of_node.has_value();
    }
    case Phase::voting:
      return count_votes();
    case Phase::refuted:
      return false;
    case Phase::withdrawing:
      if (!team_.node().calls().collect(withdrawals_)) return false;
      decide();
      return true;
    default:
      return connect();
  }
}

// All members of the node come to the same terms, or to none.
void Agreement::presume(Tally of_node) {
  if (of_node.is_plain() && traits(task_->problem.collective).shared_size &&
      !task_->options->ccl() && !task_->is_persistent &&
      of_node.device_scratch >= usual_->device_scratch &&
      of_node.shared_scratch >= usual_->shared_scratch) {
    of_node.device_scratch = usual_->device_scratch;
    of_node.shared_scratch = usual_->shared_scratch;
    of_node.generation = usual_->generation;
    of_node.balance = 0;
    tally_ = of_node;
    task_->problem.largest_block = tally_.largest_block;
    terms_.are_provisional = true;
    decide();
    terms_.are_provisional = terms_.plan && terms_.by_flags;
    if (!terms_.are_provisional) terms_.plan.reset();
  }
  phase_ = Phase::voting;
}

bool Agreement::confirms(const Tally& all) const {
  const auto sizes = [](const Tally& t) {
    return std::tie(t.bytes, t.largest_block, t.device_scratch, t.shared_scratch, t.generation,
                    t.balance);
  };
  return all.is_plain() && sizes(all) == sizes(tally_);
}

bool Agreement::count_votes() {
  const std::optional<Tally> all = votes_.collect();
  if (!all) return false;
  if (terms_.are_provisional && confirms(*all)) {
    terms_.are_provisional = false;
    phase_ = Phase::done;
    return true;
  }
  tally_ = *all;
  task_->problem.largest_block = tally_.largest_block;
  if (timing_) copy_tuner_.record(timing_->call, timing_->way, tally_.last_time);
  timing_.reset();
  if (terms_.are_provisional) {
    phase_ = Phase::refuted;
  } else {
    decide();
  }
  return true;
}

// The scratch is free only when all members' kernels have stopped. They have used the epoch.
void Agreement::withdraw() {
  terms_.are_provisional = false;
  terms_.plan.reset();
  usual_.reset();
  ++tally_.epoch;
  team_.node().calls().post(Tally{});
  phase_ = Phase::withdrawing;
}

bool Agreement::connect() {
  usual_.reset();
  if (phase_ == Phase::connecting_scratch) {
    if (!connector_.advance()) return false;
    if (!connector_.done()) return true;
    tally_.needs_connecting = false;
    tally_.pad_needs_connecting = true;
    if (connector_.failure(tally_.generation) != Reason::none) wanted_.device_scratch = 0;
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
  return chooser_.choose(task_->options, {task_->problem.collective, bytes, &team_.cluster(), link,
                                          task_->problem.largest_block, !task_->obligatory, exposed,
                                          may_hand_over, inbox_bytes()});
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

Agreement::Wanted Agreement::wanted_with(uint64_t needed) const {
  Wanted wanted = wanted_;
  if (team_.cluster().ranks() == 1) return wanted;
  const bool on_gpus = decision_.link == coll::Link::gpu;
  if (on_gpus) wanted.device_scratch = std::max(wanted.device_scratch, needed);
  // Some rank's net slots may be in its shared scratch.
  if (!on_gpus || team_.channel() != nullptr)
    wanted.shared_scratch =
        std::max(wanted.shared_scratch, std::min(needed, team_.node().scratch_bytes()));
  return wanted;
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
  const uint64_t ample = std::max(power_of_two_from(needed), coll::kMinScratch);
  const Wanted wanted = wanted_with(ample);
  const bool wants_on_gpus = wanted.device_scratch > wanted_.device_scratch;
  const bool wants_shared = wanted.shared_scratch > wanted_.shared_scratch;
  if (terms_.are_provisional && (wants_on_gpus || wants_shared || !pad_wanted_)) return;
  wanted_ = wanted;
  // The vote tells all ranks what they have got.
  if (wants_on_gpus || (wants_shared && ample > tally_.shared_scratch)) {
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
  const bool suits_flags = on_gpus && !direct && cluster.ranks() > 1;
  const Reason host_driven = suits_flags ? flags_obstacle(*plan) : Reason::none;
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
  terms_.inbox_bytes = inbox_bytes();
  if (terms_.by_flags && team_.channel() != nullptr) usual_ = tally_;
  // A vote now and then finds a signal pad that must be cleared, and terms that could be better.
  constexpr uint32_t kStartsWithoutVote = 1023;
  if (tally_.may_keep && on_gpus && !direct && host_driven != Reason::flags_no_signal_pad)
    starts_left_ = kStartsWithoutVote;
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
  if (task_ != nullptr && task_->is_persistent)
    team_.node().publish(transport::Node::kLeftLane, ++calls_);
  if (starts_left_ > 0) return;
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
  starts_left_ = 0;
  terms_.are_provisional = false;
  votes_.drop_all();
  connector_.abandon();
  if (binding_ && binding_->abandon()) team_.node().withhold();
  binding_.reset();
}

}  // namespace convoy::engine
