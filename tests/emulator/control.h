// What tests may ask of the emulator. They find these with dlsym, and so run on real drivers too.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>

namespace emulator {

// Of this process, since it started.
struct Counts {
  uint64_t initialisations;  // of the driver
  uint64_t contexts;         // created
  uint64_t launches;
  uint64_t urgent_launches;  // those of them in a stream of high priority
  uint64_t run_launches;     // those of them that run a whole schedule
  uint64_t parameter_bytes;  // of all launches
  uint64_t copies;
  uint64_t events;  // recorded
  uint64_t calls;   // of the CUDA driver, but for these:
  uint64_t stream_queries;
  uint64_t waits;        // of the host for the GPU
  uint64_t allocations;  // of memory, pinnings, streams, events and modules
  uint64_t opens;        // of IPC handles
  uint64_t host_link_bytes;
  uint64_t peer_bytes;
  uint64_t local_bytes;
  uint64_t peer_signal_bytes;  // of flags and packets, which the three above leave out
  uint64_t other_signal_bytes;
  uint64_t device_memory;  // allocated now
  uint64_t pinned_memory;  // likewise
  uint64_t open_handles;   // likewise
};

// What a program's other work would feel. Apart from the counts, which programs in C declare too.
struct SideEffects {
  uint64_t longest_kernel;  // in nanoseconds of its own clock
  uint64_t migrations;      // launches that would move all managed memory to the GPU
  uint64_t sync_memops;     // requests for synchronous copies
  uint64_t local_stores;    // bytes that kernels store on their own GPU
  uint64_t peer_fences;     // at system scope, and followed by a signal to another GPU
  std::array<uint64_t, 8> stores_to_peer;  // in bytes, by the machine's number for its GPU
};

// Gives what holds a stream up until it returns true.
using StartWork = std::function<std::function<bool()>()>;

}  // namespace emulator

#pragma GCC visibility push(default)
extern "C" {
emulator::Counts emulator_counts();
emulator::SideEffects emulator_side_effects();
// In the launch after this many more, the GPU faults, or else the process is killed.
void emulator_fault_after(int launches, bool kills);

// Work that goes on until the flag is set. A null stream is the current default one.
void emulator_run_until(const std::atomic<bool>* flag, void* stream);

// These four are for the stand-in of a vendor's library.
// The machine's number for it, or -1.
int emulator_current_gpu();
bool emulator_is_on_current_gpu(const void* address, size_t bytes);
// It starts now, or in each replay.
void emulator_enqueue(void* stream, const emulator::StartWork& start);
// At once.
void emulator_copy(void* to, const void* from, size_t bytes);
}
#pragma GCC visibility pop
