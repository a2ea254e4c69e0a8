// Times the engine's own work on the host for an allreduce on 8 GPUs. One thread takes the ranks in
// turn, over a driver that does nothing, so there is neither a driver's time nor any waiting in it.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <utility>

#include "tests/rig/idle_context.h"
#include "tests/rig/rig.h"

namespace convoy {
namespace {

constexpr int kRanks = 8;

// Its kernels finish at once, but for the trial of flags, whose sum the last rank works out for
// all.
class InstantKernels : public rig::IdleContext {
 public:
  explicit InstantKernels(std::vector<gpu::RunParameters>& trial) : trial_(trial) {}

  gpu::Status launch(const gpu::Launch& launch, gpu::Handle /*stream*/) const override {
    if (launch.parameter_bytes != sizeof(gpu::RunParameters)) return {};
    const auto& run = *static_cast<const gpu::RunParameters*>(launch.parameter);
    if (run.input == nowhere()) return finish(run);
    trial_.push_back(run);
    if (trial_.size() < kRanks) return {};
    const auto& device_plan = *reinterpret_cast<const gpu::DevicePlan*>(run.device_plan);
    for (uint64_t i = 0; i < device_plan.stride * device_plan.rounds / sizeof(uint32_t); ++i) {
      uint32_t sum = 0;
      for (const auto& each : trial_) sum += reinterpret_cast<uint32_t*>(each.input)[i];
      for (const auto& each : trial_) reinterpret_cast<uint32_t*>(each.output)[i] = sum;
    }
    for (const auto& each : std::exchange(trial_, {})) finish(each);
    return {};
  }

 private:
  static gpu::Status finish(const gpu::RunParameters& run) {
    std::fill_n(run.parking.reports, gpu::kMaxBlocks, gpu::Parking::kFinished);
    return {};
  }

  std::vector<gpu::RunParameters>& trial_;
};

struct Rank {
  explicit Rank(rig::Rank& own) : engine(*own.team) {
    task.problem.ranks = kRanks;
    task.problem.rank = own.rank;
    task.kernel = gpu::Kernel::sum_f32;
    task.input = task.output = {{rig::IdleContext::nowhere()}};
    task.place.device = &own.device;
  }

  engine::Engine engine;
  engine::Task task;
};

double microseconds_per_rank(std::deque<Rank>& ranks) {
  constexpr int kCalls = 200;
  const auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < kCalls; ++call) {
    for (Rank& rank : ranks) rank.engine.start(rank.task);
    for (bool busy = true; std::exchange(busy, false);) {
      for (Rank& rank : ranks) {
        while (!rank.engine.done() && rank.engine.advance()) {
        }
        busy |= !rank.engine.done();
      }
    }
  }
  const std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
  return taken.count() / (kCalls * kRanks);
}

void measure() {
  std::vector<gpu::RunParameters> trial;
  rig::Rig job({kRanks}, [&](int) { return std::make_unique<InstantKernels>(trial); });
  std::deque<Rank> ranks;
  for (rig::Rank& rank : job.ranks) ranks.emplace_back(rank);
  std::printf("%10s %12s  %s\n", "bytes", "us per rank", "route");
  for (const uint64_t bytes : {64 * kKiB, kMiB, 16 * kMiB}) {
    for (const auto& options : {engine::default_options(), rig::host_driven()}) {
      for (Rank& rank : ranks) {
        rank.task.options = options;
        rank.task.bytes = bytes;
        rank.task.problem.input = rank.task.problem.output = {bytes};
      }
      std::vector<double> times(51);
      for (double& time : times) time = microseconds_per_rank(ranks);
      std::sort(times.begin(), times.end());
      std::printf("%10lu %12.2f  %s\n", bytes, times[times.size() / 2],
                  describe(ranks[0].engine.outcome()).c_str());
    }
  }
}

}  // namespace
}  // namespace convoy

int main() try { convoy::measure(); } catch (const std::exception& error) {
  std::fprintf(stderr, "host-work: %s\n", error.what());
  return 1;
}
