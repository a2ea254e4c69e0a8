#pragma once

#include "engine/agree/flag_trial.h"
#include "engine/agree/vote_exchange.h"

namespace convoy::engine {

// Tells the ranks of each node where the others' scratch or signal pads lie, and has all agree on
// whether they can be reached. Pads are also cleared if that is due, and tried with both protocols.
// A failure is the same on all ranks, and one has told the user. It holds for a generation, which
// ends when a rank changes its GPU.
class Connector {
 public:
  Connector(transport::Team& team, VoteExchange& votes) : team_(team), votes_(votes) {}

  // On all ranks together. The binding is null if the rank has never had data on a GPU.
  void connect_scratch(GpuBinding* binding, const Tally& all);
  // Likewise, once the scratch is connected. Here it is null for a rank without data.
  void connect_pads(GpuBinding* binding, const Tally& all);
  // Returns whether anything happened.
  bool advance();
  bool done() const { return phase_ == Phase::done; }
  void abandon() { trial_.reset(); }

  Reason failure(uint32_t generation) const { return of_scratch_.in(generation); }
  bool flags_have_failed(uint32_t generation) const {
    return of_pads_.in(generation) != Reason::none;
  }
  // The highest in any of the pads.
  uint32_t epoch() const { return all_.epoch; }

 private:
  enum class Phase : uint8_t { offering, trading, opening, opened, trying, tried, done };
  struct Failure {
    Reason in(uint32_t now) const { return now == generation ? reason : Reason::none; }

    Reason reason = Reason::none;
    uint32_t generation = 0;
  };

  void start(GpuBinding* binding, const Tally& all, bool for_pads);
  PeerLeases& leases() const {
    return for_pads_ ? binding_->peer_pads() : binding_->peer_scratch();
  }
  bool offer();
  void open();
  bool judge_opening();
  void post(Phase next, bool needs_more);
  void go_on(const Tally& all);
  void begin_trial(FlagTrial::Protocol protocol);
  void launch_trial();
  void judge_trial();

  transport::Team& team_;
  VoteExchange& votes_;
  GpuBinding* binding_ = nullptr;
  Tally all_;
  bool for_pads_ = false;
  Phase phase_ = Phase::done;
  std::vector<transport::RemoteLease> offers_;
  gpu::Ticket cleared_ = gpu::kAlreadyDone;
  FlagTrial::Protocol protocol_{};
  std::optional<FlagTrial> trial_;
  int launches_ = 0;
  Detour own_trouble_;
  Failure of_scratch_;
  Failure of_pads_;
};

}  // namespace convoy::engine
