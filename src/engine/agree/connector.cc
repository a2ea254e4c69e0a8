#include "engine/agree/connector.h"

#include "base/log.h"

namespace convoy::engine {

void Connector::start(GpuBinding* binding, const Tally& all, bool for_pads) {
  binding_ = binding;
  all_ = all;
  for_pads_ = for_pads;
  own_trouble_ = {};
  cleared_ = gpu::kAlreadyDone;
  phase_ = Phase::offering;
}

void Connector::connect_scratch(GpuBinding* binding, const Tally& all) {
  // A peer that has reset its GPU may have new scratch where its signal pad was.
  if (binding != nullptr) binding->peer_pads().close();
  start(binding, all, false);
}

void Connector::connect_pads(GpuBinding* binding, const Tally& all) { start(binding, all, true); }

bool Connector::offer() {
  transport::RemoteLease own;
  if (binding_ != nullptr) {
    const gpu::Lease& lease = for_pads_ ? binding_->pad_memory() : binding_->scratch();
    if (lease && !lease.slab<transport::DeviceSlab>().has_its_pattern()) return false;
    own = leases().offer(lease);
  }
  team_.node().calls().post(own);
  phase_ = Phase::trading;
  return true;
}

void Connector::open() {
  const bool is_worn = for_pads_ && all_.epoch >= gpu::SignalPad::kLastEpoch;
  if (is_worn) all_.epoch = gpu::SignalPad::epoch_after_clearing(all_.epoch);
  phase_ = Phase::opening;
  if (binding_ == nullptr) return;
  leases().open(offers_);
  if (!is_worn) return;
  binding_->signal_pad().clear(binding_->queue(), all_.epoch);
  cleared_ = binding_->queue().mark();
}

bool Connector::judge_opening() {
  if (binding_ != nullptr) {
    if (!leases().are_tried() || !binding_->queue().reached(cleared_)) return false;
    own_trouble_ = leases().detour();
  }
  post(Phase::opened, for_pads_ && binding_ != nullptr && !leases().all_carry_flags());
  return true;
}

void Connector::post(Phase next, bool needs_more) {
  Tally own = Tally::of_trouble(own_trouble_.reason, team_.rank());
  own.needs_connecting = needs_more;
  votes_.post(own);
  phase_ = next;
}

void Connector::go_on(const Tally& all) {
  (for_pads_ ? of_pads_ : of_scratch_) = {all.trouble, all_.generation};
  if (all.troubled_rank == team_.rank() && !for_pads_) own_trouble_.tell();
  if (all.troubled_rank == team_.rank() && for_pads_) {
    say_once(text(own_trouble_.cause,
                  "; the hosts drive each step instead, which is slower. Set"
                  " CONVOY_DEVICE_FLAGS=0 to choose that."));
  }
  if (for_pads_ && all.trouble == Reason::none) {
    if (all.needs_connecting)
      return phase_ == Phase::opened ? begin_trial(FlagTrial::Protocol::flags) : launch_trial();
    if (phase_ == Phase::tried && protocol_ == FlagTrial::Protocol::flags)
      return begin_trial(FlagTrial::Protocol::packets);
    if (binding_ != nullptr) leases().note_that_all_carry_flags();
  }
  trial_.reset();
  phase_ = Phase::done;
}

void Connector::begin_trial(FlagTrial::Protocol protocol) {
  protocol_ = protocol;
  launches_ = 0;
  ++all_.epoch;
  if (binding_ != nullptr)
    trial_.emplace(*binding_, team_.node().rank(), all_.members, protocol, all_.epoch);
  launch_trial();
}

void Connector::launch_trial() {
  ++launches_;
  if (trial_) trial_->launch();
  phase_ = Phase::trying;
}

void Connector::judge_trial() {
  const bool finished = !trial_ || trial_->has_finished();
  if (trial_ && (finished ? !trial_->is_right() : launches_ == FlagTrial::kMostLaunches)) {
    own_trouble_ = {
        Reason::flags_failed,
        text("a trial of ", protocol_ == FlagTrial::Protocol::flags ? "flags" : "packets",
             " between GPUs ", finished ? "gave wrong bytes" : "did not finish")};
  }
  post(Phase::tried, !finished);
}

bool Connector::advance() {
  if (phase_ == Phase::offering) return offer();
  if (phase_ == Phase::opening) return judge_opening();
  if (phase_ == Phase::trading) {
    if (!team_.node().calls().collect(offers_)) return false;
    open();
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
