// The core of the emulator, which no vendor's name appears in. docs/testing.md says what it
// enforces.
#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "tests/emulator/control.h"

namespace emulator {

// From the EMULATOR_ variables.
struct Profile {
  int gpus = 8;
  int architecture = 90;
  int driver = 13;  // the major version
  int rocm = 6;     // likewise
  std::string target = "gfx90a";
  uint64_t memory = uint64_t{24} << 30U;
  uint64_t pinnable = UINT64_MAX;
  // As zero copy needs: any allocation may be exported, and freed while a peer has it open.
  bool shares_any_memory = false;
  std::string refusals;
  std::string losses;
  std::string modes;
  std::string missing_fence;
  std::string time_slices;  // a file, whose lock a process holds while a kernel waits
  unsigned seed = 1;

  // One of alloc, export, ipc, peer, pin, image.
  bool refuses(const char* what) const { return refusals.find(what) != std::string::npos; }
  bool has_mode(const char* mode) const {
    return (',' + modes + ',').find(',' + std::string(mode) + ',') != std::string::npos;
  }
  // Kernels' reads, writes or flags in another GPU's memory, or their acquires.
  bool loses(const char* what) const { return losses.find(what) != std::string::npos; }
};

enum class Fault : uint8_t { none, illegal_address, misaligned };

struct Machine {
  Machine();

  std::recursive_mutex mutex;  // held throughout every call
  Profile profile;
  Counts counts{};
  Fault fault = Fault::none;  // sticky
  int launches_until_fault = -1;
  bool fault_kills = false;
};

Machine& machine();

// As in tests/topologies.
inline int bus_of(int gpu) { return 16 * (gpu + 1); }

// For what a real driver leaves undefined, or reports with a code that could be ignored.
[[noreturn]] void violation(const std::string& rule);

}  // namespace emulator
