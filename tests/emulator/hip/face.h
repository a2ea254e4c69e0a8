// What the files of the stand-in libamdhip64 share. It has the signatures of the installed header,
// and behaves as the ROCm that EMULATOR_ROCM names.
#pragma once

#pragma GCC visibility push(default)
#include <hip/hip_runtime_api.h>
#pragma GCC visibility pop

#include "tests/emulator/driver.h"

namespace emulator::hip {

inline int rocm() { return machine().profile.rocm; }

// Any call starts the runtime.
Result start_runtime();
// Makes it the thread's last error, by the rules of the version.
hipError_t finish(Result result);

// Every entry point runs inside one of these three.
template <class Body>
hipError_t with_runtime(const Body& body) {
  before_any_call();
  const std::lock_guard lock(machine().mutex);
  const Result started = start_runtime();
  return finish(started != kSuccess ? started : result_of(body));
}

template <class Body>
hipError_t with_device(int ordinal, const Body& body) {
  return with_runtime([&] {
    if (ordinal < 0 || ordinal >= static_cast<int>(driver().primaries.size()))
      return kInvalidDevice;
    return result_of(body, *driver().primaries[ordinal]);
  });
}

template <class Body>
hipError_t with_context(const Body& body) {
  return with_runtime([&] {
    current_context()->activate();
    return unless_faulted(body, *current_context());
  });
}

// Reads the code object that the emulated runtime and GPU would choose.
Result read_bundle(const void* image, Signatures& signatures);

}  // namespace emulator::hip
