#pragma once

#include "engine/agree/agreement.h"

namespace convoy::engine {

// The scratch and the signal pad that a communicator's queued calls have to themselves, and those
// of its peers. They are settled once, since those calls do not vote.
class OwnScratch {
 public:
  OwnScratch(transport::Team& team, gpu::Device& device, bool with_messages);

  // Collective. Returns why calls cannot be queued, which is the same on all ranks, or
  // Reason::none.
  Reason connect(Waiter& waiter);
  // Collective. The ranks must make one after connect(), before any call.
  Tally vote(const Tally& own, Waiter& waiter, FunctionRef<void()> check_peers);
  Tally vote(const Tally& own, Waiter& waiter) {
    return vote(own, waiter, [&] { team_.check_peers(); });
  }
  // While peers may still use them. Nobody else ever gets them then.
  void withhold() { binding_.abandon(); }

  // By member.
  const std::vector<MemberMemory>& members() const { return members_; }
  char* signal_pad() const { return own().signal_pad; }
  // The collectives have a quarter of their scratch for odd calls, one for even ones, and one for
  // each side of the bounce buffer.
  uint64_t quarter() const { return quarter_; }
  char* bounce() const { return own().scratch + 2 * quarter_; }
  // With messages, as much again follows for the mailbox and its send buffers. Else it is null.
  gpu::Mailbox* mailbox() const { return with_messages_ ? mailbox_in(own()) : nullptr; }
  uint64_t send_buffer_bytes() const { return 4 * quarter_ - sizeof(gpu::Mailbox); }
  // These two fit on every rank's GPU at once, as blocks that cannot park must.
  unsigned most_blocks() const { return most_blocks_; }
  unsigned message_blocks() const { return message_blocks_; }

 private:
  const MemberMemory& own() const { return members_[team_.node().rank()]; }
  gpu::Mailbox* mailbox_in(const MemberMemory& memory) const {
    return reinterpret_cast<gpu::Mailbox*>(memory.scratch + 4 * quarter_);
  }
  Tally borrow();
  void prepare_mailbox(Waiter& waiter);
  Reason agree_on_blocks(Waiter& waiter);

  transport::Team& team_;
  bool with_messages_;
  GpuBinding binding_;
  VoteExchange votes_;
  std::vector<MemberMemory> members_;
  uint64_t quarter_ = 0;
  unsigned most_blocks_ = 0;
  unsigned message_blocks_ = 0;
};

}  // namespace convoy::engine
