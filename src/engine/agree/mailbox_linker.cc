#include "engine/agree/mailbox_linker.h"

#include "base/log.h"

namespace convoy::engine {

void MailboxLinker::start(GpuBinding* binding, const Tally& all) {
  binding_ = binding;
  members_ = all.members;
  epoch_ = all.epoch;
  generation_ = all.generation;
  failed_ = false;
  complaint_.clear();
  team_.node().post(binding != nullptr ? binding->offer_mailbox() : transport::ScratchExport{});
  phase_ = Phase::trading;
}

void MailboxLinker::open() {
  const bool is_worn = epoch_ >= gpu::Mailbox::kLastEpoch;
  if (is_worn) epoch_ = gpu::Mailbox::epoch_after_clearing(epoch_);
  ticket_ = gpu::kAlreadyDone;
  phase_ = Phase::clearing;
  if (binding_ == nullptr) return;
  complaint_ = binding_->mailbox_links().open(offers_).cause;
  if (!is_worn) return;
  binding_->mailbox().clear(binding_->queue(), epoch_);
  ticket_ = binding_->queue().mark();
}

void MailboxLinker::post(Phase next, bool needs_more) {
  Tally own =
      Tally::of_trouble(complaint_.empty() ? Reason::none : Reason::flags_failed, team_.rank());
  own.needs_linking = needs_more;
  votes_.post(own);
  phase_ = next;
}

void MailboxLinker::go_on(const Tally& all) {
  failed_ = all.trouble != Reason::none;
  if (all.troubled_rank == team_.rank()) {
    say_once(text(complaint_,
                  "; the hosts drive each step instead, which is slower. Set"
                  " CONVOY_DEVICE_FLAGS=0 to choose that."));
  }
  if (!failed_ && all.needs_linking) {
    return phase_ == Phase::opened ? begin_trial(FlagTrial::Protocol::flags) : launch_trial();
  }
  if (!failed_ && phase_ == Phase::tried && protocol_ == FlagTrial::Protocol::flags)
    return begin_trial(FlagTrial::Protocol::packets);
  trial_.reset();
  if (!failed_ && binding_ != nullptr) binding_->mailbox_links().note_proven();
  phase_ = Phase::done;
}

void MailboxLinker::begin_trial(FlagTrial::Protocol protocol) {
  protocol_ = protocol;
  launches_ = 0;
  ++epoch_;
  if (binding_ != nullptr)
    trial_.emplace(*binding_, team_.node().rank(), members_, protocol, epoch_);
  launch_trial();
}

void MailboxLinker::launch_trial() {
  ++launches_;
  if (trial_) trial_->launch();
  phase_ = Phase::trying;
}

void MailboxLinker::judge_trial() {
  const bool finished = !trial_ || trial_->has_finished();
  if (trial_ && (finished ? !trial_->is_right() : launches_ == FlagTrial::kMostLaunches)) {
    complaint_ = text("a trial of ", protocol_ == FlagTrial::Protocol::flags ? "flags" : "packets",
                      " between GPUs ", finished ? "gave wrong bytes" : "did not finish");
  }
  post(Phase::tried, !finished);
}

bool MailboxLinker::advance() {
  if (phase_ == Phase::trading) {
    if (!team_.node().collect(offers_)) return false;
    open();
  } else if (phase_ == Phase::clearing) {
    if (binding_ != nullptr && !binding_->queue().reached(ticket_)) return false;
    post(Phase::opened, binding_ != nullptr && binding_->mailbox_links().needs_trial());
  } else if (phase_ == Phase::trying) {
    if (trial_ && trial_->is_running()) return false;
    judge_trial();
  } else {
    const std::optional<Tally> all = votes_.collect();
    if (!all) return false;
    go_on(*all);
  }
  return true;
}

}  // namespace convoy::engine
