// What the examples share. A real program's kernels would work on the GPU; here the CPU does, and
// copies stand in for them.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#if defined(WITH_CUDA)
#include <cuda.h>
#elif defined(WITH_LEVEL_ZERO)
#include <level_zero/ze_api.h>
#endif

namespace example {

[[noreturn]] inline void stop(const std::string& why) {
  std::fprintf(stderr, "%s\n", why.c_str());
  MPI_Abort(MPI_COMM_WORLD, 1);
  std::abort();
}

#if defined(WITH_CUDA)

inline void check(CUresult result) {
  const char* name = "a CUDA call failed";
  if (result == CUDA_SUCCESS) return;
  cuGetErrorName(result, &name);
  stop(name);
}

struct Gpu {
  void start(int rank) const {
    int gpus = 0;
    CUdevice gpu = 0;
    CUcontext context = nullptr;
    check(cuInit(0));
    check(cuDeviceGetCount(&gpus));
    check(cuDeviceGet(&gpu, rank % gpus));
    check(cuDevicePrimaryCtxRetain(&context, gpu));
    check(cuCtxSetCurrent(context));
  }
  void* allocate(size_t bytes) const {
    CUdeviceptr address = 0;
    check(cuMemAlloc(&address, bytes));
    return reinterpret_cast<void*>(address);
  }
  void write(void* to, const void* from, size_t bytes) const {
    check(cuMemcpyHtoD(reinterpret_cast<CUdeviceptr>(to), from, bytes));
  }
  void read(void* to, const void* from, size_t bytes) const {
    check(cuMemcpyDtoH(to, reinterpret_cast<CUdeviceptr>(from), bytes));
  }
};

#elif defined(WITH_LEVEL_ZERO)

inline void check(ze_result_t result) {
  if (result != ZE_RESULT_SUCCESS) stop("a Level Zero call failed with " + std::to_string(result));
}

// Its list is synchronous, since MPI cannot wait for a program's work here.
struct Gpu {
  void start(int rank) {
    uint32_t count = 1;
    ze_driver_handle_t driver = nullptr;
    check(zeInit(ZE_INIT_FLAG_GPU_ONLY));
    check(zeDriverGet(&count, &driver));
    std::vector<ze_device_handle_t> all(count = 64);
    check(zeDeviceGet(driver, &count, all.data()));
    device = all[rank % count];
    const ze_context_desc_t plain{ZE_STRUCTURE_TYPE_CONTEXT_DESC, nullptr, 0};
    check(zeContextCreate(driver, &plain, &context));
    ze_command_queue_desc_t queue{};
    queue.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC;
    queue.mode = ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
    check(zeCommandListCreateImmediate(context, device, &queue, &list));
  }
  void* allocate(size_t bytes) const {
    const ze_device_mem_alloc_desc_t plain{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, nullptr, 0, 0};
    void* address = nullptr;
    check(zeMemAllocDevice(context, &plain, bytes, 0, device, &address));
    return address;
  }
  void write(void* to, const void* from, size_t bytes) const {
    check(zeCommandListAppendMemoryCopy(list, to, from, bytes, nullptr, 0, nullptr));
  }
  void read(void* to, const void* from, size_t bytes) const { write(to, from, bytes); }

  ze_device_handle_t device = nullptr;
  ze_context_handle_t context = nullptr;
  ze_command_list_handle_t list = nullptr;
};

#else

struct Gpu {
  void start(int /*rank*/) const { stop("built without a GPU's toolkit"); }
  void* allocate(size_t /*bytes*/) const { return nullptr; }
  void write(void* /*to*/, const void* /*from*/, size_t /*bytes*/) const {}
  void read(void* /*to*/, const void* /*from*/, size_t /*bytes*/) const {}
};

#endif

// Starts MPI, and this rank's GPU if the first argument says so.
struct Job {
  Job(int argc, char** argv) : memory(argc > 1 ? argv[1] : "") {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    if (memory == "host") return;
    if (memory != "gpu") stop(std::string("usage: ") + argv[0] + " gpu | host");
    gpu.start(rank);
  }

  std::string memory;
  Gpu gpu;
  int rank = 0;
  int ranks = 0;
};

// Floats in the job's memory, until the program ends.
class Array {
 public:
  Array(const Job& job, size_t count)
      : gpu_(job.gpu), on_host_(job.memory == "host" ? count : 0), data_(on_host_.data()) {
    if (on_host_.empty()) data_ = static_cast<float*>(gpu_.allocate(count * sizeof(float)));
  }

  float* at(size_t first) const { return data_ + first; }
  void write(size_t first, const float* from, size_t count) {
    if (on_host_.empty()) return gpu_.write(at(first), from, count * sizeof(float));
    std::copy_n(from, count, at(first));
  }
  void read(size_t first, float* to, size_t count) const {
    if (on_host_.empty()) return gpu_.read(to, at(first), count * sizeof(float));
    std::copy_n(at(first), count, to);
  }

 private:
  Gpu gpu_;
  std::vector<float> on_host_;
  float* data_;
};

}  // namespace example
