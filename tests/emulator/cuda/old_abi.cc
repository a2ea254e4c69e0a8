// A real driver still has these, with 32-bit sizes and other old meanings. Whoever finds one with
// dlsym has forgotten a suffix.
#include "tests/emulator/machine.h"

#define EMULATOR_OLD(name)                                          \
  extern "C" __attribute__((visibility("default"))) int name() {    \
    emulator::violation(#name " is the old ABI; use " #name "_v2"); \
  }

EMULATOR_OLD(cuMemAlloc)
EMULATOR_OLD(cuMemFree)
EMULATOR_OLD(cuMemGetAddressRange)
EMULATOR_OLD(cuMemHostRegister)
EMULATOR_OLD(cuMemHostGetDevicePointer)
EMULATOR_OLD(cuMemcpyHtoD)
EMULATOR_OLD(cuMemcpyDtoH)
EMULATOR_OLD(cuMemcpyDtoD)
EMULATOR_OLD(cuCtxPushCurrent)
EMULATOR_OLD(cuCtxPopCurrent)
EMULATOR_OLD(cuStreamDestroy)
EMULATOR_OLD(cuEventDestroy)
EMULATOR_OLD(cuDevicePrimaryCtxRelease)
EMULATOR_OLD(cuDeviceGetUuid)
EMULATOR_OLD(cuIpcOpenMemHandle)
