// What the CUDA modules of UCX and Open MPI 5 need beyond what Convoy does. They bind all their
// symbols when they are loaded.
#include "tests/emulator/cuda/face.h"
#include "tests/emulator/memory.h"

using namespace emulator;        // NOLINT(google-build-using-namespace)
using namespace emulator::cuda;  // NOLINT(google-build-using-namespace)

CUresult cuGetErrorString(CUresult error, const char** words) {
  return cuGetErrorName(error, words);
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return with_context([&](Context& context) {
    *device = ordinal_of(context.gpu);
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  *id = reinterpret_cast<uintptr_t>(context != nullptr ? context : handle_of(current_context()));
  return *id != 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  return with_driver([&] {
    *flags = 0;
    *active = driver().primaries.at(device)->active ? 1 : 0;
    return CUDA_SUCCESS;
  });
}

CUresult cuDeviceTotalMem_v2(size_t* bytes, CUdevice /*device*/) {
  *bytes = machine().profile.memory;
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void* place, CUpointer_attribute attribute, CUdeviceptr pointer) {
  return with_driver([&] {
    if (find_allocation(pointer) == nullptr) return CUDA_ERROR_INVALID_VALUE;
    return cuPointerGetAttributes(1, &attribute, &place, pointer);
  });
}

CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return cuMemcpyAsync(to, from, bytes, stream);
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle*, void*) {
  return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetProcAddress_v2(const char*, void** function, int, cuuint64_t,
                             CUdriverProcAddressQueryResult* found) {
  *function = nullptr;
  if (found != nullptr) *found = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  return CUDA_SUCCESS;
}

// Under a name of its own, so that it need not repeat the parameters.
#define EMULATOR_LACKS(call)                                                     \
  __attribute__((visibility("default"))) CUresult lacks_##call() __asm__(#call); \
  CUresult lacks_##call() { return CUDA_ERROR_NOT_SUPPORTED; }

EMULATOR_LACKS(cuDeviceCanAccessPeer)
EMULATOR_LACKS(cuDeviceGetPCIBusId)
EMULATOR_LACKS(cuMemAddressFree)
EMULATOR_LACKS(cuMemGetAccess)
EMULATOR_LACKS(cuMemPoolGetAccess)
EMULATOR_LACKS(cuMemExportToShareableHandle)
EMULATOR_LACKS(cuMemGetAllocationGranularity)
EMULATOR_LACKS(cuMemGetAllocationPropertiesFromHandle)
EMULATOR_LACKS(cuMemImportFromShareableHandle)
EMULATOR_LACKS(cuMemPoolDestroy)
EMULATOR_LACKS(cuMemPoolExportPointer)
EMULATOR_LACKS(cuMemPoolExportToShareableHandle)
EMULATOR_LACKS(cuMemPoolImportFromShareableHandle)
EMULATOR_LACKS(cuMemPoolImportPointer)
EMULATOR_LACKS(cuMemPoolSetAccess)
EMULATOR_LACKS(cuMemRangeGetAttribute)
EMULATOR_LACKS(cuMemRelease)
EMULATOR_LACKS(cuMemUnmap)
EMULATOR_LACKS(cuStreamAddCallback)
