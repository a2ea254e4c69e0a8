#include "mpi/comm/queueing.h"

#include "gpu/copy/entry_order.h"
#include "mpi/bootstrap/arming.h"
#include "mpi/bootstrap/world.h"

namespace convoy::mpi {

using engine::Reason;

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

void Queueing::configure(const OutOfBand& ranks, const engine::Options& options,
                         const std::string& name) {
  struct {
    int64_t obstacle;
    int64_t needs_linking;
    Spread node;
  } most{static_cast<int64_t>(find_stream(options)), 0, {}};
  const bool was_short = is_shortage(link_failure_) || link_failure_ == Reason::flags_no_mailbox;
  most.needs_linking = stream_.owner() != linked_ || was_short ? 1 : 0;
  most.node.set(2 * static_cast<uint64_t>(World::get()->node()));
  // Until the ranks have agreed on something else.
  obstacle_ = Reason::not_armed;
  ranks.combine(MPI_MAX, most);
  auto obstacle = static_cast<Reason>(most.obstacle);
  if (ranks.size() > static_cast<int>(gpu::Program::kMaxMembers)) obstacle = Reason::flags_limit;
  if (most.node.differs()) obstacle = Reason::queue_several_nodes;
  if (obstacle == Reason::none)
    obstacle = most.needs_linking != 0 ? link_failure_ = link(ranks, name) : link_failure_;
  if (obstacle == Reason::none)
    enqueuer_->configure(stream_.handle_for(*linked_), options.timeout, ranks.waiter());
  obstacle_ = obstacle;
}

Reason Queueing::link(const OutOfBand& ranks, const std::string& name) {
  linked_ = nullptr;
  close(ranks.waiter());
  gpu::Device& device = *stream_.owner();
  auto formed = form_team(ranks, &device);
  if (const Reason* obstacle = std::get_if<Reason>(&formed)) return *obstacle;
  auto made = std::make_unique<engine::Enqueuer>(
      World::get()->resources(), std::get<engine::TeamSetup>(std::move(formed)), device);
  const Reason obstacle = made->link(name, ranks.waiter());
  if (obstacle == Reason::none) enqueuer_ = std::move(made);
  linked_ = &device;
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
