#include "tools/bench/measure/measure.h"

#include <algorithm>

namespace convoy::bench {

Spread spread_of(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  const auto at = [&](double share) {
    const double place = share * static_cast<double>(values.size() - 1);
    const auto below = static_cast<size_t>(place);
    const double next = values[std::min(below + 1, values.size() - 1)];
    return values[below] + (next - values[below]) * (place - static_cast<double>(below));
  };
  return {values.front(), at(0.25), at(0.5), at(0.75), values.back()};
}

namespace {

double bus_factor(coll::Collective collective, int ranks) {
  using C = coll::Collective;
  const double others = (ranks - 1.0) / ranks;
  switch (family(collective)) {
    case C::allreduce:
      return 2 * others;
    case C::bcast:
    case C::reduce:
    case C::scan:
    case C::exscan:
      return 1;
    default:
      return others;
  }
}

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// A fixed amount of work that touches no memory. Watching the clock instead would hide the time
// that a progress thread takes from this core.
void compute(uint64_t steps) {
  uint64_t state = 1;
  for (uint64_t step = 0; step < steps; ++step) {
    state = state * state + 1;
    asm volatile("" : "+r"(state));
  }
}

uint64_t steps_for(double seconds) {
  static const double per_step = [] {
    constexpr uint64_t kSteps = 100000;
    std::vector<double> tries(9);
    for (double& taken : tries) {
      const Clock::time_point start = Clock::now();
      compute(kSteps);
      taken = seconds_since(start) / kSteps;
    }
    return spread_of(tries).least;
  }();
  return static_cast<uint64_t>(seconds / per_step);
}

// What a rank does between the start of a call and its end.
struct Meanwhile {
  std::function<void()> start = [] {};
  std::function<void()> finish = [] {};
};

// One contender's calls in one case.
class Runner {
 public:
  Runner(const Team& team, const Case& what, const Payload& payload, Buffers& buffers,
         Entrant entrant)
      : team_(team),
        what_(what),
        payload_(payload),
        buffers_(buffers),
        name_(std::move(entrant.name)),
        call_(std::move(entrant.call)) {}

  // The median of several calls, each on fresh input, and each counting as its slowest rank.
  double time_calls(int calls, const Meanwhile& meanwhile = {}) {
    return time_slowest(calls, [&] {
      payload_.fill(buffers_.input.on_host(), ++buffers_.calls);
      buffers_.input.upload(payload_.input_bytes());
      const uint64_t launches = count_launches();
      const Clock::time_point start = team_.start_together();
      call_.start();
      meanwhile.start();
      call_.finish();
      meanwhile.finish();
      const double taken = seconds_since(start) / call_.repeats;
      route_ = call_.route();
      if (is_counted())
        launches_.push_back(static_cast<double>(count_launches() - launches) / call_.repeats);
      // A rank that checks at once would compete with one that is still being timed.
      team_.barrier();
      buffers_.output.download(payload_.output_bytes());
      wrong_ |= !payload_.is_right(buffers_.output.on_host(), buffers_.calls);
      return taken;
    });
  }

  void take_turn(int calls, bool overlaps, Interior* interior) {
    const double alone = time_calls(calls);
    if (interior != nullptr) {
      turns_.push_back(
          time_overlap(calls, alone, {[=] { interior->start(); }, [=] { interior->finish(); }}));
      return;
    }
    turns_.push_back(alone);
    if (overlaps) time_overlap(calls, alone, {[steps = steps_for(alone)] { compute(steps); }});
  }

  Result result(const Runner& first) const {
    std::vector<double> ratios = turns_;
    for (size_t turn = 0; turn < ratios.size(); ++turn) ratios[turn] /= first.turns_[turn];
    const Case& what = what_;
    const Spread seconds = spread_of(turns_);
    const double bandwidth = static_cast<double>(what.bytes) / seconds.median;
    return {what,
            name_,
            seconds,
            spread_of(ratios),
            bandwidth,
            bandwidth * (what.pattern.empty() ? bus_factor(what.collective, team_.ranks()) : 1),
            overlaps_.empty() ? std::nullopt : std::optional(spread_of(overlaps_).median),
            route_,
            !team_.anyone(wrong_),
            launches_of_busiest()};
  }

 private:
  bool is_counted() const { return what_.box > 0 && call_.launches_and_copies != nullptr; }
  uint64_t count_launches() const { return is_counted() ? call_.launches_and_copies() : 0; }
  std::optional<double> launches_of_busiest() const {
    if (!is_counted()) return std::nullopt;
    // The first step has set things up.
    std::vector<double> warm(launches_.begin() + 1, launches_.end());
    team_.keep_largest(warm);
    return spread_of(warm).median;
  }

  double time_slowest(int times, FunctionRef<double()> timed) const {
    std::vector<double> seconds(times);
    // A clock that ticks slowly must not cause a division by zero.
    for (double& taken : seconds) taken = std::max(timed(), 1e-9);
    team_.keep_largest(seconds);
    return spread_of(seconds).median;
  }

  // Notes how much of the shorter of the two was hidden. Returns the time of both together.
  double time_overlap(int calls, double alone, const Meanwhile& meanwhile) {
    const double both = time_calls(calls, meanwhile);
    const double work = time_slowest(calls, [&] {
      const Clock::time_point start = team_.start_together();
      meanwhile.start();
      meanwhile.finish();
      return seconds_since(start);
    });
    const double shorter = what_.interior ? std::min(alone, work) : alone;
    overlaps_.push_back(std::clamp((alone + work - both) / shorter, 0.0, 1.0));
    return both;
  }

  const Team& team_;
  const Case& what_;
  const Payload& payload_;
  Buffers& buffers_;
  std::string name_;
  Call call_;
  std::vector<double> turns_;
  std::vector<double> overlaps_;
  std::vector<double> launches_;
  std::string route_;
  bool wrong_ = false;
};

// Short calls are repeated within a turn. Their median is then that of a contender whose code and
// scratch are in the caches, whoever ran before it.
int calls_per_turn(std::vector<Runner>& runners) {
  constexpr double kSecondsPerTurn = 2e-3;
  constexpr double kMaxCalls = 25;
  double all = 0;
  for (Runner& runner : runners) all += runner.time_calls(1);
  return static_cast<int>(
      std::clamp(kSecondsPerTurn * static_cast<double>(runners.size()) / all, 1.0, kMaxCalls));
}

}  // namespace

std::vector<Result> measure(const Team& team, const Case& asked, const Contenders& contenders,
                            Buffers& buffers, Effort effort) {
  const Workload workload(asked, team.rank(), team.ranks());
  std::vector<Entrant> entrants;
  for (const auto& contender : contenders) {
    Call call = contender->prepare(workload, buffers);
    if (call.start) entrants.push_back({contender->name(), std::move(call)});
  }
  return measure(team, workload.what(), workload, entrants, buffers, effort);
}

std::vector<Result> measure(const Team& team, const Case& what, const Payload& payload,
                            const std::vector<Entrant>& entrants, Buffers& buffers, Effort effort,
                            Interior* interior) {
  std::vector<Runner> runners;
  runners.reserve(entrants.size());
  for (const Entrant& entrant : entrants)
    runners.emplace_back(team, what, payload, buffers, entrant);
  if (runners.empty()) return {};

  for (Runner& runner : runners) runner.time_calls(1);  // pays for planning and page faults
  const int calls = effort.only_checks ? 1 : calls_per_turn(runners);
  const bool overlaps = !effort.only_checks && has_request(what.form) && what.pattern.empty();
  for (int round = 0; round < effort.rounds; ++round) {
    for (size_t i = 0; i < runners.size(); ++i) {
      runners[(round + i) % runners.size()].take_turn(calls, overlaps, interior);
    }
  }

  std::vector<Result> results;
  results.reserve(runners.size());
  for (const Runner& runner : runners) results.push_back(runner.result(runners.front()));
  return results;
}

bool all_right(const std::vector<Result>& results) {
  return std::all_of(results.begin(), results.end(), [](const Result& r) { return r.right; });
}

}  // namespace convoy::bench
