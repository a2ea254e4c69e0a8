#include "engine/enqueue/own_scratch.h"

namespace convoy::engine {
namespace {

template <class Steps>
void drive(Steps& steps, Waiter& waiter, FunctionRef<void()> check_peers) {
  waiter.drive_until([&] { return steps.done(); },
                     [&] {
                       check_peers();
                       return steps.advance();
                     });
}

}  // namespace

OwnScratch::OwnScratch(Resources& resources, transport::Team& team, gpu::Device& device)
    : team_(team), binding_(device, resources.peer_memory, team), votes_(team) {}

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

Ballot OwnScratch::borrow() {
  constexpr uint64_t kLeast = 2 * kMiB;
  binding_.borrow_scratch(2 * coll::kAmpleScratch, kLeast, 0);
  Ballot ballot;
  ballot.processor = Processor::gpu;
  ballot.device_scratch = binding_.scratch().bytes();
  ballot.trouble = binding_.trouble().reason;
  if (ballot.trouble == Reason::none && !binding_.borrow_mailbox())
    ballot.trouble = Reason::flags_no_mailbox;
  if (ballot.trouble == Reason::none) ballot.epoch = binding_.mailbox().epoch();
  return ballot;
}

// A multiprocessor has room for at least one block.
Reason OwnScratch::agree_on_blocks(Waiter& waiter, FunctionRef<void()> check_peers) {
  const gpu::Context::Facts& facts = binding_.device().facts();
  int own = facts.multiprocessors;
  if (binding_.links().shares_gpu())
    own = facts.runs_processes_at_once ? own / team_.node().ranks() : 0;
  std::vector<int> all;
  team_.node().post(own);
  waiter.wait_until([&] {
    check_peers();
    return team_.node().collect(all);
  });
  most_blocks_ = std::min<unsigned>(*std::min_element(all.begin(), all.end()), gpu::kMaxBlocks);
  return most_blocks_ == 0 ? Reason::queue_shared_gpu : Reason::none;
}

Reason OwnScratch::link(Waiter& waiter, FunctionRef<void()> check_peers) {
  const Tally all = vote(Tally(borrow(), team_.rank(), team_.node().rank()), waiter, check_peers);
  if (all.trouble != Reason::none) return all.trouble;
  quarter_ = all.device_scratch / 4;

  Linker linker(team_, votes_);
  linker.start(&binding_, all.generation);
  drive(linker, waiter, check_peers);
  if (const Reason failure = linker.failure(all.generation); failure != Reason::none)
    return failure;
  if (const Reason failure = agree_on_blocks(waiter, check_peers); failure != Reason::none)
    return failure;

  MailboxLinker mailbox_linker(team_, votes_);
  mailbox_linker.start(&binding_, all);
  drive(mailbox_linker, waiter, check_peers);
  if (mailbox_linker.has_failed(all.generation)) return Reason::flags_failed;

  for (int rank = 0; rank < team_.cluster().ranks(); ++rank)
    members_.push_back(binding_.memory_of(team_.cluster().index_of(rank)));
  binding_.mailbox().hand_over(binding_.queue());
  binding_.queue().drain(waiter);
  return Reason::none;
}

}  // namespace convoy::engine
