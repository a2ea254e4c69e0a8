#include "engine/enqueue/launcher.h"

#include "gpu/copy/copier.h"

namespace convoy::engine {

Launcher::Launcher(transport::Team& team, gpu::Device& device, const OwnScratch& scratch)
    : device_(device),
      scratch_(scratch),
      member_(team.node().rank()),
      kernel_(device, scratch.signal_pad()),
      memory_{scratch.members(), gpu::Enqueued::kInboxBytes},
      writer_(scratch.most_blocks(), true) {
  const uint64_t net_buffers = scratch.mailbox() == nullptr
                                   ? 0
                                   : std::max(scratch.quarter(), 2 * PendingMessages::kOwnBuffers);
  if (scratch.mailbox() != nullptr) {
    messages_.emplace(team.cluster(), team.rank(),
                      PendingMessages::Room{scratch.send_buffer_bytes(), net_buffers,
                                            scratch.message_blocks() - 1});
  }
  if (team.channel() == nullptr) return;
  proxy_ = std::make_shared<QueueProxy>(team, device, kernel_,
                                        QueueProxy::Room{scratch.quarter(), net_buffers});
  memory_.net = proxy_->net_slots();
}

void Launcher::add_messages(const QueuedCall& call) {
  ends_.clear();
  for (const QueuedCall::Message& message : call.messages) {
    const std::optional<gpu::MoveEnd> end = layouts_.end_for(message.data, target_, *waiter_);
    if (!end) fail("there is no memory for the layout of a datatype");
    ends_.push_back(*end);
  }
  for (size_t i = 0; i < ends_.size(); ++i) messages_->add(call, call.messages[i], ends_[i]);
}

Bounce::Sides Launcher::sides_to_bounce(const Task& task) {
  bool has_tables = true;
  each_block(task, [&](const gpu::Operand& block, uint64_t) {
    if (block.layout != nullptr && !layouts_.end_for(block, target_, *waiter_)) has_tables = false;
  });
  return Bounce::needed_by(task, has_tables);
}

gpu::RunParameters Launcher::write(const Plan& plan, const Task& task) {
  writer_.write(plan, task, memory_, [&](const gpu::Operand& block) {
    return layouts_.end_for(block, target_, *waiter_).value();
  });
  if (proxy_) {
    with_schedule_ = writer_.device_plan();
    QueueProxy::append_schedule(plan, with_schedule_);
  }
  gpu::RunParameters parameters = writer_.parameters();
  parameters.enqueued.half_scratch = scratch_.quarter();
  parameters.enqueued.is_last = true;
  parameters.messages.ends_with_collective = true;
  return parameters;
}

void Launcher::launch(gpu::RunParameters parameters, bool needs_mailbox) {
  static const std::vector<char> kNone;
  gpu::MessageParameters& messages = parameters.messages;
  const std::vector<char>& plan = messages.first_block == 0 ? kNone
                                  : proxy_                  ? with_schedule_
                                                            : writer_.device_plan();
  const bool has_mailbox = needs_mailbox || (messages_ && messages_->size() > 0);
  if (has_mailbox) {
    messages.mailbox = scratch_.mailbox();
    messages.member = member_;
  }
  const std::vector<char>& table = has_mailbox ? messages_->write_table(messages) : kNone;
  if (proxy_) proxy_->describe_in(parameters);
  const unsigned blocks = messages.first_block + (has_mailbox ? scratch_.message_blocks() : 0);
  if (!kernel_.launch(parameters, blocks, plan, table, target_, *waiter_)) {
    const char* cause = "the communicator has no room for more kinds of captured calls";
    target_.is_captured ? throw CannotCapture(cause) : fail(cause);
  }
  ++launches_;
  if (has_mailbox) messages_->note_launch(messages);
  if (proxy_ && !target_.is_captured) progress_thread::wake();
}

void Launcher::launch_copies() {
  batcher_.run(work_, target_.stream, [&](const gpu::Operand& operand) {
    return layouts_.end_for(operand, target_, *waiter_);
  });
  work_.clear();
}

void Launcher::copy_to_bounce(uint64_t place, const gpu::Operand& data, uint64_t bytes) {
  work_.clear();
  work_.add_copy({scratch_.bounce() + place}, data, bytes);
  launch_copies();
}

bool Launcher::complete(const QueuedCall& call) {
  const Plan& plan = *call.plan;
  const Bounce::Sides sides =
      call.has_shared_a_launch ? Bounce::Sides{} : sides_to_bounce(call.task);
  if (!is_any(sides)) {
    launch(write(plan, call.task), call.has_shared_a_launch);
    return false;
  }
  char* buffer = scratch_.bounce();
  bounce_.begin(plan, call.task, sides, buffer);
  const gpu::RunParameters parameters = write(bounce_.plan(), bounce_.task());
  for (uint64_t round = 0; round < plan.schedule.rounds; ++round) {
    bounce_.before(round, [&](uint64_t place, const gpu::Operand& user, uint64_t bytes) {
      work_.add_copy({buffer + place}, user, bytes);
    });
    launch_copies();
    launch(bounce_.for_round(round, parameters), false);
    bounce_.after(round, [&](uint64_t place, const gpu::Operand& user, uint64_t bytes) {
      work_.add_copy(user, {buffer + place}, bytes);
    });
    launch_copies();
  }
  return sides.output;
}

// Other ranks may have queued their kernels already, so this one must run its own.
void Launcher::complete_through_host(const QueuedCall& call, FunctionRef<void()> await_stream) {
  const Plan& plan = *call.plan;
  char* buffer = scratch_.bounce();
  bounce_.begin(plan, call.task, {true, true}, buffer);
  const gpu::RunParameters parameters = write(bounce_.plan(), bounce_.task());
  await_stream();
  const gpu::HostBuffer mirror(device_, 2 * Bounce::bytes_per_side(plan));
  char* host = mirror.address();
  gpu::Copier copier;
  for (uint64_t round = 0; round < plan.schedule.rounds; ++round) {
    uint64_t used = 0;
    bounce_.before(round, [&](uint64_t place, const gpu::Operand& user, uint64_t bytes) {
      copier.download({host + place}, user, bytes);
      used = std::max(used, place + bytes);
    });
    copier.finish(*waiter_);
    copier.upload({buffer}, {host}, used);
    copier.finish(*waiter_);
    launch(bounce_.for_round(round, parameters), false);
    await_stream();
    bounce_.after(round, [&](uint64_t place, const gpu::Operand& /*user*/, uint64_t bytes) {
      copier.download({host + place}, {buffer + place}, bytes);
    });
    copier.finish(*waiter_);
    bounce_.after(round, [&](uint64_t place, const gpu::Operand& user, uint64_t bytes) {
      copier.upload(user, {host + place}, bytes);
    });
    copier.finish(*waiter_);
  }
}

void Launcher::share_launch(QueuedCall& call, size_t position) {
  gpu::RunParameters parameters = write(*call.plan, call.task);
  parameters.enqueued.position = position;
  parameters.messages.ends_with_messages = true;
  launch(parameters, true);
  call.has_shared_a_launch = true;
}

void Launcher::complete_awaited_messages() {
  gpu::RunParameters parameters{};
  parameters.parking.patience = gpu::kPatience;
  parameters.messages.ends_with_messages = true;
  launch(parameters, true);
}

}  // namespace convoy::engine
