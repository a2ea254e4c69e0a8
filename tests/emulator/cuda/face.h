// What the files of the stand-in libcuda share.
#pragma once

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include "tests/emulator/driver.h"

namespace emulator::cuda {

inline CUcontext handle_of(Context* context) { return reinterpret_cast<CUcontext>(context); }
inline void* as_pointer(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

// Every entry point runs inside one of these two.
template <class Body>
CUresult with_driver(const Body& body) {
  before_any_call();
  const std::lock_guard lock(machine().mutex);
  ++machine().counts.calls;
  return driver().initialised ? static_cast<CUresult>(result_of(body)) : CUDA_ERROR_NOT_INITIALIZED;
}

template <class Body>
CUresult with_context(const Body& body) {
  return with_driver([&] {
    Context* context = current_context();
    if (context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
    if (!context->active) return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    return static_cast<CUresult>(unless_faulted(body, *context));
  });
}

}  // namespace emulator::cuda
