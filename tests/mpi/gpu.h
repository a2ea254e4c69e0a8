// The tests' own access to the CUDA driver, real or emulated. It is loaded on first use.
#pragma once

#include <cstddef>
#include <cstdint>

#include "config.h"
#include "tests/emulator/control.h"

#if CONVOY_HAVE_CUDA
#include <cuda.h>
#endif

namespace test {

// Null if the driver lacks it.
void* driver_symbol(const char* name);
void require_success(int result, const char* call);

#define TEST_QUOTE(name) #name
// cuda.h's macros add the right suffix to the name.
#define CU_FUNCTION(call) \
  reinterpret_cast<decltype(&(call))>(::test::driver_symbol(TEST_QUOTE(call)))
#define CU(call, ...) ::test::require_success(CU_FUNCTION(call)(__VA_ARGS__), #call)

int env_number(const char* name, int fallback);

// Makes the GPU with this ordinal current.
void use_gpu(int ordinal);
// Makes this rank's GPU current. The ranks are dealt over the first TEST_GPUS of them.
void use_own_gpu();
// As cudaDeviceReset does.
void reset_gpu();

bool emulated();
emulator::Counts counts();

}  // namespace test
