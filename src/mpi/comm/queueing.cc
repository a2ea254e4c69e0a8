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
    Spread node;
  } most{static_cast<int64_t>(find_stream(options)), 0, {}};
  const bool was_short =
      is_shortage(connection_failure_) || connection_failure_ == Reason::flags_no_signal_pad;
  most.needs_connecting = stream_.owner() != connected_ || was_short ? 1 : 0;
  most.node.set(2 * static_cast<uint64_t>(World::get()->node()));
  // Until the ranks have agreed on something else.
  obstacle_ = Reason::not_armed;
  ranks.combine(Fold::max, most);
  auto obstacle = static_cast<Reason>(most.obstacle);
  if (ranks.size() > static_cast<int>(gpu::DevicePlan::kMaxMembers)) obstacle = Reason::flags_limit;
  if (most.node.differs()) obstacle = Reason::queue_several_nodes;
  if (obstacle == Reason::none)
    obstacle = most.needs_connecting != 0 ? connection_failure_ = connect(ranks, name)
                                          : connection_failure_;
  if (obstacle == Reason::none)
    enqueuer_->configure(stream_.handle_for(*connected_), options.timeout, ranks.waiter());
  obstacle_ = obstacle;
}

Reason Queueing::connect(const Bootstrap& ranks, const std::string& name) {
  connected_ = nullptr;
  close(ranks.waiter());
  gpu::Device& device = *stream_.owner();
  World& world = *World::get();
  FormedTeam formed = form_team(ranks, world.peers(), world.networks(), &device,
                                transport::Team::Purpose::queued_calls);
  if (!formed.team) return formed.obstacle;
  auto made = std::make_unique<engine::Enqueuer>(std::move(formed.team), device);
  const Reason obstacle = made->connect(name, ranks.waiter());
  if (obstacle == Reason::none) enqueuer_ = std::move(made);
  connected_ = &device;
  return obstacle;
}

void Queueing::await_stream(Reason reason, Waiter& waiter) {
  if (stream_.is_capturing()) throw engine::CannotCapture(describe(reason));
  gpu::EntryOrder entry;
  entry.capture({stream_.owner()}, stream_);
  entry.wait(waiter);
  check();
}

void Queueing::close(Waiter& waiter) {
  if (const auto last = std::move(enqueuer_)) last->close(waiter);
}

void Queueing::drain(Waiter& waiter) {
  obstacle_ = Reason::being_freed;
  if (const auto last = std::move(enqueuer_)) last->drain(waiter);
}

}  // namespace convoy::mpi
