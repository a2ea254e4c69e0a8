#include "tests/mpi/gpu.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace test {

namespace {

bool is_vendor(std::string_view name) {
  const char* vendor = std::getenv("TEST_VENDOR");
  return vendor != nullptr && vendor == name;
}

}  // namespace

bool on_rocm() { return is_vendor("rocm"); }
bool on_level_zero() { return is_vendor("level_zero"); }

const Gpu& gpu() {
#if CONVOY_HAVE_HIP_HEADER
  if (on_rocm()) return hip_gpu();
#endif
#if CONVOY_HAVE_ZE_HEADER
  if (on_level_zero()) return level_zero_gpu();
#endif
#if CONVOY_HAVE_CUDA
  if (!on_rocm() && !on_level_zero()) return cuda_gpu();
#endif
  std::fputs("the tests were built without this vendor's header\n", stderr);
  std::abort();
}

void* driver_symbol(const char* name) {
  static void* const driver = dlopen(gpu().library(), RTLD_NOW);
  require_success(driver == nullptr ? 1 : 0, "dlopen of the driver");
  // So the tests for a real GPU can be rehearsed on the emulator.
  const char* kind = std::getenv("CONVOY_TEST_GPU");
  if (kind != nullptr && std::string_view(kind) == "real" &&
      std::string_view(name).substr(0, 9) == "emulator_")
    return nullptr;
  // The emulator lies beneath the loader.
  if (on_level_zero() && std::string_view(name).substr(0, 2) != "ze") {
    static void* const beneath = dlopen("libze_intel_gpu.so.1", RTLD_NOW);
    return dlsym(beneath, name);
  }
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

emulator::SideEffects side_effects() {
  return reinterpret_cast<decltype(&emulator_side_effects)>(
      driver_symbol("emulator_side_effects"))();
}

void fail_in_mid_call(bool kills) {
  const int good_launches = env_number("CONVOY_DEVICE_FLAGS", 1) == 0 || on_level_zero() ? 1 : 0;
  DRIVER_FUNCTION(decltype(&emulator_fault_after), emulator_fault_after)(good_launches, kills);
}

namespace {
thread_local int current_gpu = -1;
}

void use_gpu(int ordinal) {
  gpu().make_current(ordinal);
  current_gpu = ordinal;
}

int use_own_gpu() {
  if (current_gpu >= 0) return current_gpu;
  // From the launcher, since tests also need it before MPI_Init.
  const int rank = env_number("OMPI_COMM_WORLD_RANK", env_number("PMI_RANK", 0));
  const int count = gpu().count();
  use_gpu(rank % std::min(count, env_number("TEST_GPUS", count)));
  return current_gpu;
}

void reset_gpu() {
  gpu().reset(current_gpu);
  current_gpu = -1;
}

}  // namespace test
