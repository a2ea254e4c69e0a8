#include "gpu/hip/hip_context.h"

#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/words.h"
#include "config.h"
#include "gpu/images.h"
#include "gpu/kernels/parameters.h"

namespace convoy::gpu::hip {
namespace {

// Makes a GPU current for a while. A failure here shows in the call that the scope is for.
class Scope {
 public:
  Scope(const Runtime& hip, int ordinal) : hip_(hip), ordinal_(ordinal), before_(ordinal) {
    CONVOY_HIP(hip, hipGetDevice, &before_);
    if (before_ != ordinal) CONVOY_HIP(hip, hipSetDevice, ordinal);
  }
  ~Scope() {
    if (before_ != ordinal_) CONVOY_HIP(hip_, hipSetDevice, before_);
  }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

 private:
  const Runtime& hip_;
  int ordinal_;
  int before_;
};

// Else a graph capture on another thread would forbid allocations and queries on this one.
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const Runtime& hip) : hip_(hip) { exchange(); }
  ~RelaxedCapture() { exchange(); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  void exchange() { CONVOY_HIP(hip_, hipThreadExchangeStreamCaptureMode, &mode_); }

  const Runtime& hip_;
  int mode_ = kRelaxedCapture;
};

Status readiness(const Status& status, bool& ready) {
  ready = status.code == 0;
  return status.code == kNotReady ? Status{} : status;
}

class HipContext final : public Context {
 public:
  HipContext(const Runtime& runtime, int ordinal) : hip_(runtime), ordinal_(ordinal) {}

  std::string describe(const Status& status) const override { return hip_.describe(status); }
  bool is_sticky(const Status& status) const override { return hip::is_sticky(status.code); }

  Status buffer_id(const void* address, uint64_t& id) const override {
    id = 0;  // only its lower half is written
    return CONVOY_HIP(hip_, hipPointerGetAttribute, &id, kBufferId, const_cast<void*>(address));
  }

  void as_current(FunctionRef<void()> action) const override {
    const Scope scope(hip_, ordinal_);
    action();
  }
  void within(FunctionRef<void()> action) const override {
    const Scope scope(hip_, ordinal_);
    const RelaxedCapture relaxed(hip_);
    action();
  }

  Status find_facts(Facts& facts) const override {
    // The program's memory is coarse-grained, and so is current only after an event.
    facts = {Vendor::rocm, hip_.name_of(ordinal_), {}, hip_.bus_of(ordinal_), false, false, 0};
    facts.sees_writes_of_peers = false;
    CONVOY_HIP(hip_, hipDeviceGetAttribute, &facts.multiprocessors, kMultiprocessors, ordinal_);
    int kilohertz = 0;
    if (hip_.is_at_least(5, 4))
      CONVOY_HIP(hip_, hipDeviceGetAttribute, &kilohertz, kWallClockKilohertz, ordinal_);
    // A runtime that cannot say has no GPU after gfx90a, for which RCCL takes 25 MHz too.
    facts.ticks_per_microsecond = kilohertz >= 1000 ? kilohertz / 1000 : 25;
    if (!hip_.is_at_least(5, 3))
      facts.capture_obstacle = "graphs of Convoy's kernels need ROCm 5.3 or later";
    // Its place depends on the kernel.
    for (const char* client :
         {"/sys/kernel/mm/memory_peers/amdkfd", "/sys/kernel/memory_peers/amdkfd"})
      facts.has_gpudirect |= access(client, F_OK) == 0;
    return CONVOY_HIP(hip_, hipDeviceGetUuid, &facts.uuid, ordinal_);
  }

  Status allocate(void*& address, uint64_t bytes, Use use) const override {
    // As RCCL's buffers are, so that no cache keeps what a peer has since overwritten.
    const unsigned for_peers = hip_.major >= 6 ? kUncached : kFineGrained;
    Status status = use == Use::managed
                        ? CONVOY_HIP(hip_, hipMallocManaged, &address, bytes, kAttachGlobal)
                        : CONVOY_HIP(hip_, hipExtMallocWithFlags, &address, bytes,
                                     use == Use::shared ? for_peers : 0);
    if (status.code == 0 && address == nullptr) status.code = kOutOfMemory;
    return status;
  }
  Status free(void* address) const override { return CONVOY_HIP(hip_, hipFree, address); }
  Status allocate_pinned(void*& address, uint64_t bytes) const override {
    return CONVOY_HIP(hip_, hipHostMalloc, &address, bytes, 0);
  }
  Status free_pinned(void* address) const override {
    return CONVOY_HIP(hip_, hipHostFree, address);
  }
  Status pin(void* address, uint64_t bytes) const override {
    return CONVOY_HIP(hip_, hipHostRegister, address, bytes, kPortableAndMapped);
  }
  Status address_for_kernels(void* pinned, void*& address) const override {
    return CONVOY_HIP(hip_, hipHostGetDevicePointer, &address, pinned, 0);
  }
  Status unpin(void* address) const override {
    return CONVOY_HIP(hip_, hipHostUnregister, address);
  }
  Status range_of(const void* address, void*& base, uint64_t& bytes) const override {
    Status status =
        CONVOY_HIP(hip_, hipMemGetAddressRange, &base, &bytes, const_cast<void*>(address));
    if (bytes == kUnknownRange) status.code = kInvalidValue;
    return status;
  }
  Status share(void* base, IpcHandle& handle) const override {
    return CONVOY_HIP(hip_, hipIpcGetMemHandle, &handle.bytes, base);
  }
  Status open(const IpcHandle& handle, void*& address) const override {
    const unsigned lazy_peer_access = hip_.major >= 6 ? 1 : 0;
    return CONVOY_HIP(hip_, hipIpcOpenMemHandle, &address, handle.bytes, lazy_peer_access);
  }
  Status close(void* address) const override {
    return CONVOY_HIP(hip_, hipIpcCloseMemHandle, address);
  }
  std::optional<Status> enable_peer_access(const Context& peer) const override {
    const Status status = CONVOY_HIP(hip_, hipDeviceEnablePeerAccess,
                                     static_cast<const HipContext&>(peer).ordinal_, 0U);
    return status.code == kPeerAccessAlreadyEnabled ? Status{} : status;
  }

  Status create_stream(Handle& stream, bool urgent) const override {
    int least = 0;
    int greatest = 0;
    if (urgent) CONVOY_HIP(hip_, hipDeviceGetStreamPriorityRange, &least, &greatest);
    return CONVOY_HIP(hip_, hipStreamCreateWithPriority, &stream, kNonBlocking, greatest);
  }
  Status destroy_stream(Handle stream) const override {
    return CONVOY_HIP(hip_, hipStreamDestroy, stream);
  }
  // hipStreamLegacy came only with ROCm 6.2.
  Handle default_stream() const override { return nullptr; }
  Status query_stream(Handle stream, bool& idle) const override {
    return readiness(CONVOY_HIP(hip_, hipStreamQuery, stream), idle);
  }
  Status is_capturing(Handle stream, bool& capturing) const override {
    int state = 0;
    const Status status = CONVOY_HIP(hip_, hipStreamIsCapturing, stream, &state);
    capturing = state != 0;
    return status;
  }
  Status synchronize() const override {
    return hip_.call("hipDeviceSynchronize", hip_.hipDeviceSynchronize);
  }
  Status capture(Handle& graph, Handle stream, FunctionRef<void()> work) const override {
    Status status = CONVOY_HIP(hip_, hipStreamBeginCapture, stream, kThreadLocalCapture);
    if (status.code != 0) return status;
    work();
    Handle captured = nullptr;
    status = CONVOY_HIP(hip_, hipStreamEndCapture, stream, &captured);
    if (status.code != 0) return status;
    status = CONVOY_HIP(hip_, hipGraphInstantiate, &graph, captured, nullptr, nullptr, 0);
    CONVOY_HIP(hip_, hipGraphDestroy, captured);
    return status;
  }
  Status replay(Handle graph, Handle stream) const override {
    return CONVOY_HIP(hip_, hipGraphLaunch, graph, stream);
  }
  Status destroy_graph(Handle graph) const override {
    return CONVOY_HIP(hip_, hipGraphExecDestroy, graph);
  }

  Status create_event(Handle& event) const override {
    return CONVOY_HIP(hip_, hipEventCreateWithFlags, &event, kUntimedAndReleasedToSystem);
  }
  Status destroy_event(Handle event) const override {
    return CONVOY_HIP(hip_, hipEventDestroy, event);
  }
  Status record(Handle event, Handle stream) const override {
    return CONVOY_HIP(hip_, hipEventRecord, event, stream);
  }
  Status query(Handle event, bool& happened) const override {
    return readiness(CONVOY_HIP(hip_, hipEventQuery, event), happened);
  }
  Status wait(Handle stream, Handle event) const override {
    return CONVOY_HIP(hip_, hipStreamWaitEvent, stream, event, 0);
  }
  Status copy(void* to, const void* from, uint64_t bytes, Handle stream) const override {
    return CONVOY_HIP(hip_, hipMemcpyAsync, to, from, bytes, kCopyByAddress, stream);
  }

  // Early runtimes abort when a bundle has nothing for the GPU, so none is offered one.
  std::vector<Image> images(std::string& lack) const override {
    const std::string target = hip_.target_of(ordinal_);
    const std::vector<std::string> built = split(CONVOY_HIP_ARCHS, " ");
    if (std::count(built.begin(), built.end(), target) > 0) return kernel_images(Vendor::rocm);
    lack = text("there is no code object for ", target, ", only for " CONVOY_HIP_ARCHS);
    return {};
  }
  Status load_module(Handle& module, const Image& image) const override {
    const void* bundle = image.data();
    return CONVOY_HIP(hip_, hipModuleLoadData, &module, bundle);
  }
  Status unload_module(Handle module) const override {
    return CONVOY_HIP(hip_, hipModuleUnload, module);
  }
  Status find_function(Handle& function, Handle module, const char* name) const override {
    return CONVOY_HIP(hip_, hipModuleGetFunction, &function, module, name);
  }
  // ROCm 5 takes parameters only as one buffer.
  Status launch(const Launch& launch, Handle stream) const override {
    size_t bytes = launch.parameter_bytes;
    const auto key = [](uintptr_t number) { return reinterpret_cast<void*>(number); };
    std::array<void*, 5> extra = {key(1), launch.parameter, key(2), &bytes, key(3)};
    return CONVOY_HIP(hip_, hipModuleLaunchKernel, launch.function, launch.blocks, 1, 1,
                      kThreadsPerBlock, 1, 1, 0, stream, nullptr, extra.data());
  }

 private:
  const Runtime& hip_;
  int ordinal_;
};

}  // namespace

std::unique_ptr<Context> make_context(const Runtime& runtime, int ordinal) {
  return std::make_unique<HipContext>(runtime, ordinal);
}

}  // namespace convoy::gpu::hip
