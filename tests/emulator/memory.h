// Device addresses lie in a reservation that faults on every host access. The bytes are elsewhere,
// where only the emulator's copies and kernels look.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "tests/emulator/streams.h"

namespace emulator {

class Cache;

enum class Kind : uint8_t {
  device,
  pool,
  mapped,  // a piece of a reserved range
  managed,
  pinned,
  registered,  // the host's address of it; kernels must use the alias
  alias,
  imported,
};

// In front of the bytes of an allocation that other processes can open.
struct SharedHeader {
  uint64_t id;
  std::atomic<int> importers;
  std::atomic<bool> freed;
};

struct Allocation {
  Kind kind;
  uintptr_t address;
  uint64_t bytes;
  int gpu;           // in the machine's numbering, not the process's
  Context* context;  // null for pool and mapped memory
  char* contents = nullptr;
  uint64_t id = 0;
  SharedHeader* header = nullptr;
  int file = -1;           // through which others open it
  int opened = 0;          // times, if imported
  int exporter = 0;        // its process, if imported
  uintptr_t alias = 0;     // of registered memory
  uintptr_t original = 0;  // the exporter's address, if imported
  bool fine_grained = false;
  bool reached_in_place = false;     // though it is registered
  bool beneath_the_runtime = false;  // from a lower layer, which alone can describe it
  bool sync_memops = false;
  bool exported = false;
  Mark last_upload{};
  std::shared_ptr<Cache> cache{};

  bool on_host() const {
    return kind == Kind::pinned || kind == Kind::registered || kind == Kind::alias;
  }
};

struct ExportedHandle {
  int pid;
  int file;
  int gpu;
  uint64_t id;
  uint64_t bytes;
  uintptr_t address;
};

constexpr uint64_t kSharingUnit = uint64_t{2} << 20U;

// Of the host, from a file or else untouched.
char* map_memory(uint64_t bytes, int protection, int file = -1);

// Addresses are used again as soon as they are free, and small ones are packed together.
uintptr_t reserve_addresses(uint64_t bytes);
void free_addresses(uintptr_t address);
// The reservation that holds an address, as its start and size.
std::pair<uintptr_t, uint64_t> reservation_of(uintptr_t address);

// Null if memory has run out. Only mapped memory is given its address.
Allocation* allocate(Kind kind, uint64_t bytes, int gpu, Context* context, uintptr_t address = 0);
// Null if some of it is registered already.
Allocation* register_host_memory(void* address, uint64_t bytes, Context& context);
ExportedHandle export_allocation(Allocation& allocation);
// Whether an earlier allocation at the same address is still open here.
bool is_shadowed(const ExportedHandle& handle, const Context& context);
// Null if the allocation is gone.
Allocation* import_allocation(const ExportedHandle& handle, Context& context);
void release(Allocation& allocation);
// For a reset, which does not care who has them open.
void release_all(const Context& context);

Allocation* find_allocation(uintptr_t address);
bool is_device_address(uintptr_t address);

// The counter for bytes that move between a GPU and this allocation.
uint64_t& link_counter(int gpu, const Allocation& allocation);
// Fails if the owner of an imported allocation has let go of it.
void require_backing(const Allocation& allocation);

// Between any two kinds of memory, pageable too.
void copy_memory(uintptr_t to, uintptr_t from, uint64_t bytes);
// Whether every byte is allocated or could be pageable host memory, and none runs over an end.
bool is_valid_range(uintptr_t address, uint64_t bytes);

}  // namespace emulator
