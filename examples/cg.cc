// Conjugate gradients on GPUs, twice: with MPI calls that the host waits for, and then as a CUDA
// graph that holds a whole iteration: its kernels, its halo exchange and its two sums. Both must
// give the same bits. Two info keys are all that it knows of Convoy.
//
//   cg gpu
#include "cg.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "example.h"

asm(".section .rodata\n.balign 16\nkernel_image: .incbin "
    "\"examples/cg_kernels.fatbin\"\n.previous");
extern "C" const char kernel_image[];

namespace {

using example::check;

constexpr int kIterations = 50;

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
      : module_(module),
        stream_(stream),
        above_(job.rank > 0 ? job.rank - 1 : MPI_PROC_NULL),
        below_(job.rank + 1 < job.ranks ? job.rank + 1 : MPI_PROC_NULL) {
    std::vector<double> b(size_t{1} * job.ranks * kCells);
    double rr = 0;
    for (size_t i = 0; i < b.size(); ++i) {
      b[i] = std::sin(static_cast<double>(i * i));
      rr += b[i] * b[i];
    }
    const auto own = b.begin() + ptrdiff_t{job.rank} * kCells;
    std::vector<double> with_halo(kCells + 2 * kColumns);
    std::copy_n(own, kCells, with_halo.begin() + kColumns);
    const std::vector<double> zeros(kCells);
    solver_ = {on_gpu(zeros),
               on_gpu({own, own + kCells}),
               on_gpu(with_halo) + kColumns,
               on_gpu(zeros),
               on_gpu(zeros),
               on_gpu({0}),
               on_gpu({rr})};
    check(cuCtxSynchronize());

    std::array<char, 32> handle{};
    std::snprintf(handle.data(), handle.size(), "%p", static_cast<void*>(stream));
    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    MPI_Info_set(info, "convoy_stream", handle.data());
    MPI_Info_set(info, "convoy_enqueue", enqueues ? "all" : "false");
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm_);
    MPI_Info_free(&info);
    MPI_Comm_set_errhandler(comm_, MPI_ERRORS_RETURN);
  }
  ~Run() { MPI_Comm_free(&comm_); }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  // Returns whether every MPI call has succeeded.
  bool iterate() {
    if (exchange_halo() != MPI_SUCCESS) return false;
    launch("apply");
    if (add_terms() != MPI_SUCCESS) return false;
    launch("descend");
    if (add_terms() != MPI_SUCCESS) return false;
    launch("turn");
    check(cuMemcpyAsync(number(solver_.rr), number(solver_.sum), sizeof(double), stream_));
    return true;
  }

  // This rank's part of x, and then r . r.
  std::vector<double> result() const {
    std::vector<double> values(kCells + 1);
    check(cuStreamSynchronize(stream_));
    check(cuMemcpyDtoH(values.data(), number(solver_.x), kCells * sizeof(double)));
    check(cuMemcpyDtoH(&values.back(), number(solver_.rr), sizeof(double)));
    return values;
  }

 private:
  void launch(const char* name) {
    CUfunction kernel = nullptr;
    void* parameter = &solver_;
    check(cuModuleGetFunction(&kernel, module_, name));
    check(cuLaunchKernel(kernel, 1, 1, 1, kCells, 1, 1, 0, stream_, &parameter, nullptr));
  }
  int exchange_halo() {
    double* p = solver_.p;
    std::array<MPI_Request, 4> requests{};
    requests.fill(MPI_REQUEST_NULL);
    int errors = MPI_Irecv(p - kColumns, kColumns, MPI_DOUBLE, above_, 0, comm_, requests.data());
    errors |= MPI_Irecv(p + kCells, kColumns, MPI_DOUBLE, below_, 0, comm_, &requests[1]);
    errors |= MPI_Isend(p, kColumns, MPI_DOUBLE, above_, 0, comm_, &requests[2]);
    errors |=
        MPI_Isend(p + kCells - kColumns, kColumns, MPI_DOUBLE, below_, 0, comm_, &requests[3]);
    return errors | MPI_Waitall(requests.size(), requests.data(), MPI_STATUSES_IGNORE);
  }
  int add_terms() {
    launch("add_terms");
    return MPI_Allreduce(MPI_IN_PLACE, solver_.sum, 1, MPI_DOUBLE, MPI_SUM, comm_);
  }

  CUmodule module_;
  CUstream stream_;
  int above_;
  int below_;
  Solver solver_{};
  MPI_Comm comm_ = MPI_COMM_NULL;
};

std::vector<double> solve(Run&& run) {
  for (int i = 0; i < kIterations; ++i) {
    if (!run.iterate()) example::stop("an MPI call has failed");
  }
  return run.result();
}

// Where calls cannot be captured, as when ranks share a GPU, they can still be made.
std::vector<double> solve_by_graph(Run&& run, CUstream stream, bool& is_captured) {
  CUgraph graph = nullptr;
  CUgraphExec replay = nullptr;
  check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  is_captured = run.iterate();
  check(cuStreamEndCapture(stream, &graph));
  if (!is_captured) return solve(std::move(run));
  check(cuGraphInstantiateWithFlags(&replay, graph, 0));
  for (int i = 0; i < kIterations; ++i) check(cuGraphLaunch(replay, stream));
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
        kIterations, is_captured ? "replayed from a graph" : "without a graph", job.ranks, residual,
        wrong);
    std::fflush(stdout);
  }
  MPI_Finalize();
  return wrong == 0 ? 0 : 1;
}
