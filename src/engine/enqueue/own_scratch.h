#pragma once

#include "engine/agree/agreement.h"

namespace convoy::engine {

// The scratch and the signal pad that a communicator's queued calls have to themselves, and those
// of its peers. They are settled once, since those calls do not vote.
class OwnScratch {
 public:
  OwnScratch(transport::Team& team, gpu::Device& device);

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

  // By rank.
  const std::vector<MemberMemory>& members() const { return members_; }
  char* signal_pad() const { return members_[team_.rank()].signal_pad; }
  // A quarter for odd calls, one for even ones, and one for each side of the bounce buffer.
  uint64_t quarter() const { return quarter_; }
  char* bounce() const { return members_[team_.rank()].scratch + 2 * quarter_; }
  // So many fit on every rank's GPU at once, as blocks that cannot park must.
  unsigned most_blocks() const { return most_blocks_; }

 private:
  Tally borrow();
  Reason agree_on_blocks(Waiter& waiter);

  transport::Team& team_;
  GpuBinding binding_;
  VoteExchange votes_;
  std::vector<MemberMemory> members_;
  uint64_t quarter_ = 0;
  unsigned most_blocks_ = 0;
};

}  // namespace convoy::engine
