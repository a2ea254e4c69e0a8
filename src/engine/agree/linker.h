#pragma once

#include "engine/agree/gpu_binding.h"
#include "engine/agree/vote_exchange.h"

namespace convoy::engine {

// Takes the ranks of each node through the opening and the trial of their PeerLinks, and has all
// agree on whether that worked.
class Linker {
 public:
  Linker(transport::Team& team, VoteExchange& votes) : team_(team), votes_(votes) {}

  // On all ranks together. The binding is null if the rank has never had data on a GPU.
  void start(GpuBinding* binding, uint64_t generation);
  // Returns whether anything happened.
  bool advance();
  bool done() const { return phase_ == Phase::done; }
  // The same on all ranks, and one has told the user. It holds until a rank changes its GPU.
  Reason failure(uint64_t generation) {
    return failure_ = generation == generation_ ? failure_ : Reason::none;
  }

 private:
  enum class Phase : uint8_t { trading, opened, writing, written, reading, judged, done };

  bool has_scratch() const { return binding_ != nullptr && binding_->scratch(); }
  void post(Phase next, transport::LinkFailure failure = {});
  void go_on(const Tally& all);

  transport::Team& team_;
  VoteExchange& votes_;
  GpuBinding* binding_ = nullptr;
  Phase phase_ = Phase::done;
  std::vector<transport::ScratchExport> offers_;
  gpu::Ticket ticket_ = gpu::kAlreadyDone;
  transport::LinkFailure own_failure_;
  Reason failure_ = Reason::none;
  uint64_t generation_ = 0;
};

}  // namespace convoy::engine
