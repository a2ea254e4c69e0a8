#include "gpu/ccl/sycl_queue.h"

#include "base/library.h"

namespace convoy::gpu::ccl {
namespace {

// The loader looks beside Convoy's own libraries too.
void* load_sycl_plugin() {
  std::string refusal;
  if (void* plugin = load_library({"libconvoy-sycl.so"}, refusal)) return plugin;
  fail(refusal, "; configure builds Convoy's plug-in where it finds SYCL's headers");
}

}  // namespace

std::unique_ptr<SyclQueue> SyclQueue::open_for(const Library& library, const Device* device,
                                               bool urgent) {
  if (library.kind != Kind::oneccl || device == nullptr) return nullptr;
  if (library.SetDevice == nullptr) fail("libccl.so.2 lacks onecclSetDevice");
  void* plugin = load_sycl_plugin();
  std::unique_ptr<SyclQueue> queue(new SyclQueue);
  decltype(&convoy_sycl_open) open = nullptr;
  if (!find_symbol(plugin, "convoy_sycl_open", open) ||
      !find_symbol(plugin, "convoy_sycl_poll", queue->poll_) ||
      !find_symbol(plugin, "convoy_sycl_close", queue->close_)) {
    fail("libconvoy-sycl.so is of another version of Convoy");
  }
  uint32_t index = 0;
  if (const char* error_text = open(device->uuid().data(), urgent, &queue->handle_, &index))
    fail(error_text);
  library.check("SetDevice", library.SetDevice(index));
  return queue;
}

SyclQueue::~SyclQueue() {
  if (handle_ != nullptr) close_(handle_);
}

bool SyclQueue::is_idle() const {
  bool idle = false;
  if (const char* error_text = poll_(handle_, &idle))
    fail("oneCCL's queue has failed: ", error_text);
  return idle;
}

}  // namespace convoy::gpu::ccl
