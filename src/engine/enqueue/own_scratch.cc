#include "engine/enqueue/own_scratch.h"

namespace convoy::engine {

OwnScratch::OwnScratch(transport::Team& team, gpu::Device& device, bool with_messages)
    : team_(team), with_messages_(with_messages), binding_(device, team), votes_(team) {}

Tally OwnScratch::vote(const Tally& own, Waiter& waiter, FunctionRef<void()> check_peers) {
  std::optional<Tally> all;
  votes_.post(own);
  waiter.wait_until([&] {
    all = votes_.collect();
    if (!all) check_peers();
    return all.has_value();
  });
  return *all;
}

Tally OwnScratch::borrow() {
  const uint64_t least_quarter = std::max(
      512 * kKiB, team_.channel() != nullptr ? coll::least_scratch_for(team_.cluster()) : 0);
  const uint64_t least = (with_messages_ ? 8 : 4) * least_quarter;
  // It is held for good. So the first few get much, and half of the cap is for the many later ones.
  transport::DevicePool& pool = team_.peers().device_memory;
  const uint64_t spare = std::max(pool.bytes_left(), pool.cap() / 2) - pool.cap() / 2;
  binding_.borrow_scratch(
      std::max(std::min(power_of_two_from(spare / 3 + 1) / 2, 2 * coll::kAmpleScratch), least),
      least);
  Tally ballot;
  ballot.device_scratch = binding_.scratch().bytes();
  ballot.trouble = binding_.trouble().reason;
  if (ballot.trouble == Reason::none && !binding_.borrow_pad(true))
    ballot.trouble = Reason::flags_no_signal_pad;
  if (ballot.trouble == Reason::none) ballot.epoch = binding_.signal_pad().epoch();
  ballot.sign(Processor::gpu, team_.rank(), team_.node().rank());
  return ballot;
}

// A multiprocessor has room for at least one block.
Reason OwnScratch::agree_on_blocks(Waiter& waiter) {
  const gpu::Context::Facts& facts = binding_.device().facts();
  int own = facts.multiprocessors;
  if (binding_.peer_scratch().shares_gpu())
    own = facts.runs_processes_at_once ? own / team_.node().ranks() : 0;
  Tally least;
  least.device_scratch = own;  // of which the vote finds the least
  const auto blocks = static_cast<unsigned>(vote(least, waiter).device_scratch);
  if (with_messages_) message_blocks_ = std::clamp(blocks / 2, 2U, gpu::kMaxMessageBlocks);
  if (blocks <= message_blocks_) return Reason::queue_shared_gpu;
  most_blocks_ = std::min(blocks - message_blocks_, gpu::kMaxBlocks);
  return Reason::none;
}

void OwnScratch::prepare_mailbox(Waiter& waiter) {
  const auto empty = std::make_unique<gpu::Mailbox>();
  for (size_t member = 0; member < members_.size(); ++member)
    empty->members[member] = mailbox_in(members_[member]);
  binding_.queue().copy(mailbox(), empty.get(), sizeof(gpu::Mailbox));
  binding_.queue().drain(waiter);
}

Reason OwnScratch::connect(Waiter& waiter) {
  const Tally all = vote(borrow(), waiter);
  if (all.trouble != Reason::none) return all.trouble;
  quarter_ = all.device_scratch / (with_messages_ ? 8 : 4);

  Connector connector(team_, votes_);
  const auto drive = [&] {
    waiter.drive_until([&] { return connector.done(); },
                       [&] {
                         team_.check_peers();
                         return connector.advance();
                       });
  };
  connector.connect_scratch(&binding_, all);
  drive();
  Reason obstacle = connector.failure(all.generation);
  if (obstacle == Reason::none) obstacle = agree_on_blocks(waiter);
  if (obstacle != Reason::none) return obstacle;
  connector.connect_pads(&binding_, all);
  drive();
  if (connector.flags_have_failed(all.generation)) return Reason::flags_failed;

  for (int member = 0; member < team_.node().ranks(); ++member)
    members_.push_back(binding_.memory_of(member));
  if (with_messages_) prepare_mailbox(waiter);
  binding_.signal_pad().hand_over(binding_.queue());
  binding_.queue().drain(waiter);
  return Reason::none;
}

}  // namespace convoy::engine
