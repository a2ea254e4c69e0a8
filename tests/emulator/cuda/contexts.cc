// Starting the driver; devices; contexts.
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <list>

#include "base/immortal.h"
#include "tests/emulator/cuda/face.h"

namespace emulator::cuda {
namespace {

// Plain, because exit handlers use it after thread-local destructors have run.
struct Stack {
  Context* entries[16];
  size_t depth;
};
thread_local Stack stack;

template <class Body>
CUresult with_device(CUdevice device, const Body& body) {
  return with_driver([&] {
    if (device < 0 || device >= static_cast<int>(driver().primaries.size())) {
      return CUDA_ERROR_INVALID_DEVICE;
    }
    body(*driver().primaries[device]);
    return CUDA_SUCCESS;
  });
}

}  // namespace
}  // namespace emulator::cuda

emulator::Context* emulator::current_context() {
  return cuda::stack.depth == 0 ? nullptr : cuda::stack.entries[cuda::stack.depth - 1];
}

using namespace emulator;        // NOLINT(google-build-using-namespace)
using namespace emulator::cuda;  // NOLINT(google-build-using-namespace)

CUresult cuInit(unsigned flags) {
  const std::lock_guard lock(machine().mutex);
  if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
  return static_cast<CUresult>(start_driver(std::getenv("CUDA_VISIBLE_DEVICES")));
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  switch (error) {
#define EMULATOR_NAME(code)      \
  case CUDA_ERROR_##code:        \
    *name = "CUDA_ERROR_" #code; \
    return CUDA_SUCCESS
    EMULATOR_NAME(INVALID_VALUE);
    EMULATOR_NAME(OUT_OF_MEMORY);
    EMULATOR_NAME(NOT_INITIALIZED);
    EMULATOR_NAME(NO_DEVICE);
    EMULATOR_NAME(INVALID_CONTEXT);
    EMULATOR_NAME(CONTEXT_IS_DESTROYED);
    EMULATOR_NAME(ALREADY_MAPPED);
    EMULATOR_NAME(NO_BINARY_FOR_GPU);
    EMULATOR_NAME(UNSUPPORTED_PTX_VERSION);
    EMULATOR_NAME(PEER_ACCESS_UNSUPPORTED);
    EMULATOR_NAME(NOT_SUPPORTED);
    EMULATOR_NAME(STREAM_CAPTURE_UNSUPPORTED);
    EMULATOR_NAME(STREAM_CAPTURE_IMPLICIT);
    EMULATOR_NAME(ILLEGAL_ADDRESS);
    EMULATOR_NAME(MISALIGNED_ADDRESS);
#undef EMULATOR_NAME
    default:
      *name = nullptr;
      return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuDeviceGetCount(int* count) {
  return with_driver([&] {
    *count = static_cast<int>(driver().primaries.size());
    return CUDA_SUCCESS;
  });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return with_device(ordinal, [&](Context&) { *device = ordinal; });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return with_device(device, [&](Context&) { std::snprintf(name, length, "emulated GPU"); });
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  return with_device(device, [&](Context& context) {
    std::memset(uuid->bytes, 'a' + context.gpu, sizeof uuid->bytes);
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  constexpr int kMpsEnabled = 133;
  if (attribute == kMpsEnabled) {
    if (machine().profile.driver < 13) return CUDA_ERROR_INVALID_VALUE;
    const char* pipes = std::getenv("CUDA_MPS_PIPE_DIRECTORY");
    const bool has_daemon =
        pipes != nullptr && access((std::string(pipes) + "/control").c_str(), F_OK) == 0;
    return with_device(device, [&](Context&) {
      *value = has_daemon || machine().profile.has_mode("mps") ? 1 : 0;
    });
  }
  return with_device(device, [&](Context& context) {
    switch (attribute) {
      case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        *value = 40;
        break;
      case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS:
        *value = 1;
        break;
      case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        *value = machine().profile.architecture / 10;
        break;
      case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        *value = machine().profile.architecture % 10;
        break;
      case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
        *value = bus_of(context.gpu);
        break;
      case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
      case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
      case CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID:
      case CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID:
        *value = 0;
        break;
      case CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED:
        *value = machine().profile.has_mode("dmabuf") ? 1 : 0;
        break;
      case CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WRITES_ORDERING:
        *value =
            machine().profile.architecture >= 80 ? CU_GPU_DIRECT_RDMA_WRITES_ORDERING_OWNER : 0;
        break;
      default:
        violation("device attribute " + std::to_string(attribute) + " is not emulated");
    }
  });
}

CUresult cuDeviceGetP2PAttribute(int* value, CUdevice_P2PAttribute attribute, CUdevice from,
                                 CUdevice to) {
  if (attribute != CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED)
    violation("an attribute is not emulated");
  if (from == to) return CUDA_ERROR_INVALID_DEVICE;
  const CUresult result = with_device(to, [](Context&) {});
  if (result != CUDA_SUCCESS) return result;
  return with_device(from, [&](Context&) { *value = machine().profile.refuses("peer") ? 0 : 1; });
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  return with_context([&](Context& context) {
    return enable_peer_access(context, *reinterpret_cast<Context*>(peer), flags);
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  return with_device(device, [&](Context& context) {
    context.activate();
    ++context.retained;
    *handle = handle_of(&context);
  });
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  return with_device(device, [](Context& context) {
    if (context.retained == 0) violation("a primary context is released more often than retained");
    if (--context.retained == 0) reset(context);
  });
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) { return with_device(device, reset); }

CUresult cuCtxGetCurrent(CUcontext* handle) {
  return with_driver([&] {
    *handle = handle_of(current_context());
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxPushCurrent_v2(CUcontext handle) {
  return with_driver([&] {
    if (handle == nullptr) return CUDA_ERROR_INVALID_VALUE;
    if (stack.depth == std::size(stack.entries)) violation("contexts are pushed but not popped");
    stack.entries[stack.depth++] = reinterpret_cast<Context*>(handle);
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxPopCurrent_v2(CUcontext* handle) {
  return with_driver([&] {
    if (stack.depth == 0) return CUDA_ERROR_INVALID_CONTEXT;
    if (handle != nullptr) *handle = handle_of(current_context());
    --stack.depth;
    return CUDA_SUCCESS;
  });
}

CUresult cuCtxSetCurrent(CUcontext handle) {
  cuCtxPopCurrent_v2(nullptr);
  return handle == nullptr ? CUDA_SUCCESS : cuCtxPushCurrent_v2(handle);
}

// Some flag of the program's, which must survive.
CUresult cuCtxGetFlags(unsigned* flags) {
  return with_context([&](Context& context) {
    *flags = CU_CTX_MAP_HOST | (context.sync_memops ? CU_CTX_SYNC_MEMOPS : 0);
  });
}

CUresult cuCtxSetFlags(unsigned flags) {
  if ((flags & CU_CTX_MAP_HOST) == 0) violation("setting a context's flags drops the program's");
  return with_context(
      [&](Context& context) { context.sync_memops = (flags & CU_CTX_SYNC_MEMOPS) != 0; });
}

// By the name that CUDA 11 and 12 give it. It lasts until the process ends.
extern "C" __attribute__((visibility("default"))) CUresult cuCtxCreate_v2(CUcontext* handle,
                                                                          unsigned /*flags*/,
                                                                          CUdevice device) {
  const CUresult result = with_device(device, [&](const Context& primary) {
    Context& made = convoy::immortal<std::list<Context>>().emplace_back(primary.gpu);
    made.activate();
    *handle = handle_of(&made);
  });
  return result != CUDA_SUCCESS ? result : cuCtxPushCurrent_v2(*handle);
}

CUresult cuCtxSynchronize() {
  return with_context([](Context& context) { return synchronize(context); });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  with_driver([] {});
  *mode = static_cast<CUstreamCaptureMode>(exchange_capture_mode(*mode));
  return CUDA_SUCCESS;
}
