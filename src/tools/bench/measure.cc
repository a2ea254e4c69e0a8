#include "tools/bench/measure.h"

#include <chrono>

#include "convoy.h"

namespace convoy::bench {
namespace {

// One buffer: in host memory, with a twin on the device if there is one.
class Floats {
 public:
  Floats(size_t count, gpu::Device* device)
      : bytes_(count * sizeof(float)), host_(round_up(bytes_ + 1, 64 * kKiB)) {
    if (device == nullptr) return;
    gpu::RegionAttempt memory = device->allocate(host_.bytes());
    if (!memory.value) fail("cannot allocate device memory: ", memory.refusal);
    twin_ = std::move(memory.value);
    pinned_ = device->pin(host_.address(), host_.bytes()).value;
    queue_ = device->lease_queue();
  }

  float* on_host() const { return reinterpret_cast<float*>(host_.address()); }
  float* for_convoy() const {
    return twin_ ? reinterpret_cast<float*>(twin_->address()) : on_host();
  }
  void upload() { copy(for_convoy(), on_host()); }
  void download() { copy(on_host(), for_convoy()); }

 private:
  void copy(float* to, const float* from) {
    if (!twin_ || bytes_ == 0) return;
    queue_->copy(to, from, bytes_);
    queue_->drain();
  }

  uint64_t bytes_;
  Mapping host_;
  std::unique_ptr<gpu::Region> twin_;
  std::unique_ptr<gpu::Region> pinned_;
  Pool<gpu::GpuQueue>::Lease queue_;
};

double median_of_slowest(std::vector<double> seconds) {
  MPI_Allreduce(MPI_IN_PLACE, seconds.data(), static_cast<int>(seconds.size()), MPI_DOUBLE, MPI_MAX,
                MPI_COMM_WORLD);
  std::sort(seconds.begin(), seconds.end());
  return seconds[seconds.size() / 2];
}

}  // namespace

Measurement measure(const Workload& workload, gpu::Device* device, int rounds) {
  constexpr int kWarmUps = 2;
  // A clock cannot time one tiny call.
  const int calls = workload.bytes() > kKiB ? 1 : device == nullptr ? 200 : 20;
  Floats input(workload.input_floats(), device);
  Floats output(workload.output_floats(), device);
  Measurement result;
  std::array<std::vector<double>, 2> seconds;
  int wrong = 0;

  for (int turn = 0; turn < 2 * (kWarmUps + rounds); ++turn) {
    const Through way = turn % 2 == 0 ? Through::mpi : Through::convoy;
    workload.fill(input.on_host(), turn);
    input.upload();
    MPI_Barrier(MPI_COMM_WORLD);
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < calls; ++call) {
      if (way == Through::convoy) {
        workload.call(way, input.for_convoy(), output.for_convoy());
      } else {
        input.download();
        workload.call(way, input.on_host(), output.on_host());
        output.upload();
      }
    }
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    if (turn >= 2 * kWarmUps) seconds[static_cast<size_t>(way)].push_back(taken.count() / calls);
    if (way == Through::convoy) result.route = convoy_last_route();
    // A rank that checks at once would compete with one that is still being timed.
    MPI_Barrier(MPI_COMM_WORLD);
    output.download();
    wrong += workload.is_right(output.on_host(), turn) ? 0 : 1;
  }

  result.convoy = median_of_slowest(seconds[static_cast<size_t>(Through::convoy)]);
  result.mpi = median_of_slowest(seconds[static_cast<size_t>(Through::mpi)]);
  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  result.right = wrong == 0;
  return result;
}

}  // namespace convoy::bench
