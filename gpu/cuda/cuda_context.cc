#include "gpu/cuda/cuda_context.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/log.h"
#include "base/words.h"
#include "config.h"
#include "gpu/images.h"
#include "gpu/kernels/parameters.h"

#define CONVOY_CU(call, ...) \
  Status { #call, driver_.call(__VA_ARGS__) }

namespace convoy::gpu::cuda {
namespace {

// Makes a context current for a while. A failure here shows in the call that the scope is for.
class Scope {
 public:
  Scope(const Driver& driver, CUcontext context) : driver_(driver) {
    CUcontext current = nullptr;
    if (driver.cuCtxGetCurrent(&current) != CUDA_SUCCESS || current != context) {
      pushed_ = driver.cuCtxPushCurrent_v2(context) == CUDA_SUCCESS;
    }
  }
  ~Scope() {
    CUcontext popped = nullptr;
    if (pushed_) driver_.cuCtxPopCurrent_v2(&popped);
  }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

 private:
  const Driver& driver_;
  bool pushed_ = false;
};

// Else a graph capture on another thread would forbid allocations and queries on this one.
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const Driver& driver) : driver_(driver) {
    driver.cuThreadExchangeStreamCaptureMode(&mode_);
  }
  ~RelaxedCapture() { driver_.cuThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  const Driver& driver_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

// Converts a handle or address to whichever type the driver wants.
class In {
 public:
  explicit In(const void* value) : value_(const_cast<void*>(value)) {}
  template <class T>
  operator T*() const {  // NOLINT(google-explicit-constructor)
    return static_cast<T*>(value_);
  }

 private:
  void* value_;
};

// Where the driver puts one, which reaches `place` at the end of the expression.
template <class T>
class Out {
 public:
  explicit Out(void*& place) : place_(place) {}
  ~Out() { place_ = reinterpret_cast<void*>(value_); }
  Out(const Out&) = delete;
  Out& operator=(const Out&) = delete;
  operator T*() { return &value_; }  // NOLINT(google-explicit-constructor)

 private:
  void*& place_;
  T value_{};
};

Status readiness(const Status& status, bool& ready) {
  ready = status.code == CUDA_SUCCESS;
  return status.code == CUDA_ERROR_NOT_READY ? Status{} : status;
}

class CudaContext final : public Context {
 public:
  CudaContext(const Driver& driver, CUcontext context, int ordinal)
      : driver_(driver), context_(context), ordinal_(ordinal) {}

  std::string describe(const Status& status) const override { return driver_.describe(status); }
  bool is_sticky(const Status& status) const override { return cuda::is_sticky(status.code); }

  Status buffer_id(const void* address, uint64_t& id) const override {
    CUpointer_attribute attribute = CU_POINTER_ATTRIBUTE_BUFFER_ID;
    id = 0;
    void* answer = &id;
    return CONVOY_CU(cuPointerGetAttributes, 1, &attribute, &answer, device_pointer(address));
  }

  void as_current(FunctionRef<void()> action) const override {
    const Scope scope(driver_, context_);
    action();
  }
  void within(FunctionRef<void()> action) const override {
    const Scope scope(driver_, context_);
    const RelaxedCapture relaxed(driver_);
    action();
  }

  Status find_facts(Facts& facts) const override {
    CUdevice gpu = 0;
    CUuuid uuid{};
    Status status = CONVOY_CU(cuDeviceGet, &gpu, ordinal_);
    if (status.code == 0) status = {"cuDeviceGetUuid", driver_.get_uuid(&uuid, gpu)};
    if (status.code != 0) return status;
    constexpr int kMpsEnabled = 133;  // from CUDA 12.3
    // Without concurrent access, the host may not touch managed memory until the driver has seen
    // the kernel end.
    facts = {Vendor::cuda,
             driver_.name_of(gpu),
             {},
             driver_.bus_of(gpu),
             value_of(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS) != 0,
             value_of(kMpsEnabled) != 0,
             value_of(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)};
    constexpr int kDmaBufSupported = 124;  // from CUDA 11.7
    facts.has_gpudirect = value_of(kDmaBufSupported) != 0;
    for (const char* module : {"/sys/module/nvidia_peermem", "/sys/module/nv_peer_mem",
                               "/sys/kernel/mm/memory_peers/nv_mem"})
      facts.has_gpudirect |= access(module, F_OK) == 0;
    constexpr int kWritesOrdering = 118;  // from CUDA 11.3
    constexpr int kOrderedForOwner = 100;
    facts.sees_writes_of_cards = value_of(kWritesOrdering) >= kOrderedForOwner;
    std::memcpy(facts.uuid.data(), uuid.bytes, facts.uuid.size());
    return status;
  }

  Status allocate(void*& address, uint64_t bytes, Use use) const override {
    if (use != Use::managed) return CONVOY_CU(cuMemAlloc_v2, Out<CUdeviceptr>(address), bytes);
    return CONVOY_CU(cuMemAllocManaged, Out<CUdeviceptr>(address), bytes, CU_MEM_ATTACH_GLOBAL);
  }
  Status free(void* address) const override {
    return CONVOY_CU(cuMemFree_v2, device_pointer(address));
  }
  Status allocate_pinned(void*& address, uint64_t bytes) const override {
    return CONVOY_CU(cuMemHostAlloc, &address, bytes, 0);
  }
  Status free_pinned(void* address) const override { return CONVOY_CU(cuMemFreeHost, address); }
  Status pin(void* address, uint64_t bytes) const override {
    return CONVOY_CU(cuMemHostRegister_v2, address, bytes,
                     CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP);
  }
  Status address_for_kernels(void* pinned, void*& address) const override {
    return CONVOY_CU(cuMemHostGetDevicePointer_v2, Out<CUdeviceptr>(address), pinned, 0);
  }
  Status unpin(void* address) const override { return CONVOY_CU(cuMemHostUnregister, address); }
  Status range_of(const void* address, void*& base, uint64_t& bytes) const override {
    return CONVOY_CU(cuMemGetAddressRange_v2, Out<CUdeviceptr>(base), &bytes,
                     device_pointer(address));
  }
  // If the driver refuses, it is as under UCX.
  void make_copies_synchronous(const void* address) const override {
    const unsigned on = 1;
    if (driver_.cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
                                      device_pointer(address)) == CUDA_SUCCESS)
      return;
    // Virtual memory has only its context's flag, from CUDA 12.1 on. Setting one replaces all.
    constexpr unsigned kSyncMemops = 0x80;
    unsigned flags = 0;
    if (driver_.set_context_flags != nullptr && driver_.cuCtxGetFlags(&flags) == CUDA_SUCCESS &&
        (flags & kSyncMemops) == 0) {
      driver_.set_context_flags(flags | kSyncMemops);
    }
  }

  static_assert(sizeof(CUipcMemHandle) == sizeof(IpcHandle::bytes));
  Status share(void* base, IpcHandle& handle) const override {
    CUipcMemHandle made{};
    const Status status = CONVOY_CU(cuIpcGetMemHandle, &made, device_pointer(base));
    std::memcpy(handle.bytes.data(), &made, sizeof made);
    return status;
  }
  Status open(const IpcHandle& handle, void*& address) const override {
    CUipcMemHandle given;
    std::memcpy(&given, handle.bytes.data(), sizeof given);
    return CONVOY_CU(cuIpcOpenMemHandle_v2, Out<CUdeviceptr>(address), given,
                     CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
  }
  Status close(void* address) const override {
    return CONVOY_CU(cuIpcCloseMemHandle, device_pointer(address));
  }
  std::optional<Status> enable_peer_access(const Context& peer) const override {
    const Status status =
        CONVOY_CU(cuCtxEnablePeerAccess, static_cast<const CudaContext&>(peer).context_, 0);
    return status.code == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED ? Status{} : status;
  }

  Status create_stream(Handle& stream, bool urgent) const override {
    int least = 0;
    int greatest = 0;
    if (urgent) driver_.cuCtxGetStreamPriorityRange(&least, &greatest);
    return CONVOY_CU(cuStreamCreateWithPriority, Out<CUstream>(stream), CU_STREAM_NON_BLOCKING,
                     greatest);
  }
  Status destroy_stream(Handle stream) const override {
    return CONVOY_CU(cuStreamDestroy_v2, In(stream));
  }
  Handle default_stream() const override { return CU_STREAM_LEGACY; }
  Status query_stream(Handle stream, bool& idle) const override {
    return readiness(CONVOY_CU(cuStreamQuery, In(stream)), idle);
  }
  Status is_capturing(Handle stream, bool& capturing) const override {
    CUstreamCaptureStatus state = CU_STREAM_CAPTURE_STATUS_NONE;
    const Status status = CONVOY_CU(cuStreamIsCapturing, In(stream), &state);
    capturing = state != CU_STREAM_CAPTURE_STATUS_NONE;
    return status;
  }
  Status synchronize() const override { return {"cuCtxSynchronize", driver_.cuCtxSynchronize()}; }
  Status capture(Handle& graph, Handle stream, FunctionRef<void()> work) const override {
    if (driver_.instantiate == nullptr)
      return {"cuGraphInstantiateWithFlags", CUDA_ERROR_NOT_FOUND};
    Status status =
        CONVOY_CU(cuStreamBeginCapture_v2, In(stream), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    if (status.code != 0) return status;
    work();
    CUgraph captured = nullptr;
    status = CONVOY_CU(cuStreamEndCapture, In(stream), &captured);
    if (status.code != 0) return status;
    status = {"cuGraphInstantiateWithFlags",
              driver_.instantiate(Out<CUgraphExec>(graph), captured, 0)};
    driver_.cuGraphDestroy(captured);
    return status;
  }
  Status replay(Handle graph, Handle stream) const override {
    return CONVOY_CU(cuGraphLaunch, In(graph), In(stream));
  }
  Status destroy_graph(Handle graph) const override {
    return CONVOY_CU(cuGraphExecDestroy, In(graph));
  }

  Status create_event(Handle& event) const override {
    return CONVOY_CU(cuEventCreate, Out<CUevent>(event), CU_EVENT_DISABLE_TIMING);
  }
  Status destroy_event(Handle event) const override {
    return CONVOY_CU(cuEventDestroy_v2, In(event));
  }
  Status record(Handle event, Handle stream) const override {
    return CONVOY_CU(cuEventRecord, In(event), In(stream));
  }
  Status query(Handle event, bool& happened) const override {
    return readiness(CONVOY_CU(cuEventQuery, In(event)), happened);
  }
  Status wait(Handle stream, Handle event) const override {
    return CONVOY_CU(cuStreamWaitEvent, In(stream), In(event), 0);
  }
  Status copy(void* to, const void* from, uint64_t bytes, Handle stream) const override {
    return CONVOY_CU(cuMemcpyAsync, device_pointer(to), device_pointer(from), bytes, In(stream));
  }

  std::vector<Image> images(std::string& /*lack*/) const override {
    return kernel_images(Vendor::cuda);
  }
  Status load_module(Handle& module, const Image& image) const override {
    announce_compilation(image);
    return CONVOY_CU(cuModuleLoadData, Out<CUmodule>(module), image.data());
  }
  Status unload_module(Handle module) const override {
    return CONVOY_CU(cuModuleUnload, In(module));
  }
  Status find_function(Handle& function, Handle module, const char* name) const override {
    return CONVOY_CU(cuModuleGetFunction, Out<CUfunction>(function), In(module), name);
  }
  Status launch(const Launch& launch, Handle stream) const override {
    void* parameter = launch.parameter;
    return CONVOY_CU(cuLaunchKernel, In(launch.function), launch.blocks, 1, 1, kThreadsPerBlock, 1,
                     1, 0, In(stream), &parameter, nullptr);
  }

 private:
  // 0 if the driver does not know it.
  int value_of(int attribute) const {
    CUdevice gpu = 0;
    int value = 0;
    if (driver_.cuDeviceGet(&gpu, ordinal_) == CUDA_SUCCESS)
      driver_.cuDeviceGetAttribute(&value, static_cast<CUdevice_attribute>(attribute), gpu);
    return value;
  }

  // The first image has machine code, and PTX for GPUs from the first architecture on. Any other is
  // PTX alone.
  void announce_compilation(const Image& image) const {
    const int own = 10 * value_of(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                    value_of(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    if (image.data() == kernel_images(Vendor::cuda)[0].data()) {
      const std::vector<std::string> built = split(CONVOY_CUDA_ARCHS, " ");
      const auto suits = [own](const std::string& architecture) {
        const int number = std::stoi(architecture);
        return number / 10 == own / 10 && number <= own;
      };
      if (own < std::stoi(built[0]) || std::any_of(built.begin(), built.end(), suits)) return;
    }
    say_once(text("the driver must compile Convoy's kernels for sm_", own,
                  ", which takes some seconds unless it has them in its cache. To avoid that, build"
                  " Convoy with CUDA_ARCHS=",
                  own, " and a CUDA toolkit no newer than the driver."));
  }

  const Driver& driver_;
  CUcontext context_;
  int ordinal_;
};

}  // namespace

std::unique_ptr<Context> make_context(const Driver& driver, CUcontext context, int ordinal) {
  return std::make_unique<CudaContext>(driver, context, ordinal);
}

}  // namespace convoy::gpu::cuda
