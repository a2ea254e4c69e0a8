// What the examples share. A real program's kernels would work on the GPU; here the CPU does, and
// copies stand in for them.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#ifdef WITH_CUDA
#include <cuda.h>
#endif

namespace example {

[[noreturn]] inline void stop(const std::string& why) {
  std::fprintf(stderr, "%s\n", why.c_str());
  MPI_Abort(MPI_COMM_WORLD, 1);
  std::abort();
}

#ifdef WITH_CUDA
inline void check(CUresult result) {
  const char* name = "a CUDA call failed";
  if (result == CUDA_SUCCESS) return;
  cuGetErrorName(result, &name);
  stop(name);
}
#endif

// Starts MPI, and this rank's GPU if the one argument says so.
struct Job {
  Job(int argc, char** argv) : memory(argc == 2 ? argv[1] : "") {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (memory == "host") return;
    if (memory != "gpu") stop(std::string("usage: ") + argv[0] + " gpu | host");
#ifdef WITH_CUDA
    int gpus = 0;
    CUdevice gpu = 0;
    CUcontext context = nullptr;
    check(cuInit(0));
    check(cuDeviceGetCount(&gpus));
    check(cuDeviceGet(&gpu, rank % gpus));
    check(cuDevicePrimaryCtxRetain(&context, gpu));
    check(cuCtxSetCurrent(context));
#else
    stop("built without CUDA");
#endif
  }

  std::string memory;
  int rank = 0;
  int ranks = 0;
};

// Floats in the job's memory, until the program ends.
class Array {
 public:
  Array(const Job& job, size_t count)
      : on_host_(job.memory == "host" ? count : 0), data_(on_host_.data()) {
#ifdef WITH_CUDA
    if (on_host_.empty())
      check(cuMemAlloc(reinterpret_cast<CUdeviceptr*>(&data_), count * sizeof(float)));
#endif
  }

  float* at(size_t first) const { return data_ + first; }
  void write(size_t first, const float* from, size_t count) {
    if (!on_host_.empty()) std::copy_n(from, count, at(first));
#ifdef WITH_CUDA
    if (on_host_.empty())
      check(cuMemcpyHtoD(reinterpret_cast<CUdeviceptr>(at(first)), from, count * sizeof(float)));
#endif
  }
  void read(size_t first, float* to, size_t count) const {
    if (!on_host_.empty()) std::copy_n(at(first), count, to);
#ifdef WITH_CUDA
    if (on_host_.empty())
      check(cuMemcpyDtoH(to, reinterpret_cast<CUdeviceptr>(at(first)), count * sizeof(float)));
#endif
  }

 private:
  std::vector<float> on_host_;
  float* data_;
};

}  // namespace example
