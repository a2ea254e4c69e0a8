#pragma once

#include "engine/agree/agreement.h"

namespace convoy::engine {

// The scratch and the mailbox that a communicator's queued calls have to themselves, and those of
// its peers. They are settled once, since those calls do not vote.
class OwnScratch {
 public:
  OwnScratch(Resources& resources, transport::Team& team, gpu::Device& device);

  // Collective. Returns why calls cannot be queued, which is the same on all ranks, or
  // Reason::none.
  Reason link(Waiter& waiter, FunctionRef<void()> check_peers);
  // Collective. The ranks must make one after link(), before any call.
  Tally vote(const Tally& own, Waiter& waiter, FunctionRef<void()> check_peers);
  // While peers may still use them. Nobody else ever gets them then.
  void withhold() { binding_.abandon(); }

  // By rank.
  const std::vector<MemberMemory>& members() const { return members_; }
  char* mailbox() const { return members_[team_.rank()].mailbox; }
  // A quarter for odd calls, one for even ones, and one for each side of the bounce buffer.
  uint64_t quarter() const { return quarter_; }
  char* bounce() const { return members_[team_.rank()].scratch + 2 * quarter_; }
  // So many fit on every rank's GPU at once, as blocks that cannot park must.
  unsigned most_blocks() const { return most_blocks_; }

 private:
  Ballot borrow();
  Reason agree_on_blocks(Waiter& waiter, FunctionRef<void()> check_peers);

  transport::Team& team_;
  GpuBinding binding_;
  VoteExchange votes_;
  std::vector<MemberMemory> members_;
  uint64_t quarter_ = 0;
  unsigned most_blocks_ = 0;
};

}  // namespace convoy::engine
