// What tests may ask of the emulator. They find these with dlsym, and so run on real drivers too.
#pragma once

#include <cstdint>

namespace emulator {

// Of this process, since it started.
struct Counts {
  uint64_t initialisations;  // of the driver
  uint64_t contexts;         // created
  uint64_t launches;
  uint64_t copies;
  uint64_t waits;        // of the host for the GPU
  uint64_t allocations;  // of memory, pinnings, streams, events and modules
  uint64_t opens;        // of IPC handles
  uint64_t host_link_bytes;
  uint64_t peer_bytes;
  uint64_t local_bytes;
  uint64_t device_memory;  // allocated now
  uint64_t pinned_memory;  // likewise
};

}  // namespace emulator

extern "C" {
__attribute__((visibility("default"))) emulator::Counts emulator_counts();
// The GPU faults in the launch after this many more.
__attribute__((visibility("default"))) void emulator_fault_after(int launches);
}
