// As a program must, it finishes its own work before it calls MPI.
#include <level_zero/ze_api.h>

#include <cstdlib>
#include <vector>

#include "tests/mpi/gpu.h"

#define ZE(call, ...) require_success(DRIVER_FUNCTION(decltype(&(call)), call)(__VA_ARGS__), #call)

namespace test {
namespace {

struct Program {
  Program() {
    uint32_t count = 1;
    ze_driver_handle_t driver = nullptr;
    if (env_number("TEST_INIT_DRIVERS", 0) != 0) {
      // As SYCL does, by a call that the header may lack.
      const struct {
        int type = 0x20021;
        const void* next = nullptr;
        uint32_t gpus = 1;
      } wanted;
      using InitDrivers = int (*)(uint32_t*, ze_driver_handle_t*, const void*);
      require_success(DRIVER_FUNCTION(InitDrivers, zeInitDrivers)(&count, &driver, &wanted),
                      "zeInitDrivers");
    } else {
      ZE(zeInit, 0);
      ZE(zeDriverGet, &count, &driver);
    }
    devices.resize(count = 64);
    ZE(zeDeviceGet, driver, &count, devices.data());
    devices.resize(count);
    const ze_context_desc_t plain{ZE_STRUCTURE_TYPE_CONTEXT_DESC, nullptr, 0};
    ZE(zeContextCreate, driver, &plain, &context);
  }

  ze_context_handle_t context = nullptr;
  std::vector<ze_device_handle_t> devices;
};

const Program& program() {
  static const auto* const instance = new Program;
  return *instance;
}

thread_local ze_device_handle_t device = nullptr;
thread_local ze_command_list_handle_t list = nullptr;

[[noreturn]] void lacks(const char* what) {
  require_success(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, what);
  std::abort();
}

class LevelZeroGpu final : public Gpu {
 public:
  const char* library() const override { return "libze_loader.so.1"; }
  int count() const override { return static_cast<int>(program().devices.size()); }

  void make_current(int ordinal) const override {
    device = program().devices.at(ordinal);
    if (list != nullptr) destroy_stream(list);
    list = static_cast<ze_command_list_handle_t>(create_stream());
  }
  bool is_undisturbed_by(const std::function<void()>&) const override { lacks("current device"); }
  void reset(int /*ordinal*/) const override { lacks("reset"); }

  void* allocate(Memory memory, size_t bytes) const override {
    const ze_device_mem_alloc_desc_t own{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, nullptr, 0, 0};
    const ze_host_mem_alloc_desc_t host{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, nullptr, 0};
    void* address = nullptr;
    if (memory == Memory::pinned) {
      ZE(zeMemAllocHost, program().context, &host, bytes, 0, &address);
    } else if (memory == Memory::managed) {
      ZE(zeMemAllocShared, program().context, &own, &host, bytes, 0, device, &address);
    } else {
      ZE(zeMemAllocDevice, program().context, &own, bytes, 0, device, &address);
    }
    return address;
  }
  void free(Memory /*memory*/, void* address) const override {
    ZE(zeMemFree, program().context, address);
  }
  char* map_two_pieces(int /*ordinal*/, size_t /*bytes_each*/) const override { lacks("mapping"); }

  void write(void* to, const void* from, size_t bytes) const override {
    copy_in(list, to, from, bytes);
  }
  void queue_copy(void* to, const void* from, size_t bytes) const override {
    write(to, from, bytes);
  }
  void read(void* to, const void* from, size_t bytes) const override { write(to, from, bytes); }
  void finish_default_stream() const override {}
  void finish_all() const override {}

  void* create_stream() const override {
    const ze_command_queue_desc_t queue{
        ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, nullptr, 0, 0, 0, ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS,
        ZE_COMMAND_QUEUE_PRIORITY_NORMAL};
    ze_command_list_handle_t made = nullptr;
    ZE(zeCommandListCreateImmediate, program().context, device, &queue, &made);
    return made;
  }
  void destroy_stream(void* stream) const override {
    ZE(zeCommandListDestroy, static_cast<ze_command_list_handle_t>(stream));
  }
  void copy_in(void* stream, void* to, const void* from, size_t bytes) const override {
    if (bytes > 0)
      ZE(zeCommandListAppendMemoryCopy, static_cast<ze_command_list_handle_t>(stream), to, from,
         bytes, nullptr, 0, nullptr);
  }
  void finish(void* /*stream*/) const override {}
  void* capture(void* /*stream*/, const std::function<void()>& /*work*/) const override {
    lacks("capture");
  }
  void replay(void* /*graph*/, void* /*stream*/) const override { lacks("replay"); }
};

}  // namespace

const Gpu& level_zero_gpu() {
  static const auto* const instance = new LevelZeroGpu;
  return *instance;
}

}  // namespace test
