#include "engine/run/proxy.h"

namespace convoy::engine {

void Proxy::start(const gpu::DevicePlan& device_plan, const coll::Schedule& schedule,
                  const NetBuffer& net, gpu::ProxyWords& words, uint32_t epoch) {
  plan_ = &device_plan;
  steps_ = schedule.steps.size();
  words_ = &words;
  epoch_ = epoch;
  end_ = (plan_->rounds + plan_->lag_of(gpu::DevicePlan::kWholeRound))
         << gpu::DevicePlan::kStepBits;
  followed_ = allowed_ = {};
  blocks_past_ = completed_ = 0;
  transfers_.start(schedule, static_cast<int>(plan_->lanes),
                   plan_->lane_bytes / std::max<uint64_t>(schedule.lane_bytes, 1), net);
  __atomic_store_n(&words.allowed, word_for(0), __ATOMIC_RELEASE);
}

const gpu::DevicePlan::Step& Proxy::step_at(const Cursor& cursor) const {
  return reinterpret_cast<const gpu::DevicePlan::Step*>(
      plan_ + 1)[cursor.place % (1U << gpu::DevicePlan::kStepBits)];
}

uint32_t Proxy::round_at(const Cursor& cursor) const {
  return (cursor.place >> gpu::DevicePlan::kStepBits) - step_at(cursor).lag;
}

void Proxy::move_on(Cursor& cursor) const {
  const uint32_t next = gpu::DevicePlan::place_after(cursor.place, plan_->steps);
  const bool ends_turn = next % (1U << gpu::DevicePlan::kStepBits) == 0;
  cursor = {next, ends_turn ? 0 : cursor.step + (step_at(cursor).signal != 0 ? 1 : 0)};
}

// Returns whether the kernel is past the step.
bool Proxy::follow() {
  const uint32_t round = round_at(followed_);
  if (round >= plan_->rounds || !step_at(followed_).tells_proxy) return true;
  for (; blocks_past_ < plan_->blocks; ++blocks_past_) {
    const uint64_t word = __atomic_load_n(words_->reached + blocks_past_, __ATOMIC_ACQUIRE);
    if (word >> 32U != epoch_ || word <= word_for(followed_.place)) return false;
  }
  blocks_past_ = 0;
  transfers_.send(round, followed_.step);
  if (followed_.step + 1 < steps_) return true;
  // Else a word that no later call uses could seem new when the epoch has wrapped.
  if (++completed_ == plan_->rounds) std::fill_n(words_->reached, plan_->blocks, 0);
  return true;
}

bool Proxy::may_allow() {
  const uint32_t round = round_at(allowed_);
  if (round >= plan_->rounds || step_at(allowed_).awaits_proxy == gpu::DevicePlan::ProxyWait::never)
    return true;
  // A queued call has a further step, in which it waits for its last sends.
  if (allowed_.step == steps_)
    return round + 1 < plan_->rounds || transfers_.sent() == plan_->rounds;
  return round < transfers_.begun() && transfers_.has_received(round, allowed_.step);
}

bool Proxy::advance() {
  const uint32_t followed = followed_.place;
  const uint32_t allowed = allowed_.place;
  while (followed_.place < end_ && follow()) move_on(followed_);
  const bool has_turned = transfers_.turn_over_lanes(completed_);
  while (allowed_.place < end_ && may_allow()) move_on(allowed_);
  if (allowed_.place != allowed)
    __atomic_store_n(&words_->allowed, word_for(allowed_.place), __ATOMIC_RELEASE);
  return has_turned || followed_.place != followed || allowed_.place != allowed;
}

}  // namespace convoy::engine
