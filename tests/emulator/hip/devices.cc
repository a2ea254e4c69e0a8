// Starting the runtime; devices; the last error.
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "tests/emulator/hip/face.h"

using namespace emulator;       // NOLINT(google-build-using-namespace)
using namespace emulator::hip;  // NOLINT(google-build-using-namespace)

namespace {

thread_local int current_ordinal = 0;
thread_local Result last_error = kSuccess;

// The two versions of the struct have these sizes, and the GPU's target at these places.
hipError_t give_properties(void* properties, int ordinal, size_t bytes, size_t target_at) {
  return with_device(ordinal, [&](Context&) {
    std::memset(properties, 0, bytes);
    std::snprintf(static_cast<char*>(properties) + target_at, 256, "%s:sramecc+:xnack-",
                  machine().profile.target.c_str());
  });
}

}  // namespace

Context* emulator::current_context() {
  return driver().initialised ? driver().primaries[current_ordinal].get() : nullptr;
}

Result hip::start_runtime() {
  const char* visible = std::getenv("HIP_VISIBLE_DEVICES");
  machine().clock_megahertz = machine().profile.target == "gfx90a" ? 25 : 100;
  return start_driver(visible != nullptr ? visible : std::getenv("CUDA_VISIBLE_DEVICES"));
}

hipError_t hip::finish(Result result) {
  if (rocm() < 7 || (result != kSuccess && result != kNotReady)) last_error = result;
  return static_cast<hipError_t>(result);
}

#undef hipGetDeviceProperties
#pragma GCC visibility push(default)
extern "C" {

int old_properties(void* properties, int ordinal) __asm__("hipGetDeviceProperties");
int old_properties(void* properties, int ordinal) {
  return give_properties(properties, ordinal, 792, 396);
}

// ROCm 5 lacks the symbol, so there its resolver finds nothing.
static int new_properties(void* properties, int ordinal) {
  return give_properties(properties, ordinal, 1472, 1160);
}
static decltype(&new_properties) resolve_new_properties() {
  return rocm() >= 6 ? new_properties : nullptr;
}
int versioned_properties(void*, int) __asm__("hipGetDevicePropertiesR0600")
    __attribute__((ifunc("resolve_new_properties")));
}
#pragma GCC visibility pop

hipError_t hipInit(unsigned /*flags*/) {
  return with_runtime([] {});
}

hipError_t hipRuntimeGetVersion(int* version) {
  static_cast<void>(hipInit(0));
  *version = rocm() * 10000000 + 221153;  // minor version 2
  return finish(kSuccess);
}

hipError_t hipPeekAtLastError() { return static_cast<hipError_t>(last_error); }
hipError_t hipGetLastError() {
  return static_cast<hipError_t>(std::exchange(last_error, kSuccess));
}

const char* hipGetErrorName(hipError_t error) {
  switch (error) {
#define EMULATOR_NAME(code) \
  case code:                \
    return #code
    EMULATOR_NAME(hipErrorInvalidValue);
    EMULATOR_NAME(hipErrorOutOfMemory);
    EMULATOR_NAME(hipErrorAlreadyMapped);
    EMULATOR_NAME(hipErrorNoBinaryForGpu);
    EMULATOR_NAME(hipErrorPeerAccessUnsupported);
    EMULATOR_NAME(hipErrorNotSupported);
    EMULATOR_NAME(hipErrorIllegalAddress);
#undef EMULATOR_NAME
    default:
      return "hipErrorUnknown";
  }
}

hipError_t hipGetDeviceCount(int* count) {
  *count = 0;
  return with_runtime([&] { *count = static_cast<int>(driver().primaries.size()); });
}

hipError_t hipGetDevice(int* ordinal) {
  return with_runtime([&] { *ordinal = current_ordinal; });
}

hipError_t hipSetDevice(int ordinal) {
  return with_device(ordinal, [&](Context&) { current_ordinal = ordinal; });
}

hipError_t hipDeviceGetName(char* name, int length, hipDevice_t ordinal) {
  return with_device(ordinal, [&](Context&) { std::snprintf(name, length, "emulated GPU"); });
}

hipError_t hipDeviceGetUuid(hipUUID* uuid, hipDevice_t ordinal) {
  return with_device(ordinal, [&](Context& context) {
    std::memset(uuid->bytes, 'A' + context.gpu, sizeof uuid->bytes);
  });
}

hipError_t hipDeviceGetPCIBusId(char* name, int length, int ordinal) {
  return with_device(ordinal, [&](Context& context) {
    std::snprintf(name, length, "0000:%02x:00.0", bus_of(context.gpu));
  });
}

hipError_t hipExtGetLinkTypeAndHopCount(int from, int to, uint32_t* type, uint32_t* hops) {
  constexpr uint32_t kPcie = 2;
  constexpr uint32_t kXgmi = 4;
  if (from == to) return finish(kInvalidValue);
  return with_device(std::max(from, to), [&](Context&) {
    *type = machine().profile.refuses("peer") ? kPcie : kXgmi;
    *hops = *type == kPcie ? 2 : 1;
  });
}

hipError_t hipDeviceEnablePeerAccess(int ordinal, unsigned flags) {
  return with_runtime([&] {
    if (ordinal < 0 || ordinal >= static_cast<int>(driver().primaries.size()))
      return kInvalidDevice;
    return enable_peer_access(*current_context(), *driver().primaries[ordinal], flags);
  });
}

hipError_t hipDeviceGetAttribute(int* value, hipDeviceAttribute_t attribute, int ordinal) {
  constexpr int kWallClockRate = 10017;
  if (static_cast<int>(attribute) == kWallClockRate && rocm() > 5)
    return with_device(ordinal, [&](Context&) { *value = 1000 * machine().clock_megahertz; });
  if (attribute != hipDeviceAttributeMultiprocessorCount) violation("an attribute is not emulated");
  return with_device(ordinal, [&](Context&) { *value = 110; });
}

hipError_t hipDeviceSynchronize() {
  return with_context([](Context& context) { return synchronize(context); });
}

hipError_t hipDeviceReset() {
  return with_runtime([] { reset(*current_context()); });
}

hipError_t hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode* mode) {
  return with_runtime(
      [&] { *mode = static_cast<hipStreamCaptureMode>(exchange_capture_mode(*mode)); });
}
