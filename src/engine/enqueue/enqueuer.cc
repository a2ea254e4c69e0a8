#include "engine/enqueue/enqueuer.h"

#include <utility>

#include "base/immortal.h"
#include "gpu/copy/copier.h"

namespace convoy::engine {

Enqueuer::Enqueuer(std::unique_ptr<transport::Team> team, gpu::Device& device)
    : device_(device), team_(std::move(team)), scratch_(*team_, device), batcher_(device) {}

Enqueuer::~Enqueuer() {
  watchdog_.reset();
  if (!peers_are_done_) scratch_.withhold();
  if (!is_drained_) leave_allocated(std::move(held_));
}

Reason Enqueuer::connect(const std::string& name, Waiter& waiter) {
  try {
    Reason obstacle = scratch_.connect(waiter);
    if (obstacle == Reason::none) {
      held_ = std::make_unique<Held>(device_, scratch_.signal_pad());
      const Reason own = held_->kernel.works() ? Reason::none : Reason::no_pinning;
      obstacle = scratch_.vote(Tally::of_trouble(own, team_->rank()), waiter).trouble;
    }
    peers_are_done_ = obstacle != Reason::none;
    if (obstacle != Reason::none) return obstacle;
    writer_ = DevicePlanWriter(scratch_.most_blocks(), gpu::Enqueued::kInboxBytes);
    watchdog_.emplace(*team_, held_->kernel, name);
    is_drained_ = false;
    return Reason::none;
  } catch (...) {
    team_->abandon();
    throw;
  }
}

// A stream that has nothing of Convoy's left may be gone, and is not touched.
void Enqueuer::configure(gpu::Handle stream, int timeout, Waiter& waiter) {
  watchdog_->set_timeout(timeout);
  if (stream != stream_ && !earlier_stream_ && !is_idle()) {
    if (gpu::ProgramStream::named(stream_, device_).is_capturing()) {
      await_idle(waiter);
    } else {
      earlier_stream_ = device_.lease_fence(stream_);
    }
  }
  stream_ = stream;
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

Outcome Enqueuer::run(Task& task, Waiter& waiter) {
  check();
  Outcome outcome{Route::engine};
  outcome.queueing = Reason::queued;
  if (task.bytes == 0) return outcome;
  try {
    const std::shared_ptr<const Plan> plan = plan_for(task);
    outcome.algorithm = plan->choice.algorithm;
    outcome.planned = true;
    if (task.place.device != &device_ && !device_.alive())
      fail("the GPU has been reset since convoy_enqueue was set");
    // Once for both of a warm call's uses of the driver.
    device_.context().as_current([&] { outcome.queueing = enqueue(*plan, task, waiter); });
    return outcome;
  } catch (const CannotCapture&) {
    throw;
  } catch (const std::exception& error) {
    has_thrown_ = true;
    watchdog_->give_up(error.what());
    throw;
  }
}

// Nobody finishes an allreduce before all have begun it.
Outcome Enqueuer::barrier(Task& task, Waiter& waiter) {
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
  return run(task, waiter);
}

void Enqueuer::prepare(const Plan& plan, const Task& task, bool captured, Waiter& waiter) {
  writer_.write(plan, task, scratch_.members());
  if (!held_->kernel.prepare(writer_.device_plan(), writer_.blocks(), captured, waiter)) {
    const char* cause = "the communicator has no room for more kinds of captured calls";
    captured ? throw CannotCapture(cause) : fail(cause);
  }
  has_graphs_ |= captured;
  if (!captured && earlier_stream_) std::exchange(earlier_stream_, {})->hold_up(stream_);
}

gpu::RunParameters Enqueuer::parameters() const {
  gpu::RunParameters parameters = writer_.parameters();
  parameters.enqueued.half_scratch = scratch_.quarter();
  return parameters;
}

Reason Enqueuer::enqueue(const Plan& plan, const Task& task, Waiter& waiter) {
  bool captured = false;
  const gpu::Status status = device_.context().is_capturing(stream_, captured);
  // As the default stream does while a blocking one is captured.
  if (const std::string refusal = device_.refusal(status); !refusal.empty())
    throw CannotCapture(refusal);
  if (const char* obstacle = device_.facts().capture_obstacle; captured && obstacle != nullptr)
    throw CannotCapture(obstacle);
  if (!task.place.on_one_device() || task.place.device != &device_) {
    const Reason reason = task.place.device == nullptr ? Reason::host_memory : Reason::mixed_memory;
    if (captured)
      throw CannotCapture(text(describe(reason), " (all data must be on the stream's GPU)"));
    run_through_host(plan, task, waiter);
    return reason;
  }
  const Bounce::Sides sides = Bounce::needed_by(task);
  if (sides.input || sides.output) {
    enqueue_by_rounds(plan, task, sides, captured, waiter);
  } else {
    prepare(plan, task, captured, waiter);
    gpu::RunParameters whole = parameters();
    whole.enqueued.end_round = plan.schedule.rounds;
    whole.enqueued.is_last = true;
    held_->kernel.launch(whole, stream_);
  }
  if (!captured && (sides.output || !device_.facts().flags_show_completion))
    end_ = device_.lease_fence(stream_);
  return Reason::queued;
}

// The program may free a datatype as soon as the call returns.
void Enqueuer::keep_layouts(const Task& task, bool captured, Waiter& waiter) {
  auto& layouts = held_->layouts;
  const uint64_t ticket = held_->kernel.ticket();
  // A call's unpacking is over only when the next has run.
  while (!layouts.empty() && layouts.front().first + 1 < held_->kernel.first_unfinished())
    layouts.pop_front();
  for (const auto* blocks : {&task.input, &task.output}) {
    for (const gpu::Operand& block : *blocks) {
      if (block.layout == nullptr) continue;
      std::shared_ptr<const gpu::Layout> layout = block.layout->shared_from_this();
      if (!captured) {
        layouts.emplace_back(ticket + 1, std::move(layout));
      } else if (device_.tables().resident_end_for(block)) {
        held_->layouts_of_graphs.emplace(std::move(layout), nullptr);
      } else if (held_->layouts_of_graphs.count(layout) == 0) {
        const char* copy =
            held_->kernel.keep_for_good(gpu::LayoutTables::bytes_of(*layout), waiter);
        if (copy == nullptr)
          throw CannotCapture("its datatype is large, so make such a call once before the capture");
        held_->layouts_of_graphs.emplace(std::move(layout), copy);
      }
    }
  }
}

std::optional<gpu::MoveEnd> Enqueuer::end_for_graph(const gpu::Operand& operand) const {
  if (std::optional<gpu::MoveEnd> end = device_.tables().resident_end_for(operand)) return end;
  return gpu::LayoutTables::end_with(
      operand, held_->layouts_of_graphs.at(operand.layout->shared_from_this()));
}

void Enqueuer::enqueue_by_rounds(const Plan& plan, const Task& task, Bounce::Sides sides,
                                 bool captured, Waiter& waiter) {
  keep_layouts(task, captured, waiter);
  char* buffer = scratch_.bounce();
  bounce_.begin(plan, task, sides, buffer);
  prepare(bounce_.plan(), bounce_.task(), captured, waiter);
  const auto launch_copies = [&] {
    batcher_.run(work_, stream_, [&](const gpu::Operand& operand) {
      return captured ? end_for_graph(operand) : device_.tables().end_for(operand, stream_);
    });
    work_.clear();
  };
  for (uint64_t round = 0; round < plan.schedule.rounds; ++round) {
    bounce_.before(round, [&](uint64_t place, const gpu::Operand& user, uint64_t bytes) {
      work_.add_copy({buffer + place}, user, bytes);
    });
    launch_copies();
    held_->kernel.launch(bounce_.for_round(round, parameters()), stream_);
    bounce_.after(round, [&](uint64_t place, const gpu::Operand& user, uint64_t bytes) {
      work_.add_copy(user, {buffer + place}, bytes);
    });
    launch_copies();
  }
}

void Enqueuer::await_stream(Waiter& waiter) {
  const Pool<gpu::Fence>::Lease end = device_.lease_fence(stream_);
  waiter.wait_until(
      [&] {
        const bool is_over = end->reached();
        check();
        return is_over;
      },
      [&] { return held_->kernel.stall() == 0; });
}

// Other ranks may have queued their kernels already, so this one must run its own.
void Enqueuer::run_through_host(const Plan& plan, const Task& task, Waiter& waiter) {
  char* buffer = scratch_.bounce();
  bounce_.begin(plan, task, {true, true}, buffer);
  prepare(bounce_.plan(), bounce_.task(), false, waiter);
  await_stream(waiter);
  const uint64_t side = Bounce::bytes_per_side(plan);
  const gpu::HostBuffer mirror(device_, 2 * side);
  char* host = mirror.address();
  gpu::Copier copier;
  for (uint64_t round = 0; round < plan.schedule.rounds; ++round) {
    uint64_t used = 0;
    bounce_.before(round, [&](uint64_t place, const gpu::Operand& user, uint64_t bytes) {
      copier.download({host + place}, user, bytes);
      used = std::max(used, place + bytes);
    });
    copier.finish(waiter);
    copier.upload({buffer}, {host}, used);
    copier.finish(waiter);
    held_->kernel.launch(bounce_.for_round(round, parameters()), stream_);
    await_stream(waiter);
    bounce_.after(round, [&](uint64_t place, const gpu::Operand& /*user*/, uint64_t bytes) {
      copier.download({host + place}, {buffer + place}, bytes);
    });
    copier.finish(waiter);
    bounce_.after(round, [&](uint64_t place, const gpu::Operand& user, uint64_t bytes) {
      copier.upload(user, {host + place}, bytes);
    });
    copier.finish(waiter);
  }
}

bool Enqueuer::is_idle() {
  return !device_.alive() || (held_->kernel.is_idle() && (!end_ || end_->reached()));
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
      [&] { return held_->kernel.stall() == 0; });
}

void Enqueuer::finish(Waiter& waiter, bool meets) {
  const bool was_told = has_thrown_;
  std::optional<std::string> failure;
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      watchdog_->give_up(error.what());
      if (!failure) failure = error.what();
    }
  };
  const auto meet = [&] {
    check();
    if (meets) scratch_.vote({}, waiter, [&] { check(); });
  };
  // All ranks have launched everything then, so a wait in the driver holds no peer up.
  attempt(meet);
  attempt([&] {
    await_idle(waiter);
    // Nothing else shows that no replay is left.
    if (has_graphs_ && device_.alive()) device_.require(&gpu::Context::synchronize);
    is_drained_ = true;
  });
  if (!failure) attempt(meet);
  peers_are_done_ = meets && !failure;
  if (failure && !was_told) fail(*failure);
}

}  // namespace convoy::engine
