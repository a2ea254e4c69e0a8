#include <cmath>
#include <cstdio>

#include "base/words.h"
#include "gpu/backend.h"
#include "tools/arguments.h"
#include "tools/bench/measure.h"
#include "tools/bench/options.h"
#include "tools/bench/overhead.h"

namespace convoy::bench {
namespace {

// Null for host memory. Throws if device memory was asked for, and some rank has none.
gpu::Device* choose_device(const std::string& memory) {
  if (memory == "host") return nullptr;
  MPI_Comm node = MPI_COMM_NULL;
  int local_rank = 0;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  MPI_Comm_rank(node, &local_rank);
  MPI_Comm_free(&node);
  const auto [device, refusal] = gpu::start_gpu(local_rank);
  int everywhere = device != nullptr ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, &everywhere, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  if (everywhere == 0 && memory == "device") {
    fail("--memory device: ", refusal.empty() ? "another rank has no GPU" : refusal);
  }
  return everywhere != 0 ? device : nullptr;
}

void print_heading(const Options& options, gpu::Device* device) {
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> version{};
  int length = 0;
  MPI_Get_library_version(version.data(), &length);
  const std::string mpi = version.data();
  std::printf("%d ranks over %s; medians of %d turns\n", ranks,
              mpi.substr(0, mpi.find_first_of(",\n")).c_str(), options.rounds);
  if (device == nullptr) {
    std::printf("host memory, which takes the engine only with CONVOY_HOST=1\n");
  } else {
    std::printf("device memory (%s); MPI's time includes copies to the host and back\n",
                device->name().c_str());
  }
  std::printf("%-21s %10s %12s %12s %8s  %s\n", "collective", "size", "MPI us", "Convoy us",
              "speedup", "route");
}

// Returns whether every result was right.
bool run_all(const Options& options, gpu::Device* device, bool prints) {
  if (prints) print_heading(options, device);
  bool right = true;
  for (const coll::Collective collective : options.collectives) {
    double log_sum = 0;
    for (const uint64_t bytes : options.sizes) {
      const Workload workload(collective, bytes);
      const Measurement m = measure(workload, device, options.rounds);
      right &= m.right;
      log_sum += std::log(m.mpi / m.convoy);
      if (!prints) continue;
      std::printf("%-21s %10s %12.3f %12.3f %8.2f  %s%s\n", traits(collective).name,
                  format_bytes(workload.bytes()).c_str(), m.mpi * 1e6, m.convoy * 1e6,
                  m.mpi / m.convoy, m.route.c_str(), m.right ? "" : "  WRONG RESULT");
      std::fflush(stdout);
    }
    if (prints && options.sizes.size() > 1) {
      std::printf("%-21s %36s %8.2f\n", traits(collective).name, "geometric mean",
                  std::exp(log_sum / static_cast<double>(options.sizes.size())));
    }
  }
  return right;
}

int run(const std::vector<std::string>& words) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  Options options;
  gpu::Device* device = nullptr;
  // All ranks meet these errors together.
  try {
    options = parse_options(words);
    if (!options.help) device = choose_device(options.memory);
  } catch (const Error& error) {
    if (rank == 0) std::fprintf(stderr, "convoy-bench: %s\n", error.what());
    return tools::kBadUsage;
  }
  if (options.help && rank == 0) std::fputs(kUsage, stdout);
  if (options.overhead && !options.help && rank == 0) print_overhead(options.rounds);
  return options.help || options.overhead || run_all(options, device, rank == 0) ? EXIT_SUCCESS
                                                                                 : EXIT_FAILURE;
}

}  // namespace
}  // namespace convoy::bench

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  try {
    const int status = convoy::bench::run({argv + 1, argv + argc});
    MPI_Finalize();
    return status;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "convoy-bench: %s\n", error.what());
    return MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  }
}
