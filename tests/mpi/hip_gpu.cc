#include <hip/hip_runtime_api.h>

#include "tests/mpi/gpu.h"

#define HIP_FUNCTION(call) DRIVER_FUNCTION(decltype(&(call)), call)
#define HIP(call, ...) require_success(HIP_FUNCTION(call)(__VA_ARGS__), #call)

namespace test {
namespace {

hipStream_t as_hip(void* stream) { return static_cast<hipStream_t>(stream); }

class HipGpu final : public Gpu {
 public:
  const char* library() const override { return "libamdhip64.so"; }

  int count() const override {
    int count = 0;
    HIP(hipGetDeviceCount, &count);
    return count;
  }

  void make_current(int ordinal) const override { HIP(hipSetDevice, ordinal); }
  void reset(int /*ordinal*/) const override { HIP(hipDeviceReset); }

  bool is_undisturbed_by(const std::function<void()>& action) const override {
    int own = 0;
    int after = 0;
    int version = 0;
    HIP(hipRuntimeGetVersion, &version);
    HIP(hipGetDevice, &own);
    const int other = (own + 1) % count();
    HIP(hipSetDevice, other);
    // From ROCm 7 on, an error of the program's outlasts other calls.
    const hipError_t left = version >= 70000000 ? HIP_FUNCTION(hipSetDevice)(-1) : hipSuccess;
    action();
    const hipError_t found = HIP_FUNCTION(hipGetLastError)();
    HIP(hipGetDevice, &after);
    HIP(hipSetDevice, own);
    return after == other && found == left;
  }

  void* allocate(Memory memory, size_t bytes) const override {
    using Plain = hipError_t (*)(void**, size_t);
    using WithFlags = hipError_t (*)(void**, size_t, unsigned);
    using InStream = hipError_t (*)(void**, size_t, hipStream_t);
    void* address = nullptr;
    require_success(
        memory == Memory::device   ? DRIVER_FUNCTION(Plain, hipMalloc)(&address, bytes)
        : memory == Memory::pinned ? DRIVER_FUNCTION(WithFlags, hipHostMalloc)(&address, bytes, 0)
        : memory == Memory::pool
            ? DRIVER_FUNCTION(InStream, hipMallocAsync)(&address, bytes, nullptr)
            : DRIVER_FUNCTION(WithFlags, hipMallocManaged)(&address, bytes, hipMemAttachGlobal),
        "allocation");
    return address;
  }

  void free(Memory memory, void* address) const override {
    memory == Memory::pinned ? HIP(hipHostFree, address) : HIP(hipFree, address);
  }

  char* map_two_pieces(int ordinal, size_t bytes_each) const override {
    hipMemAllocationProp properties{};
    properties.type = hipMemAllocationTypePinned;
    properties.location = {hipMemLocationTypeDevice, ordinal};
    void* base = nullptr;
    HIP(hipMemAddressReserve, &base, 2 * bytes_each, 0, nullptr, 0);
    for (const size_t offset : {size_t{0}, bytes_each}) {
      hipMemGenericAllocationHandle_t handle{};
      HIP(hipMemCreate, &handle, bytes_each, &properties, 0);
      HIP(hipMemMap, static_cast<char*>(base) + offset, bytes_each, 0, handle, 0);
    }
    const hipMemAccessDesc access{properties.location, hipMemAccessFlagsProtReadWrite};
    HIP(hipMemSetAccess, base, 2 * bytes_each, &access, 1);
    return static_cast<char*>(base);
  }

  void write(void* to, const void* from, size_t bytes) const override {
    HIP(hipMemcpy, to, from, bytes, hipMemcpyHostToDevice);
  }
  void queue_copy(void* to, const void* from, size_t bytes) const override {
    HIP(hipMemcpyAsync, to, from, bytes, hipMemcpyDefault, nullptr);
  }
  void read(void* to, const void* from, size_t bytes) const override {
    HIP(hipMemcpy, to, from, bytes, hipMemcpyDeviceToHost);
  }
  void finish_default_stream() const override { HIP(hipStreamSynchronize, nullptr); }
  void finish_all() const override { HIP(hipDeviceSynchronize); }

  void* create_stream() const override {
    hipStream_t stream = nullptr;
    HIP(hipStreamCreateWithPriority, &stream, hipStreamNonBlocking, 0);
    return stream;
  }
  void destroy_stream(void* stream) const override { HIP(hipStreamDestroy, as_hip(stream)); }
  void copy_in(void* stream, void* to, const void* from, size_t bytes) const override {
    HIP(hipMemcpyAsync, to, from, bytes, hipMemcpyDefault, as_hip(stream));
  }
  void finish(void* stream) const override { HIP(hipStreamSynchronize, as_hip(stream)); }
  void* capture(void* stream, const std::function<void()>& work) const override {
    hipGraph_t graph = nullptr;
    hipGraphExec_t made = nullptr;
    HIP(hipStreamBeginCapture, as_hip(stream), hipStreamCaptureModeGlobal);
    work();
    HIP(hipStreamEndCapture, as_hip(stream), &graph);
    HIP(hipGraphInstantiate, &made, graph, nullptr, nullptr, 0);
    return made;
  }
  void replay(void* graph, void* stream) const override {
    HIP(hipGraphLaunch, static_cast<hipGraphExec_t>(graph), as_hip(stream));
  }
};

}  // namespace

const Gpu& hip_gpu() {
  static const auto* const instance = new HipGpu;
  return *instance;
}

}  // namespace test
