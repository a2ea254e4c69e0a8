#include "mpi/comm/queueing.h"

#include "bootstrap/form_team.h"
#include "gpu/copy/entry_order.h"
#include "mpi/world/world.h"

namespace convoy::mpi {

Reason Queueing::find_stream(const engine::Options& options) {
  stream_ = gpu::ProgramStream::none();
  if (options.stream.is_none()) return Reason::queue_no_stream;
  gpu::Device* device =
      options.stream.owner() != nullptr ? options.stream.owner() : gpu::owner_of_stream(nullptr);
  if (device == nullptr) return Reason::queue_no_gpu;
  stream_ = gpu::ProgramStream::named(options.stream.handle_for(*device), *device);
  if (options.backend != BackendChoice::convoy) return Reason::queue_other_backend;
  return options.device_flags ? Reason::none : Reason::flags_off;
}

void Queueing::rule_out(Reason obstacle, const engine::Options& options) {
  find_stream(options);
  obstacle_ = obstacle;
}

void Queueing::configure(const Bootstrap& ranks, const engine::Options& options,
                         const std::string& name) {
  struct {
    int64_t obstacle;
    int64_t needs_connecting;
  } most{static_cast<int64_t>(find_stream(options)), 0};
  const bool was_short =
      is_shortage(connection_failure_) || connection_failure_ == Reason::flags_no_signal_pad;
  const bool lacks_messages = options.enqueues_all && enqueuer_ && !enqueuer_->takes_messages();
  const bool has_moved = stream_.owner() != connected_;
  most.needs_connecting = has_moved ? 2 : was_short || lacks_messages ? 1 : 0;
  // Until the ranks have agreed on something else.
  obstacle_ = Reason::not_armed;
  ranks.combine(Fold::max, most);
  auto obstacle = static_cast<Reason>(most.obstacle);
  if (obstacle == Reason::none && most.needs_connecting != 0) {
    if (most.needs_connecting == 1 && enqueuer_ && !ranks.all(!enqueuer_->has_graphs())) {
      enqueuer_->await_all(ranks.waiter());
      before_messages_ = std::move(enqueuer_);
    }
    connection_failure_ = connect(ranks, options.enqueues_all, name);
  }
  if (obstacle == Reason::none) obstacle = connection_failure_;
  if (obstacle == Reason::none)
    enqueuer_->configure(stream_.handle_for(*connected_), options.timeout, ranks.waiter());
  obstacle_ = obstacle;
}

Reason Queueing::connect(const Bootstrap& ranks, bool with_messages, const std::string& name) {
  connected_ = nullptr;
  if (const auto last = std::move(enqueuer_)) last->close(ranks.waiter());
  gpu::Device& device = *stream_.owner();
  World& world = *World::get();
  FormedTeam formed = form_team(ranks, world.peers(), world.networks(), &device,
                                transport::Team::Purpose::queued_calls);
  if (!formed.team) return formed.obstacle;
  auto made = std::make_shared<engine::Enqueuer>(std::move(formed.team), device, with_messages);
  const Reason obstacle = made->connect(name, ranks.waiter());
  if (obstacle == Reason::none) enqueuer_ = std::move(made);
  connected_ = &device;
  return obstacle;
}

std::shared_ptr<engine::QueuedCall> Queueing::new_collective(Form form) {
  if (form != Form::blocking) return std::make_shared<engine::QueuedCall>();
  if (!blocking_ || blocking_->is_pending) blocking_ = std::make_shared<engine::QueuedCall>();
  blocking_->messages.clear();
  blocking_->layouts.clear();
  blocking_->plan.reset();
  return blocking_;
}

void Queueing::await_stream(Reason reason, const std::shared_ptr<const engine::Options>& options,
                            Waiter& waiter) {
  if (stream_.is_capturing()) throw engine::CannotCapture(describe(reason));
  // A peer's stream may be waiting for a message that this rank has only started.
  if (obstacle_ == Reason::none && options->enqueues_all) {
    const std::shared_ptr<engine::QueuedCall> barrier = new_collective(Form::blocking);
    barrier->task.options = options;
    enqueuer_->plan_barrier(*barrier);
    enqueuer_->run(barrier, waiter);
  }
  gpu::EntryOrder entry;
  entry.capture({stream_.owner()}, stream_);
  entry.wait(waiter);
  check();
}

void Queueing::close(Waiter& waiter) {
  const auto first = std::move(before_messages_);
  if (const auto last = std::move(enqueuer_)) last->close(waiter);
  if (first) first->close(waiter);
}

void Queueing::drain(Waiter& waiter) {
  obstacle_ = Reason::being_freed;
  const auto first = std::move(before_messages_);
  if (const auto last = std::move(enqueuer_)) last->drain(waiter);
  if (first) first->drain(waiter);
}

}  // namespace convoy::mpi
