#include "tests/mpi/gpu.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

namespace test {

void* driver_symbol(const char* name) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  require_success(driver == nullptr ? 1 : 0, "dlopen of libcuda.so.1");
  return dlsym(driver, name);
}

void require_success(int result, const char* call) {
  if (result == 0) return;
  std::fprintf(stderr, "the test's own %s failed with %d\n", call, result);
  std::abort();
}

int env_number(const char* name, int fallback) {
  const char* value = std::getenv(name);
  return value == nullptr ? fallback : std::atoi(value);
}

bool emulated() { return driver_symbol("emulator_counts") != nullptr; }

emulator::Counts counts() {
  return reinterpret_cast<decltype(&emulator_counts)>(driver_symbol("emulator_counts"))();
}

#if CONVOY_HAVE_CUDA
namespace {

thread_local CUdevice current_gpu = -1;

}  // namespace

void use_gpu(int ordinal) {
  CUcontext context = nullptr;
  CU(cuInit, 0);
  CU(cuDeviceGet, &current_gpu, ordinal);
  CU(cuDevicePrimaryCtxRetain, &context, current_gpu);
  CU(cuCtxSetCurrent, context);
}

void use_own_gpu() {
  if (current_gpu >= 0) return;
  // From the launcher, since tests also need it before MPI_Init.
  const int rank = env_number("OMPI_COMM_WORLD_RANK", env_number("PMI_RANK", 0));
  int count = 0;
  CU(cuInit, 0);
  CU(cuDeviceGetCount, &count);
  use_gpu(rank % std::min(count, env_number("TEST_GPUS", count)));
}

void reset_gpu() {
  CU(cuDevicePrimaryCtxReset, current_gpu);
  current_gpu = -1;
}
#endif

}  // namespace test
