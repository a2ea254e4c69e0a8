#include "engine/agree/linker.h"

#include "base/log.h"

namespace convoy::engine {

void Linker::start(GpuBinding* binding, uint64_t generation) {
  binding_ = binding;
  generation_ = generation;
  // A peer that has reset its GPU may have new scratch where its mailbox was.
  if (binding != nullptr) binding->mailbox_links().close();
  team_.node().post(binding != nullptr ? binding->links().offer(binding->scratch())
                                       : transport::ScratchExport{});
  phase_ = Phase::trading;
}

void Linker::post(Phase next, transport::LinkFailure failure) {
  Tally own = Tally::of_trouble(Detour::because(failure).reason, team_.rank());
  own.needs_linking = has_scratch() && binding_->links().needs_trial();
  votes_.post(own);
  own_failure_ = std::move(failure);
  phase_ = next;
}

void Linker::go_on(const Tally& all) {
  failure_ = all.trouble;
  if (all.troubled_rank == team_.rank() && !own_failure_.cause.empty()) {
    say_once(Detour::because(own_failure_).notice);
  }
  const bool writes = phase_ == Phase::opened && all.needs_linking;
  if (failure_ != Reason::none || !(writes || phase_ == Phase::written)) {
    if (failure_ == Reason::none && has_scratch()) binding_->links().note_proven();
    phase_ = Phase::done;
  } else if (has_scratch()) {
    gpu::GpuQueue& queue = binding_->queue();
    writes ? binding_->links().write_patterns(queue) : binding_->links().read_patterns(queue);
    ticket_ = queue.mark();
    phase_ = writes ? Phase::writing : Phase::reading;
  } else {
    post(writes ? Phase::written : Phase::judged);
  }
}

bool Linker::advance() {
  if (phase_ == Phase::trading) {
    if (!team_.node().collect(offers_)) return false;
    post(Phase::opened,
         binding_ != nullptr ? binding_->links().open(offers_) : transport::LinkFailure{});
  } else if (phase_ == Phase::writing || phase_ == Phase::reading) {
    if (!binding_->queue().reached(ticket_)) return false;
    phase_ == Phase::writing ? post(Phase::written)
                             : post(Phase::judged, binding_->links().judge());
  } else {
    const std::optional<Tally> all = votes_.collect();
    if (!all) return false;
    go_on(*all);
  }
  return true;
}

}  // namespace convoy::engine
