#include "engine/agree/copy_tuner.h"

#include <utility>

namespace convoy::engine {

CopyTuner::History& CopyTuner::history_of(const Call& call) {
  return histories_[{family(call.collective), __builtin_clzll(call.bytes | 1U)}];
}

CopyWay CopyTuner::fastest(const Call& call) {
  const auto& ways = history_of(call).ways;
  const auto* best =
      std::min_element(ways.begin(), ways.end() - (call.may_be_direct ? 0 : 1),
                       [](const Trials& a, const Trials& b) { return a.cost() < b.cost(); });
  return static_cast<CopyWay>(best - ways.begin());
}

CopyWay CopyTuner::next(const Call& call) {
  const History& history = history_of(call);
  const auto allowed = [&](CopyWay way) { return way != CopyWay::direct || call.may_be_direct; };
  if (history.repeats && allowed(history.previous)) return history.previous;
  // The likeliest first. A reduction through scratch adds while it copies.
  const CopyWay first = traits(call.collective).reduces ? CopyWay::cached : CopyWay::direct;
  for (const CopyWay way : {first, CopyWay::cached, CopyWay::direct, CopyWay::streamed}) {
    if (allowed(way) && history.ways[static_cast<size_t>(way)].due <= history.calls) return way;
  }
  return fastest(call);
}

void CopyTuner::record(const Call& call, CopyWay way, uint32_t nanoseconds) {
  constexpr uint32_t kLongCall = 1000000;
  History& history = history_of(call);
  Trials& trials = history.ways[static_cast<size_t>(way)];
  const float cost =
      static_cast<float>(std::max(nanoseconds, 1U)) / static_cast<float>(call.bytes | 1U);
  const bool is_first = history.calls++ == 0;
  const bool has_changed = std::exchange(history.previous, way) != way;
  trials.before = has_changed ? cost : trials.latest;
  trials.latest = cost;
  const float loss = trials.cost() / history.ways[static_cast<size_t>(fastest(call))].cost() - 1;
  // The first call may fault its pages in, and a new way takes some calls to warm the caches.
  history.repeats = is_first || (has_changed ? nanoseconds < kLongCall || loss < 0.15F
                                             : history.repeats && cost < 0.95F * trials.before);
  if (history.repeats) return;
  // Trying it then costs about 1% of the time. One that has only just lost may have met noise.
  trials.interval =
      loss == 0 ? 4 : std::min(2 * trials.interval, std::clamp(200 * loss, 32.0F, 512.0F));
  trials.due = history.calls + static_cast<uint64_t>(trials.interval);
}

}  // namespace convoy::engine
