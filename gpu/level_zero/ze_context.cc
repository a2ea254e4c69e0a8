#include "gpu/level_zero/ze_context.h"

#include <fcntl.h>

#include <cstring>

#include "gpu/images.h"
#include "gpu/kernels/parameters.h"
#include "gpu/level_zero/stream.h"

namespace convoy::gpu::ze {
namespace {

// Its last record, or null. The driver's events cannot be recorded again while they are pending.
using Event = std::shared_ptr<Signal>;

// A kernel that may reach shared memory makes the driver move all of the program's to the GPU. That
// right cannot be taken back, so a function is a kernel without it, and one with it.
using Function = std::array<Handle, 2>;

struct Module {
  Handle handle;
  std::deque<Function> functions;
};

Stream& as_stream(Handle stream) { return *static_cast<Stream*>(stream); }
Event& as_event(Handle event) { return *static_cast<Event*>(event); }

class ZeContext final : public Context {
 public:
  ZeContext(Driver& driver, Handle device)
      : driver_(driver),
        api_(driver.api()),
        context_(driver.context()),
        gpu_(driver.describe(device)) {
    ModuleProperties properties{};
    api_.zeDeviceGetModuleProperties(device, &properties);
    has_fp64_ = (properties.flags & ModuleProperties::kFp64) != 0;
    const auto groups =
        list_of<QueueGroupProperties>(api_.zeDeviceGetCommandQueueGroupProperties, device);
    while (compute_group_ < groups.size() &&
           (groups[compute_group_].flags & QueueGroupProperties::kCompute) == 0)
      ++compute_group_;
  }

  std::string describe(const Status& status) const override { return ze::describe(status); }
  bool is_sticky(const Status& status) const override { return status.code == kDeviceLost; }
  // Small allocations may share an id. No program can reset this context.
  Status buffer_id(const void*, uint64_t& id) const override {
    id = 0;
    return {};
  }
  void as_current(FunctionRef<void()> action) const override { action(); }
  void within(FunctionRef<void()> action) const override { action(); }

  Status find_facts(Facts& facts) const override {
    facts = {Vendor::level_zero, gpu_.name, gpu_.uuid, gpu_.bus, false, false, 0};
    facts.kernels_may_wait = false;
    facts.has_fp64 = has_fp64_;
    return {};
  }

  Status allocate(void*& address, uint64_t bytes, Use use) const override {
    const DeviceMemoryDescription own{{}, use == Use::shared ? kUncached : 0, 0};
    const HostMemoryDescription host{};
    if (use == Use::managed)
      return CONVOY_ZE(api_, zeMemAllocShared, context_, &own, &host, bytes, 0, gpu_.handle,
                       &address);
    // What spans tiles has a descriptor for each, and a handle holds only one.
    Handle home = use == Use::shared && !gpu_.tiles.empty() ? gpu_.tiles[0] : gpu_.handle;
    return CONVOY_ZE(api_, zeMemAllocDevice, context_, &own, bytes, 0, home, &address);
  }
  Status free(void* address) const override {
    return CONVOY_ZE(api_, zeMemFree, context_, address);
  }
  Status allocate_pinned(void*& address, uint64_t bytes) const override {
    const HostMemoryDescription host{};
    return CONVOY_ZE(api_, zeMemAllocHost, context_, &host, bytes, 0, &address);
  }
  Status free_pinned(void* address) const override { return free(address); }
  Status pin(void* address, uint64_t bytes) const override { return driver_.pin(address, bytes); }
  Status address_for_kernels(void* pinned, void*& address) const override {
    address = pinned;
    return {};
  }
  Status unpin(void* address) const override { return driver_.unpin(address); }
  Status range_of(const void* address, void*& base, uint64_t& bytes) const override {
    return CONVOY_ZE(api_, zeMemGetAddressRange, context_, address, &base, &bytes);
  }

  // Intel's handles start with a descriptor, which the driver may keep and give out again. The
  // importer must put its own copy there, since the API converts only a process's own descriptors
  // into handles. A handle that the driver shows to be of another kind travels unchanged.
  Status share(void* base, IpcHandle& handle) const override {
    const Status status = CONVOY_ZE(api_, zeMemGetIpcHandle, context_, base, &handle.bytes);
    if (status.code != 0) return status;
    int descriptor = 0;
    std::memcpy(&descriptor, handle.bytes.data(), sizeof descriptor);
    uint64_t named = 0;
    const Status asked =
        CONVOY_ZE(api_, zeMemGetFileDescriptorFromIpcHandleExp, context_, handle.bytes, &named);
    if (asked.code == 0 && named != static_cast<uint64_t>(descriptor)) return {};
    handle.descriptor = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    return {"taking the descriptor of an IPC handle", handle.descriptor < 0 ? kInvalidArgument : 0};
  }
  Status open(const IpcHandle& handle, void*& address) const override {
    IpcBytes bytes = handle.bytes;
    if (handle.descriptor >= 0)
      std::memcpy(bytes.data(), &handle.descriptor, sizeof handle.descriptor);
    return CONVOY_ZE(api_, zeMemOpenIpcHandle, context_, gpu_.handle, bytes, kUncached, &address);
  }
  Status close(void* address) const override {
    return CONVOY_ZE(api_, zeMemCloseIpcHandle, context_, address);
  }

  Status create_stream(Handle& stream, bool urgent) const override {
    const QueueDescription queue{{},
                                 compute_group_,
                                 0,
                                 0,
                                 QueueDescription::kAsynchronous,
                                 urgent ? QueueDescription::kHighPriority : 0};
    Handle list = nullptr;
    const Status status =
        CONVOY_ZE(api_, zeCommandListCreateImmediate, context_, gpu_.handle, &queue, &list);
    if (status.code == 0) stream = new Stream(driver_, list);
    return status;
  }
  Status destroy_stream(Handle stream) const override {
    delete &as_stream(stream);
    return {};
  }
  // There is none, so it never has work.
  Handle default_stream() const override { return nullptr; }

  Status create_event(Handle& event) const override {
    event = new Event;
    return {};
  }
  Status destroy_event(Handle event) const override {
    delete &as_event(event);
    return {};
  }
  Status record(Handle event, Handle stream) const override {
    as_event(event).reset();
    return stream == nullptr ? Status{} : as_stream(stream).record(as_event(event));
  }
  Status query(Handle event, bool& happened) const override {
    const Event& last = as_event(event);
    const Status status = last ? driver_.query(*last) : Status{};
    happened = !last || last->happened;
    return status;
  }
  Status wait(Handle stream, Handle event) const override {
    return as_event(event) ? as_stream(stream).wait_for(as_event(event)) : Status{};
  }
  Status copy(void* to, const void* from, uint64_t bytes, Handle stream) const override {
    return as_stream(stream).copy(to, from, bytes);
  }

  std::vector<Image> images(std::string& lack) const override {
    const std::vector<Image> both = kernel_images(Vendor::level_zero);
    if (!both.empty()) return {both[has_fp64_ ? 0 : 1]};
    lack = "Convoy was built without SPIR-V";
    return {};
  }
  Status load_module(Handle& module, const Image& image) const override {
    const ModuleDescription spirv{{}, 0, image.size(), image.data(), kSpirvOptions, nullptr};
    Handle made = nullptr;
    const Status status =
        CONVOY_ZE(api_, zeModuleCreate, context_, gpu_.handle, &spirv, &made, nullptr);
    if (status.code == 0) module = new Module{made, {}};
    return status;
  }
  Status unload_module(Handle module) const override {
    const std::unique_ptr<Module> own(static_cast<Module*>(module));
    for (const Function& function : own->functions) {
      for (Handle kernel : function) {
        if (kernel != nullptr) api_.zeKernelDestroy(kernel);
      }
    }
    return CONVOY_ZE(api_, zeModuleDestroy, own->handle);
  }
  Status find_function(Handle& function, Handle module, const char* name) const override {
    Module& own = *static_cast<Module*>(module);
    Function& both = own.functions.emplace_back();
    function = &both;
    const Status status = create_kernel(both[0], own, name, kReachesHostAndDevice);
    return status.code != 0
               ? status
               : create_kernel(both[1], own, name, kReachesHostAndDevice | kReachesShared);
  }
  Status launch(const Launch& launch, Handle stream) const override {
    Launch of_kernel = launch;
    of_kernel.function =
        static_cast<Function*>(launch.function)->at(launch.touches_managed ? 1 : 0);
    const std::lock_guard lock(launching_);
    return as_stream(stream).launch(of_kernel);
  }

  // Only the program's streams, and kernels that wait, need these.
  Status is_capturing(Handle, bool&) const override { return kNoSuchThing; }
  Status query_stream(Handle, bool&) const override { return kNoSuchThing; }
  Status synchronize() const override { return kNoSuchThing; }
  Status capture(Handle&, Handle, FunctionRef<void()>) const override { return kNoSuchThing; }
  Status replay(Handle, Handle) const override { return kNoSuchThing; }
  Status destroy_graph(Handle) const override { return kNoSuchThing; }

 private:
  static constexpr Status kNoSuchThing = {"a call on streams or graphs", kUnsupported};

  Status create_kernel(Handle& kernel, const Module& module, const char* name,
                       uint32_t reach) const {
    const KernelDescription description{{}, 0, name};
    Status status = CONVOY_ZE(api_, zeKernelCreate, module.handle, &description, &kernel);
    if (status.code == 0)
      status = CONVOY_ZE(api_, zeKernelSetGroupSize, kernel, kThreadsPerBlock, 1, 1);
    return status.code != 0 ? status : CONVOY_ZE(api_, zeKernelSetIndirectAccess, kernel, reach);
  }

  Driver& driver_;
  const Api& api_;
  Handle context_;
  Gpu gpu_;
  bool has_fp64_;
  uint32_t compute_group_ = 0;
  mutable std::mutex launching_;
};

}  // namespace

std::unique_ptr<Context> make_context(Driver& driver, Handle device) {
  return std::make_unique<ZeContext>(driver, device);
}

}  // namespace convoy::gpu::ze
