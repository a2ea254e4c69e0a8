// The core of the emulator, which no vendor's name appears in. docs/internals/testing.md says what
// it enforces.
#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include "tests/emulator/control.h"

namespace emulator {

// From variables whose names begin with EMULATOR_. The stand-ins for libraries read three more:
//   CCL_CALLS  calls after which an NCCL communicator fails
//   XGMI       if set, ROCm SMI starts and shows xGMI links
//   NVLINK     if set, NVML starts; nvml.cc has the wirings
struct Profile {
  int gpus = 8;                           // GPUS; CUDA_VISIBLE_DEVICES picks and orders them
  int architecture = 90;                  // ARCHITECTURE, the compute capability
  int driver = 13;                        // DRIVER, the major version of CUDA
  int rocm = 6;                           // ROCM, likewise
  std::string target = "gfx90a";          // TARGET
  uint64_t memory = uint64_t{24} << 30U;  // MEMORY, for each process
  uint64_t pinnable = UINT64_MAX;         // PINNABLE, likewise
  // SHARE_ANY, as zero copy needs: any allocation may be exported, and freed while a peer has it
  // open.
  bool shares_any_memory = false;
  // EXPORT_UNIT: an export must be a multiple of it. NVIDIA advises 2 MiB, or else the allocation's
  // neighbours are shared too. The tests hold Convoy's own memory to that, but a window has any
  // size.
  uint64_t export_unit = 1;
  // REFUSE: any of alloc (of whole 2 MiB units), export, ipc, peer (IPC between GPUs), pin, image,
  // ccl and init.
  std::string refusals;
  // LOSE: reads, writes or flags in another GPU's memory; or acquires, so that loads stay stale.
  std::string losses;
  // MODE: any of patient (no block parks), impatient (they park at random), busy (one is resident
  // at a time), free-waits (a free waits for all kernels), mps, and dmabuf (network cards reach the
  // GPUs); and for Level Zero, no-fp64, old-driver, opaque-handles and private-contexts.
  std::string modes;
  std::string missing_fence;  // WITHOUT, such as run.h:45
  std::string time_slices;    // SLICES: a file, whose lock a process holds while a kernel waits
  unsigned seed = 1;          // SEED, for the order of blocks and flags

  bool refuses(const char* what) const { return refusals.find(what) != std::string::npos; }
  bool has_mode(const char* mode) const {
    return (',' + modes + ',').find(',' + std::string(mode) + ',') != std::string::npos;
  }
  bool loses(const char* what) const { return losses.find(what) != std::string::npos; }
};

enum class Fault : uint8_t { none, illegal_address, misaligned };

struct Machine {
  Machine();

  std::recursive_mutex mutex;  // held throughout every call
  Profile profile;
  Counts counts{};
  SideEffects side_effects{};
  Fault fault = Fault::none;   // sticky
  int clock_megahertz = 1000;  // of the kernels' clock
  int launches_until_fault = -1;
  bool fault_kills = false;
};

Machine& machine();

// As in tests/topologies.
inline int bus_of(int gpu) { return 16 * (gpu + 1); }

// For what a real driver leaves undefined, or reports with a code that could be ignored.
[[noreturn]] void violation(const std::string& rule);

}  // namespace emulator
