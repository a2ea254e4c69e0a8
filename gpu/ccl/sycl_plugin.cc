#include "gpu/ccl/sycl_plugin.h"

#include <algorithm>
#include <string>
#include <sycl/sycl.hpp>

namespace {

template <class Action>
const char* error_text_of(const Action& action) {
  thread_local std::string error_text;
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    error_text = error.what();
    return error_text.c_str();
  }
}

bool has_uuid(const sycl::device& device, const unsigned char* uuid) {
  if (!device.has(sycl::aspect::ext_intel_device_info_uuid)) return false;
  const auto own = device.get_info<sycl::ext::intel::info::device::uuid>();
  return std::equal(own.begin(), own.end(), uuid);
}

sycl::queue make_queue(const sycl::device& device, bool urgent) {
  const auto rethrow = [](const sycl::exception_list& errors) {
    for (const std::exception_ptr& error : errors) std::rethrow_exception(error);
  };
  const sycl::property::queue::in_order in_order;
  if (!urgent) return sycl::queue(device, rethrow, {in_order});
  return sycl::queue(device, rethrow,
                     {in_order, sycl::ext::oneapi::property::queue::priority_high()});
}

}  // namespace

const char* convoy_sycl_open(const unsigned char* uuid, bool urgent, void** queue,
                             uint32_t* index) {
  return error_text_of([&] {
    for (const sycl::platform& platform : sycl::platform::get_platforms()) {
      const std::vector<sycl::device> devices = platform.get_devices();
      for (*index = 0; *index < devices.size(); ++*index) {
        const sycl::device& device = devices[*index];
        // OpenCL shows the same GPUs, but does not know Level Zero's memory.
        const bool through_opencl =
            device.is_gpu() && platform.get_backend() == sycl::backend::opencl;
        if (through_opencl || !has_uuid(device, uuid)) continue;
        *queue = new sycl::queue(make_queue(device, urgent));
        return;
      }
    }
    throw std::runtime_error(
        "SYCL does not show the buffer's device; check ONEAPI_DEVICE_SELECTOR");
  });
}

const char* convoy_sycl_poll(void* queue, bool* idle) {
  return error_text_of([&] {
    auto& own = *static_cast<sycl::queue*>(queue);
    *idle = own.ext_oneapi_empty();
    own.throw_asynchronous();
  });
}

void convoy_sycl_close(void* queue) { delete static_cast<sycl::queue*>(queue); }
