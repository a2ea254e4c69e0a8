#include "gpu/cuda/driver.h"

#include <dlfcn.h>

#include <array>

namespace convoy::gpu::cuda {
namespace {

template <class Function>
bool find(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  return function != nullptr;
}

}  // namespace

const char* Driver::bind(void* library) {
#define CONVOY_BIND(call) \
  if (!find(library, #call, call)) return #call;
  CONVOY_CUDA_CALLS(CONVOY_BIND)
#undef CONVOY_BIND
  const bool has_uuid =
      find(library, "cuDeviceGetUuid_v2", get_uuid) || find(library, "cuDeviceGetUuid", get_uuid);
  return has_uuid ? nullptr : "cuDeviceGetUuid";
}

std::string Driver::describe(const char* call, CUresult result) const {
  const char* name = nullptr;
  const bool named = cuGetErrorName(result, &name) == CUDA_SUCCESS && name != nullptr;
  return text(call, " gave ", named ? name : text("CUDA error ", static_cast<int>(result)),
              is_sticky(result) ? "; the GPU has faulted, perhaps in earlier work" : "");
}

std::string Driver::refusal(const char* call, CUresult result) const {
  if (result == CUDA_SUCCESS) return {};
  if (is_sticky(result)) fail(describe(call, result));
  return describe(call, result);
}

bool Driver::has_happened(CUevent event) const {
  const CUresult result = cuEventQuery(event);
  if (result != CUDA_ERROR_NOT_READY) check("cuEventQuery", result);
  return result == CUDA_SUCCESS;
}

std::string Driver::name_of(CUdevice gpu) const {
  std::array<char, 256> name{};
  return cuDeviceGetName(name.data(), name.size() - 1, gpu) == CUDA_SUCCESS ? name.data() : "GPU";
}

BusId Driver::bus_of(CUdevice gpu) const {
  int domain = 0;
  int bus = 0;
  int device = 0;
  const bool known =
      cuDeviceGetAttribute(&domain, CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, gpu) == CUDA_SUCCESS &&
      cuDeviceGetAttribute(&bus, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, gpu) == CUDA_SUCCESS &&
      cuDeviceGetAttribute(&device, CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, gpu) == CUDA_SUCCESS;
  return known ? bus_id(domain, bus, device) : kNoBus;
}

bool is_sticky(CUresult result) {
  // By number, since older headers lack some of the names.
  const int code = result;
  return code == 226 || code == 700 || code == 702 || (code >= 714 && code <= 719) || code == 721 ||
         code == 810 || code == 911;
}

// A failure here shows in the call that the scope is for, which lets destructors use it too.
ContextScope::ContextScope(const Driver& driver, CUcontext context) : driver_(driver) {
  CUcontext current = nullptr;
  if (driver.cuCtxGetCurrent(&current) != CUDA_SUCCESS || current != context) {
    pushed_ = driver.cuCtxPushCurrent_v2(context) == CUDA_SUCCESS;
  }
  // Else a graph capture on another thread would forbid allocations and queries on this one.
  driver.cuThreadExchangeStreamCaptureMode(&capture_mode_);
}

ContextScope::~ContextScope() {
  driver_.cuThreadExchangeStreamCaptureMode(&capture_mode_);
  CUcontext popped = nullptr;
  if (pushed_) driver_.cuCtxPopCurrent_v2(&popped);
}

}  // namespace convoy::gpu::cuda
