// Conjugate gradients on GPUs, twice: with blocking MPI calls, and then as a CUDA graph that holds
// the kernels and the same MPI calls. Both must give the same bits. Two info keys are all that it
// knows of Convoy.
//
//   cg gpu
#include "cg.h"

#include <array>
#include <cmath>

#include "example.h"

asm(".section .rodata\n.balign 16\nkernel_image: .incbin "
    "\"examples/cg_kernels.fatbin\"\n.previous");
extern "C" const char kernel_image[];

namespace {

using example::check;

constexpr int kIterationsInGraph = 10;
constexpr int kReplays = 4;

CUdeviceptr number(const double* address) { return reinterpret_cast<CUdeviceptr>(address); }

double* on_gpu(const std::vector<double>& values) {
  CUdeviceptr address = 0;
  check(cuMemAlloc(&address, values.size() * sizeof(double)));
  check(cuMemcpyHtoD(address, values.data(), values.size() * sizeof(double)));
  return reinterpret_cast<double*>(address);
}

class Run {
 public:
  // From x = 0.
  Run(const example::Job& job, CUmodule module, CUstream stream, bool enqueues)
      : module_(module), stream_(stream) {
    const int first = job.rank * kRowsOfRank;
    std::vector<double> b(size_t{1} * job.ranks * kRowsOfRank);
    double rr = 0;
    for (size_t i = 0; i < b.size(); ++i) {
      b[i] = std::sin(static_cast<double>(i * i));
      rr += b[i] * b[i];
    }
    const std::vector<double> zeros(kRowsOfRank);
    solver_ = {on_gpu(zeros),
               on_gpu({b.begin() + first, b.begin() + first + kRowsOfRank}),
               on_gpu(b),
               on_gpu(zeros),
               on_gpu(zeros),
               on_gpu({0}),
               on_gpu({rr}),
               first,
               static_cast<int>(b.size())};
    check(cuCtxSynchronize());

    std::array<char, 32> handle{};
    std::snprintf(handle.data(), handle.size(), "%p", static_cast<void*>(stream));
    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    MPI_Info_set(info, "convoy_stream", handle.data());
    MPI_Info_set(info, "convoy_enqueue", enqueues ? "true" : "false");
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm_);
    MPI_Info_free(&info);
    MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN);
  }
  ~Run() { MPI_Comm_free(&comm_); }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  // Returns whether every MPI call has succeeded.
  bool iterate(int iterations) {
    int errors = 0;
    for (int i = 0; i < iterations && errors == 0; ++i) {
      launch("apply");
      errors |= add_terms();
      launch("descend");
      errors |= add_terms();
      launch("turn");
      check(cuMemcpyAsync(number(solver_.rr), number(solver_.sum), sizeof(double), stream_));
      errors |=
          MPI_Allgather(MPI_IN_PLACE, 0, MPI_DOUBLE, solver_.p, kRowsOfRank, MPI_DOUBLE, comm_);
    }
    return errors == 0;
  }

  // This rank's part of x, and then r . r.
  std::vector<double> result() const {
    std::vector<double> values(kRowsOfRank + 1);
    check(cuStreamSynchronize(stream_));
    check(cuMemcpyDtoH(values.data(), number(solver_.x), kRowsOfRank * sizeof(double)));
    check(cuMemcpyDtoH(&values.back(), number(solver_.rr), sizeof(double)));
    return values;
  }

 private:
  void launch(const char* name) {
    CUfunction kernel = nullptr;
    void* parameter = &solver_;
    check(cuModuleGetFunction(&kernel, module_, name));
    check(cuLaunchKernel(kernel, 1, 1, 1, kRowsOfRank, 1, 1, 0, stream_, &parameter, nullptr));
  }
  int add_terms() {
    launch("add_terms");
    return MPI_Allreduce(MPI_IN_PLACE, solver_.sum, 1, MPI_DOUBLE, MPI_SUM, comm_);
  }

  CUmodule module_;
  CUstream stream_;
  Solver solver_{};
  MPI_Comm comm_ = MPI_COMM_NULL;
};

std::vector<double> solve(Run&& run) {
  if (!run.iterate(kReplays * kIterationsInGraph)) example::stop("an MPI call has failed");
  return run.result();
}

// Where calls cannot be captured, as when ranks share a GPU, they can still be made.
std::vector<double> solve_by_graph(Run&& run, CUstream stream, bool& is_captured) {
  CUgraph graph = nullptr;
  CUgraphExec replay = nullptr;
  check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  is_captured = run.iterate(kIterationsInGraph);
  check(cuStreamEndCapture(stream, &graph));
  if (!is_captured) return solve(std::move(run));
  check(cuGraphInstantiateWithFlags(&replay, graph, 0));
  for (int i = 0; i < kReplays; ++i) check(cuGraphLaunch(replay, stream));
  return run.result();
}

}  // namespace

int main(int argc, char** argv) {
  const example::Job job(argc, argv);
  if (job.memory != "gpu") example::stop("usage: cg gpu");
  CUmodule module = nullptr;
  CUstream stream = nullptr;
  check(cuModuleLoadData(&module, kernel_image));
  check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));

  bool is_captured = false;
  const std::vector<double> blocking = solve(Run(job, module, stream, false));
  const std::vector<double> replayed =
      solve_by_graph(Run(job, module, stream, true), stream, is_captured);

  const double residual = std::sqrt(replayed.back());
  int wrong = replayed == blocking && residual < 1e-9 ? 0 : 1;
  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (job.rank == 0) {
    std::printf(
        "cg: %d iterations %s on %d ranks, to a residual of %.1e; %d ranks differ from the "
        "blocking run\n",
        kReplays * kIterationsInGraph, is_captured ? "replayed from a graph" : "without a graph",
        job.ranks, residual, wrong);
    std::fflush(stdout);
  }
  MPI_Finalize();
  return wrong == 0 ? 0 : 1;
}
