// Times the engine's own work on the host for an allreduce on 8 GPUs. One thread takes the ranks in
// turn, over a driver that does nothing, so there is neither a driver's time nor any waiting in it.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <deque>

#include "engine/engine.h"
#include "engine/plan/pipeline.h"

namespace convoy {
namespace {

using gpu::Handle;
using gpu::Status;

class IdleContext : public gpu::Context {
 public:
  std::string describe(const Status&) const override { return {}; }
  bool is_sticky(const Status&) const override { return false; }
  Status buffer_id(const void*, uint64_t& id) const override { return give(id, 1); }
  void within(FunctionRef<void()> action) const override { action(); }
  Status find_facts(Facts& facts) const override { return give(facts.processors, 132); }
  Status allocate(void*& at, uint64_t, gpu::Use) const override { return give(at, nowhere()); }
  Status free(void*) const override { return {}; }
  Status allocate_pinned(void*& at, uint64_t) const override { return give(at, nowhere()); }
  Status free_pinned(void*) const override { return {}; }
  Status pin(void*, uint64_t) const override { return {}; }
  Status address_for_kernels(void* pinned, void*& at) const override { return give(at, pinned); }
  Status unpin(void*) const override { return {}; }
  Status range_of(const void*, void*&, uint64_t&) const override { return {}; }
  Status share(void*, gpu::IpcHandle&) const override { return {}; }
  Status open(const gpu::IpcHandle&, void*& at) const override { return give(at, nowhere()); }
  Status close(void*) const override { return {}; }
  Status create_stream(Handle& stream, bool) const override { return give(stream, nowhere()); }
  Status destroy_stream(Handle) const override { return {}; }
  Handle default_stream() const override { return nullptr; }
  Status create_event(Handle& event) const override { return give(event, nowhere()); }
  Status destroy_event(Handle) const override { return {}; }
  Status record(Handle, Handle) const override { return {}; }
  Status query(Handle, bool& happened) const override { return give(happened, true); }
  Status wait(Handle, Handle) const override { return {}; }
  Status copy(void*, const void*, uint64_t, Handle) const override { return {}; }
  std::vector<const void*> images(std::string&) const override { return {nowhere()}; }
  Status load_module(Handle& module, const void*) const override { return give(module, nowhere()); }
  Status unload_module(Handle) const override { return {}; }
  Status find_function(Handle& function, Handle, const char*) const override {
    return give(function, nowhere());
  }
  Status launch(const gpu::Launch&, Handle) const override { return {}; }

  static char* nowhere() {
    alignas(256) static char never_touched;
    return &never_touched;
  }

 private:
  template <class Result, class Value>
  static Status give(Result& result, Value value) {
    result = value;
    return {};
  }
};

constexpr int kRanks = 8;
uint64_t segment_bytes() {
  return transport::Node::segment_bytes(
      kRanks, engine::most_shared_scratch(coll::Cluster::in_blocks({kRanks})));
}

struct Rank {
  Rank(int rank, const std::shared_ptr<const coll::Cluster>& cluster,
       const transport::SharedSegment& segment)
      : resources(rank, settings().scratch),
        engine(resources,
               {cluster, rank,
                transport::SharedSegment::attach(segment.address(), segment_bytes()).value,
                *resources.shared_scratch.grant(engine::kMinScratch), nullptr}) {
    task.problem.ranks = kRanks;
    task.problem.rank = rank;
    task.kernel = gpu::Kernel::sum_f32;
    task.input = task.output = {{IdleContext::nowhere()}};
    task.place.device = &device;
    task.options = engine::default_options();
  }

  gpu::Device device{std::make_unique<IdleContext>()};
  engine::Resources resources;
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
  const auto cluster = std::make_shared<const coll::Cluster>(coll::Cluster::in_blocks({kRanks}));
  const auto [segment, refusal] = transport::SharedSegment::create(segment_bytes());
  if (!segment) fail("no shared memory: ", refusal);
  std::deque<Rank> ranks;
  for (int rank = 0; rank < kRanks; ++rank) ranks.emplace_back(rank, cluster, *segment);
  std::printf("%10s %12s  %s\n", "bytes", "us per rank", "route");
  for (const uint64_t bytes : {64 * kKiB, kMiB, 16 * kMiB}) {
    for (Rank& rank : ranks) {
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

}  // namespace
}  // namespace convoy

int main() try { convoy::measure(); } catch (const std::exception& error) {
  std::fprintf(stderr, "host-work: %s\n", error.what());
  return 1;
}
