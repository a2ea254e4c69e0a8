#pragma once

#include "engine/agree/flag_trial.h"
#include "engine/agree/vote_exchange.h"

namespace convoy::engine {

// Takes the ranks of a node through the opening of each other's mailboxes, their clearing if that
// is due, and the trials of flags and packets, and has all agree on whether that worked.
class MailboxLinker {
 public:
  MailboxLinker(transport::Team& team, VoteExchange& votes) : team_(team), votes_(votes) {}

  // On all ranks together, once their scratch is linked. The binding is null for a rank without
  // data.
  void start(GpuBinding* binding, const Tally& all);
  // Returns whether anything happened.
  bool advance();
  bool done() const { return phase_ == Phase::done; }
  // The highest in any of the mailboxes.
  uint32_t epoch() const { return epoch_; }
  // The same on all ranks, and one has told the user. It holds until a rank changes its GPU.
  bool has_failed(uint32_t generation) const { return failed_ && generation == generation_; }
  void abandon() { trial_.reset(); }

 private:
  enum class Phase : uint8_t { trading, clearing, opened, trying, tried, done };

  void open();
  void post(Phase next, bool needs_more);
  void go_on(const Tally& all);
  void begin_trial(FlagTrial::Protocol protocol);
  void launch_trial();
  void judge_trial();

  transport::Team& team_;
  VoteExchange& votes_;
  GpuBinding* binding_ = nullptr;
  Phase phase_ = Phase::done;
  std::vector<transport::ScratchExport> offers_;
  gpu::Ticket ticket_ = gpu::kAlreadyDone;
  uint32_t members_ = 0;
  uint32_t epoch_ = 0;
  uint32_t generation_ = 0;
  FlagTrial::Protocol protocol_{};
  std::optional<FlagTrial> trial_;
  int launches_ = 0;
  std::string complaint_;
  bool failed_ = false;
};

}  // namespace convoy::engine
