#include "engine/enqueue/enqueuer.h"

#include <utility>

#include "base/immortal.h"

namespace convoy::engine {

Enqueuer::Enqueuer(std::unique_ptr<transport::Team> team, gpu::Device& device, bool with_messages)
    : device_(device), team_(std::move(team)), scratch_(*team_, device, with_messages) {}

Enqueuer::~Enqueuer() {
  if (launcher_ && launcher_->proxy()) {
    progress_thread::forget(launcher_->proxy().get());
    is_drained_ &= launcher_->proxy()->stop();
  }
  watchdog_.reset();
  if (!peers_are_done_) scratch_.withhold();
  if (!is_drained_) leave_allocated(std::move(launcher_));
}

Reason Enqueuer::connect(const std::string& name, Waiter& waiter) {
  peers_are_done_ = true;
  if (team_->cluster().widest() > static_cast<int>(gpu::DevicePlan::kMaxMembers))
    return Reason::flags_limit;
  if (team_->channel() != nullptr && !team_->channel()->network().works_without_mpi())
    return Reason::network_needs_mpi;
  peers_are_done_ = false;
  try {
    Reason obstacle = scratch_.connect(waiter);
    if (obstacle == Reason::none) {
      launcher_ = std::make_unique<Launcher>(*team_, device_, scratch_);
      const Reason own = launcher_->works() ? Reason::none : Reason::no_pinning;
      obstacle = scratch_.vote(Tally::of_trouble(own, team_->rank()), waiter).trouble;
    }
    peers_are_done_ = obstacle != Reason::none;
    if (obstacle != Reason::none) return obstacle;
    watchdog_.emplace(*team_, launcher_->kernel(), name);
    if (launcher_->proxy()) {
      launcher_->proxy()->report_to(*watchdog_);
      progress_thread::watch(launcher_->proxy());
    }
    is_drained_ = false;
    return Reason::none;
  } catch (...) {
    team_->abandon();
    throw;
  }
}

// A stream that has nothing of Convoy's left may be gone, and is not touched.
void Enqueuer::configure(gpu::Handle stream, int timeout, Waiter& waiter) {
  const std::lock_guard lock(mutex_);
  watchdog_->set_timeout(timeout);
  if (stream != stream_ && !earlier_stream_ && (!pending_.empty() || !is_idle())) {
    if (gpu::ProgramStream::named(stream_, device_).is_capturing()) {
      await_idle(waiter);
    } else {
      earlier_stream_ = device_.lease_fence(stream_);
    }
  }
  stream_ = stream;
}

bool Enqueuer::is_capturing() { return gpu::ProgramStream::named(stream_, device_).is_capturing(); }

bool Enqueuer::has_room_for(size_t messages) {
  const std::lock_guard lock(mutex_);
  return launcher_->messages().size() + messages <= PendingMessages::kMost;
}

void Enqueuer::check() {
  try {
    watchdog_->check();
  } catch (const Error&) {
    has_thrown_ = true;
    throw;
  }
}

// Any rank may have to bounce a round, and no other would know.
std::shared_ptr<const Plan> Enqueuer::plan_for(Task& task) {
  coll::Problem& problem = task.problem;
  problem.largest_block = largest_block_of(problem);
  if (problem.cluster != team_->shared_cluster()) problem.cluster = team_->shared_cluster();
  task.strided = false;
  coll::Facts facts{problem.collective, task.bytes, &team_->cluster(), coll::Link::gpu,
                    problem.largest_block};
  facts.inbox_bytes = gpu::Enqueued::kInboxBytes;
  planner_.plan(task, chooser_.choose(task.options, facts), coll::Link::gpu);
  uint64_t scratch = scratch_.quarter();
  std::shared_ptr<const Plan> plan = planner_.fit(task, scratch);
  while (Bounce::bytes_per_side(*plan) > scratch_.quarter()) {
    plan.reset();
    plan = planner_.squeeze(task, scratch /= 2);
  }
  return plan;
}

Outcome Enqueuer::plan(QueuedCall& call) {
  // It must fit the store beside what graphs may keep there.
  constexpr uint64_t kLongestPlan = gpu::EnqueuedKernel::kStoreBytes / 8;
  Outcome outcome{Route::engine};
  outcome.queueing = Reason::queued;
  call.plan.reset();
  if (call.task.bytes == 0) return outcome;
  if (call.task.place.device != &device_ && !device_.alive()) {
    const char* cause = "the GPU has been reset since convoy_enqueue was set";
    has_thrown_ = true;
    watchdog_->give_up(cause);
    fail(cause);
  }
  call.plan = plan_for(call.task);
  outcome.algorithm = call.plan->choice.algorithm;
  outcome.planned = true;
  if (!fits_a_kernel(*call.plan, kLongestPlan)) outcome.queueing = Reason::flags_limit;
  each_block(call.task, [&](const gpu::Operand& block, uint64_t) {
    if (block.layout != nullptr) call.layouts.push_back(block.layout->shared_from_this());
  });
  return outcome;
}

Outcome Enqueuer::plan_barrier(QueuedCall& call) {
  Task& task = call.task;
  coll::Problem& problem = task.problem;
  problem.collective = coll::Collective::allreduce;
  problem.ranks = team_->cluster().ranks();
  problem.rank = team_->rank();
  problem.root = 0;
  problem.in_place = true;
  task.bytes = sizeof(uint32_t);
  problem.input = problem.output = {task.bytes};
  task.input = task.output = {{scratch_.bounce()}};
  task.kernel = gpu::Kernel::sum_u32;
  task.scaling = {};
  task.place = {device_.alive() ? &device_ : nullptr};
  return plan(call);
}

void Enqueuer::in_stream(Waiter& waiter, FunctionRef<void()> action) {
  check();
  const std::lock_guard lock(mutex_);
  const uint64_t launches = launcher_->launches();
  try {
    // Once for all of a warm call's uses of the driver.
    device_.context().as_current([&] {
      const gpu::Status status = device_.context().is_capturing(stream_, is_captured_);
      // As the default stream does while a blocking one is captured.
      if (const std::string refusal = device_.refusal(status); !refusal.empty())
        throw CannotCapture(refusal);
      if (const char* obstacle = device_.facts().capture_obstacle;
          is_captured_ && obstacle != nullptr)
        throw CannotCapture(obstacle);
      if (!is_captured_ && earlier_stream_) std::exchange(earlier_stream_, {})->hold_up(stream_);
      launcher_->aim({stream_, is_captured_}, waiter);
      action();
    });
  } catch (const std::exception& error) {
    if (dynamic_cast<const CannotCapture*>(&error) != nullptr && launcher_->launches() == launches)
      throw;
    has_thrown_ = true;
    watchdog_->give_up(error.what());
    throw;
  }
}

// A graph must hold the whole of each call that it has any part of.
void Enqueuer::require_one_capture() const {
  for (const std::shared_ptr<QueuedCall>& call : pending_) {
    if (call->is_captured == is_captured_) continue;
    if (is_captured_)
      throw CannotCapture("a request that was started before the capture has not been waited for");
    fail("a request that was started in a capture was not waited for in that capture");
  }
}

void Enqueuer::note_start(const std::shared_ptr<QueuedCall>& call) {
  require_one_capture();
  if (!call->plan && call->messages.empty()) return;
  call->plan ? static_cast<void>(launcher_->needs_bounce(call->task))
             : launcher_->add_messages(*call);
  call->is_pending = true;
  call->is_captured = is_captured_;
  call->is_awaited = call->has_shared_a_launch = false;
  pending_.push_back(call);
}

void Enqueuer::start(const std::shared_ptr<QueuedCall>& call, Waiter& waiter) {
  in_stream(waiter, [&] { note_start(call); });
}

// Collectives run in the order of their starts. So those before an awaited one are completed too.
void Enqueuer::launch_for(Calls calls) {
  require_one_capture();
  for (const std::shared_ptr<QueuedCall>& call : calls) call->is_awaited = true;
  const auto past_awaited = std::find_if(pending_.rbegin(), pending_.rend(), [](const auto& call) {
                              return call->plan && call->is_awaited;
                            }).base();
  bool ends_with_copies = false;
  for (auto call = pending_.begin(); call != past_awaited; ++call) {
    if (!(*call)->plan) continue;
    ends_with_copies = launcher_->complete(**call);
    (*call)->is_awaited = true;
  }
  if (takes_messages() && launcher_->messages().any_awaited()) {
    size_t position = 0;
    for (auto call = past_awaited; call != pending_.end(); ++call) {
      if (!(*call)->plan) continue;
      if (launcher_->needs_bounce((*call)->task)) break;
      launcher_->share_launch(**call, position++);
    }
    launcher_->complete_awaited_messages();
  }
  const auto retire = [&](const std::shared_ptr<QueuedCall>& call) {
    if (call->is_awaited && !is_captured_) launcher_->retire(*call);
    call->is_pending = !call->is_awaited;
    return call->is_awaited;
  };
  pending_.erase(std::remove_if(pending_.begin(), pending_.end(), retire), pending_.end());
  has_graphs_ |= is_captured_;
  if (is_captured_ || (!ends_with_copies && device_.facts().flags_show_completion)) return;
  if (end_) return end_->record(stream_);
  end_ = device_.lease_fence(stream_);
}

void Enqueuer::wait_for(Calls calls, Waiter& waiter) {
  if (std::none_of(calls.begin(), calls.end(), [](const auto& call) { return call->is_pending; }))
    return check();
  in_stream(waiter, [&] { launch_for(calls); });
}

void Enqueuer::run_started(const std::shared_ptr<QueuedCall>& call) {
  if (!call->is_pending) return;
  try {
    launch_for({&call, &call + 1});
  } catch (const CannotCapture&) {
    if (!call->plan) launcher_->messages().withdraw(*call);
    call->is_pending = false;
    pending_.pop_back();
    throw;
  }
}

Reason Enqueuer::run(const std::shared_ptr<QueuedCall>& call, Waiter& waiter) {
  const gpu::Place& place = call->task.place;
  const Reason reason = !call->plan || holds(place) ? Reason::queued
                        : place.device == nullptr   ? Reason::host_memory
                                                    : Reason::mixed_memory;
  in_stream(waiter, [&] {
    if (reason == Reason::queued) {
      note_start(call);
      return run_started(call);
    }
    if (is_captured_)
      throw CannotCapture(text(describe(reason), " (all data must be on the stream's GPU)"));
    std::vector<std::shared_ptr<QueuedCall>> earlier;
    std::copy_if(pending_.begin(), pending_.end(), std::back_inserter(earlier),
                 [](const auto& other) { return other->plan != nullptr; });
    launch_for({earlier.data(), earlier.data() + earlier.size()});
    launcher_->complete_through_host(*call, [&] { await_stream(waiter); });
  });
  return reason;
}

void Enqueuer::run_replacing(const std::shared_ptr<QueuedCall>& call, Waiter& waiter) {
  in_stream(waiter, [&] {
    QueuedCall::Message& sent = call->messages.front();
    launcher_->copy_to_bounce(kReplacedAt, sent.data, sent.bytes);
    sent.data = {scratch_.bounce() + kReplacedAt};
    note_start(call);
    run_started(call);
  });
}

void Enqueuer::wait_for_all(Waiter& waiter) {
  const std::vector<std::shared_ptr<QueuedCall>> all = pending_;
  wait_for({all.data(), all.data() + all.size()}, waiter);
}

void Enqueuer::await_all(Waiter& waiter) {
  wait_for_all(waiter);
  await_idle(waiter);
}

void Enqueuer::await_stream(Waiter& waiter) {
  const Pool<gpu::Fence>::Lease end = device_.lease_fence(stream_);
  waiter.wait_until(
      [&] {
        const bool is_over = end->reached();
        check();
        return is_over;
      },
      [&] { return launcher_->kernel().stall() == 0; });
}

bool Enqueuer::is_idle() {
  return !device_.alive() || (launcher_->kernel().is_idle() && (!end_ || end_->reached()));
}

void Enqueuer::await_idle(Waiter& waiter) {
  // A kernel that has faulted never reports.
  Stopwatch since_look;
  waiter.wait_until(
      [&] {
        if (since_look.seconds() < 0.01) return is_idle();
        since_look = {};
        if (device_.has_faulted(waiter)) fail("the GPU has faulted, perhaps in earlier work");
        return is_idle();
      },
      [&] { return launcher_->kernel().stall() == 0; });
}

void Enqueuer::finish(Waiter& waiter, bool meets) {
  const bool was_told = has_thrown_;
  std::exception_ptr failure;
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      watchdog_->give_up(error.what());
      if (!failure) failure = std::current_exception();
    }
  };
  const auto meet = [&] {
    check();
    if (meets) scratch_.vote({}, waiter, [&] { check(); });
  };
  // MPI completes the requests of a communicator that has been freed.
  if (meets) attempt([&] { wait_for_all(waiter); });
  // All ranks have launched everything then, so a wait in the driver holds no peer up.
  attempt(meet);
  attempt([&] {
    await_idle(waiter);
    // Nothing else shows that no replay is left.
    if (has_graphs_ && device_.alive()) device_.require(&gpu::Context::synchronize);
    is_drained_ = true;
    if (launcher_->proxy()) waiter.yield_until([&] { return launcher_->proxy()->is_idle(); });
  });
  if (!failure) attempt(meet);
  peers_are_done_ = meets && !failure;
  if (failure && !was_told) std::rethrow_exception(failure);
}

}  // namespace convoy::engine
