#include "gpu/cuda/driver.h"

#include <array>

#include "base/library.h"

namespace convoy::gpu::cuda {

const char* Driver::bind(void* library) {
#define CONVOY_BIND(call) \
  if (!find_symbol(library, #call, call)) return #call;
  CONVOY_CUDA_CALLS(CONVOY_BIND)
#undef CONVOY_BIND
  find_symbol(library, "cuCtxSetFlags", set_context_flags);
  find_symbol(library, "cuGraphInstantiateWithFlags", instantiate);
  const bool has_uuid = find_symbol(library, "cuDeviceGetUuid_v2", get_uuid) ||
                        find_symbol(library, "cuDeviceGetUuid", get_uuid);
  return has_uuid ? nullptr : "cuDeviceGetUuid";
}

std::string Driver::describe(const Status& status) const {
  const char* name = nullptr;
  const bool named =
      cuGetErrorName(static_cast<CUresult>(status.code), &name) == CUDA_SUCCESS && name != nullptr;
  return text(status.call, " gave ", named ? name : text("CUDA error ", status.code),
              is_sticky(status.code) ? kFaultHint : "");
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

bool is_sticky(int code) {
  // By number, since older headers lack some of the names.
  return code == 226 || code == 700 || code == 702 || code == 710 || (code >= 714 && code <= 719) ||
         code == 721 || code == 810 || code == 911;
}

}  // namespace convoy::gpu::cuda
