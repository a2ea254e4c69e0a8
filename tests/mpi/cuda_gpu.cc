#include <cuda.h>

#include "tests/mpi/gpu.h"

#define CU(call, ...) require_success(DRIVER_FUNCTION(decltype(&(call)), call)(__VA_ARGS__), #call)

namespace test {
namespace {

CUdeviceptr number(const void* address) { return reinterpret_cast<CUdeviceptr>(address); }

CUstream typed(void* stream) { return static_cast<CUstream>(stream); }

class CudaGpu final : public Gpu {
 public:
  const char* library() const override { return "libcuda.so.1"; }

  int count() const override {
    int count = 0;
    CU(cuInit, 0);
    CU(cuDeviceGetCount, &count);
    return count;
  }

  void make_current(int ordinal) const override {
    CUcontext context = nullptr;
    CU(cuInit, 0);
    CU(cuDevicePrimaryCtxRetain, &context, device(ordinal));
    CU(cuCtxSetCurrent, context);
  }

  void reset(int ordinal) const override { CU(cuDevicePrimaryCtxReset, device(ordinal)); }

  bool is_undisturbed_by(const std::function<void()>& action) const override {
    CUcontext own = nullptr;
    CUcontext after = nullptr;
    CU(cuCtxPopCurrent, &own);
    action();
    CU(cuCtxGetCurrent, &after);
    CU(cuCtxPushCurrent, own);
    return after == nullptr;
  }

  void* allocate(Memory memory, size_t bytes) const override {
    void* pinned = nullptr;
    CUdeviceptr address = 0;
    if (memory == Memory::pinned) CU(cuMemHostAlloc, &pinned, bytes, 0);
    if (memory == Memory::device) CU(cuMemAlloc, &address, bytes);
    if (memory == Memory::managed) CU(cuMemAllocManaged, &address, bytes, CU_MEM_ATTACH_GLOBAL);
    if (memory == Memory::pool) CU(cuMemAllocAsync, &address, bytes, CU_STREAM_LEGACY);
    return memory == Memory::pinned ? pinned : reinterpret_cast<void*>(address);
  }

  void free(Memory memory, void* address) const override {
    memory == Memory::pinned ? CU(cuMemFreeHost, address) : CU(cuMemFree, number(address));
  }

  char* map_two_pieces(int ordinal, size_t bytes_each) const override {
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, ordinal};
    CUdeviceptr base = 0;
    CU(cuMemAddressReserve, &base, 2 * bytes_each, 0, 0, 0);
    for (const CUdeviceptr piece : {base, base + bytes_each}) {
      CUmemGenericAllocationHandle handle = 0;
      CU(cuMemCreate, &handle, bytes_each, &properties, 0);
      CU(cuMemMap, piece, bytes_each, 0, handle, 0);
    }
    const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CU(cuMemSetAccess, base, 2 * bytes_each, &access, 1);
    return reinterpret_cast<char*>(base);
  }

  void write(void* to, const void* from, size_t bytes) const override {
    CU(cuMemcpyHtoD, number(to), from, bytes);
  }
  void queue_copy(void* to, const void* from, size_t bytes) const override {
    CU(cuMemcpyAsync, number(to), number(from), bytes, CU_STREAM_LEGACY);
  }
  void read(void* to, const void* from, size_t bytes) const override {
    CU(cuMemcpyDtoH, to, number(from), bytes);
  }
  void finish_default_stream() const override { CU(cuStreamSynchronize, CU_STREAM_LEGACY); }
  void finish_all() const override { CU(cuCtxSynchronize); }

  void* create_stream() const override {
    CUstream stream = nullptr;
    CU(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    return stream;
  }
  void destroy_stream(void* stream) const override { CU(cuStreamDestroy, typed(stream)); }
  void copy_in(void* stream, void* to, const void* from, size_t bytes) const override {
    CU(cuMemcpyAsync, number(to), number(from), bytes, typed(stream));
  }
  void finish(void* stream) const override { CU(cuStreamSynchronize, typed(stream)); }
  void* capture(void* stream, const std::function<void()>& work) const override {
    CUgraph graph = nullptr;
    CUgraphExec made = nullptr;
    CU(cuStreamBeginCapture, typed(stream), CU_STREAM_CAPTURE_MODE_GLOBAL);
    work();
    CU(cuStreamEndCapture, typed(stream), &graph);
    CU(cuGraphInstantiateWithFlags, &made, graph, 0);
    return made;
  }
  void replay(void* graph, void* stream) const override {
    CU(cuGraphLaunch, static_cast<CUgraphExec>(graph), typed(stream));
  }

 private:
  static CUdevice device(int ordinal) {
    CUdevice found = 0;
    CU(cuDeviceGet, &found, ordinal);
    return found;
  }
};

}  // namespace

const Gpu& cuda_gpu() {
  static const auto* const instance = new CudaGpu;
  return *instance;
}

}  // namespace test
