#include "tests/emulator/memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "base/immortal.h"
#include "base/numbers.h"
#include "tests/emulator/machine.h"
#include "tests/emulator/streams.h"

namespace emulator {
namespace {

constexpr uint64_t kAddressSpace = 128 * convoy::kGiB;
constexpr uint64_t kHeaderBytes = 64 * convoy::kKiB;

struct Space {
  uintptr_t base = reinterpret_cast<uintptr_t>(map_memory(kAddressSpace, PROT_NONE));
  std::map<uintptr_t, uint64_t> reserved;
  std::map<uintptr_t, Allocation> allocations;
  uint64_t ids = 0;
};

Space& space() { return convoy::immortal<Space>(); }

Allocation& add(Allocation allocation) {
  allocation.id = ++space().ids;
  return space().allocations.emplace(allocation.address, allocation).first->second;
}

void map_shared(Allocation& allocation, int file) {
  char* start = map_memory(kHeaderBytes + allocation.bytes, PROT_READ | PROT_WRITE, file);
  allocation.header = reinterpret_cast<SharedHeader*>(start);
  allocation.contents = start + kHeaderBytes;
}

void put_in_a_file(Allocation& allocation) {
  allocation.file = memfd_create("emulated-gpu", MFD_CLOEXEC);
  if (ftruncate(allocation.file, static_cast<off_t>(kHeaderBytes + allocation.bytes)) != 0)
    violation("the host has no room for the emulated memory");
  map_shared(allocation, allocation.file);
}

bool takes_device_memory(Kind kind) {
  return kind == Kind::device || kind == Kind::pool || kind == Kind::mapped;
}

}  // namespace

char* map_memory(uint64_t bytes, int protection, int file) {
  void* address =
      mmap(nullptr, bytes, protection,
           file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED, file, 0);
  if (address == MAP_FAILED) violation("the host has no room for the emulated memory");
  return static_cast<char*>(address);
}

uintptr_t reserve_addresses(uint64_t bytes) {
  const uint64_t alignment = bytes >= kSharingUnit ? kSharingUnit : 512;
  uintptr_t address = convoy::round_up(space().base, kSharingUnit);
  for (const auto& [start, size] : space().reserved) {
    if (address + bytes <= start) break;
    address = convoy::round_up(start + size, alignment);
  }
  if (address + bytes > space().base + kAddressSpace) violation("out of device addresses");
  space().reserved[address] = bytes;
  return address;
}

void free_addresses(uintptr_t address) { space().reserved.erase(address); }

std::pair<uintptr_t, uint64_t> reservation_of(uintptr_t address) {
  return *std::prev(space().reserved.upper_bound(address));
}

Allocation* allocate(Kind kind, uint64_t bytes, int gpu, Context* context, uintptr_t address) {
  Counts& counts = machine().counts;
  if (takes_device_memory(kind)) {
    if (counts.device_memory + bytes > machine().profile.memory) return nullptr;
    counts.device_memory += bytes;
  }
  if (kind == Kind::pinned) counts.pinned_memory += bytes;
  ++counts.allocations;

  Allocation made{kind, address, bytes, gpu, context};
  if (kind == Kind::device && bytes >= kSharingUnit) {
    put_in_a_file(made);
  } else {
    made.contents = map_memory(bytes, PROT_READ | PROT_WRITE);
  }
  // New memory is not zero. Filling all of it would only cost time.
  std::memset(made.contents, 0xcd, std::min<uint64_t>(bytes, 64 * convoy::kKiB));
  if (address == 0) {
    made.address = takes_device_memory(kind) ? reserve_addresses(bytes)
                                             : reinterpret_cast<uintptr_t>(made.contents);
  }
  return &add(made);
}

Allocation* register_host_memory(void* address, uint64_t bytes, Context& context) {
  const auto start = reinterpret_cast<uintptr_t>(address);
  const auto next = space().allocations.lower_bound(start);
  if (find_allocation(start) != nullptr ||
      (next != space().allocations.end() && next->first < start + bytes)) {
    return nullptr;
  }
  ++machine().counts.allocations;
  machine().counts.pinned_memory += bytes;
  auto* contents = static_cast<char*>(address);
  Allocation& host = add({Kind::registered, start, bytes, context.gpu, &context, contents});
  host.alias =
      add({Kind::alias, reserve_addresses(bytes), bytes, context.gpu, &context, contents}).address;
  return &host;
}

ExportedHandle export_allocation(Allocation& allocation) {
  allocation.exported = true;
  if (allocation.bytes % machine().profile.export_unit != 0 &&
      !machine().profile.shares_any_memory) {
    violation("exporting an allocation that is no multiple of 2 MiB shares its neighbours too");
  }
  // Only now, since a process may have more small allocations than files.
  if (allocation.header == nullptr) {
    char* contents = allocation.contents;
    put_in_a_file(allocation);
    std::memcpy(allocation.contents, contents, allocation.bytes);
    munmap(contents, allocation.bytes);
    allocation.cache.reset();
  }
  allocation.header->id = allocation.id;
  return {getpid(),      allocation.file,  allocation.gpu,
          allocation.id, allocation.bytes, allocation.address};
}

bool is_shadowed(const ExportedHandle& handle, const Context& context) {
  return std::any_of(space().allocations.begin(), space().allocations.end(),
                     [&](const auto& entry) {
                       const Allocation& known = entry.second;
                       return known.kind == Kind::imported && known.exporter == handle.pid &&
                              known.context == &context && known.header->id != handle.id &&
                              known.original < handle.address + handle.bytes &&
                              handle.address < known.original + known.bytes;
                     });
}

Allocation* import_allocation(const ExportedHandle& handle, Context& context) {
  ++machine().counts.opens;
  for (auto& [address, known] : space().allocations) {
    if (known.kind != Kind::imported || known.exporter != handle.pid ||
        known.header->id != handle.id || known.context->gpu != context.gpu) {
      continue;
    }
    if (known.context != &context) violation("a handle is opened by two contexts of one GPU");
    ++known.opened;
    return &known;
  }
  const std::string path =
      "/proc/" + std::to_string(handle.pid) + "/fd/" + std::to_string(handle.file);
  const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (file < 0) return nullptr;
  uint64_t id = 0;
  if (pread(file, &id, sizeof id, 0) != sizeof id || id != handle.id) {
    close(file);
    return nullptr;
  }
  Allocation made{Kind::imported, reserve_addresses(handle.bytes), handle.bytes, handle.gpu,
                  &context};
  map_shared(made, file);
  close(file);
  made.opened = 1;
  made.original = handle.address;
  ++machine().counts.open_handles;
  made.exporter = handle.pid;
  ++made.header->importers;
  return &add(made);
}

void release(Allocation& allocation) {
  const Allocation gone = std::move(allocation);
  space().allocations.erase(gone.address);
  Counts& counts = machine().counts;
  if (takes_device_memory(gone.kind)) counts.device_memory -= gone.bytes;
  if (gone.kind == Kind::pinned || gone.kind == Kind::registered)
    counts.pinned_memory -= gone.bytes;
  if (gone.kind != Kind::mapped) free_addresses(gone.address);

  if (gone.kind == Kind::registered) {
    if (msync(gone.contents, gone.bytes, MS_ASYNC) != 0) {
      violation("host memory was unmapped while it was registered");
    }
    release(*find_allocation(gone.alias));
  } else if (gone.header != nullptr) {
    if (gone.kind == Kind::imported) {
      --gone.header->importers;
      --counts.open_handles;
    } else {
      gone.header->freed = true;
      close(gone.file);
    }
    munmap(gone.header, kHeaderBytes + gone.bytes);
  } else if (gone.kind != Kind::alias) {
    munmap(gone.contents, gone.bytes);
  }
}

void release_all(const Context& context) {
  std::vector<uintptr_t> doomed;
  for (const auto& [address, allocation] : space().allocations) {
    if (allocation.context == &context && allocation.kind != Kind::alias) doomed.push_back(address);
  }
  for (const uintptr_t address : doomed) release(*find_allocation(address));
}

Allocation* find_allocation(uintptr_t address) {
  auto found = space().allocations.upper_bound(address);
  if (found == space().allocations.begin()) return nullptr;
  Allocation& allocation = (--found)->second;
  return address - allocation.address < allocation.bytes ? &allocation : nullptr;
}

bool is_device_address(uintptr_t address) { return address - space().base < kAddressSpace; }

uint64_t& link_counter(int gpu, const Allocation& allocation) {
  Counts& counts = machine().counts;
  if (allocation.on_host()) return counts.host_link_bytes;
  return allocation.gpu == gpu ? counts.local_bytes : counts.peer_bytes;
}

void require_backing(const Allocation& allocation) {
  if (allocation.kind == Kind::imported && allocation.header->freed) {
    violation("an access to a peer's memory that the peer has freed or reset");
  }
}

bool is_valid_range(uintptr_t address, uint64_t bytes) {
  for (const uintptr_t end = address + bytes; address < end;) {
    const Allocation* allocation = find_allocation(address);
    if (allocation == nullptr) return !is_device_address(address) && address + bytes == end;
    address = allocation->address + allocation->bytes;
    // Only the pieces of one reserved range continue each other.
    if (address < end && allocation->kind != Kind::mapped) return false;
  }
  return true;
}

void copy_memory(uintptr_t to, uintptr_t from, uint64_t bytes) {
  if (!is_valid_range(to, bytes) || !is_valid_range(from, bytes)) {
    violation("memory was freed while a copy was queued on it");
  }
  while (bytes > 0) {
    uint64_t length = bytes;
    const auto contents = [&](uintptr_t address, const Allocation* allocation) {
      if (allocation == nullptr) return reinterpret_cast<char*>(address);
      require_backing(*allocation);
      length = std::min(length, allocation->address + allocation->bytes - address);
      return allocation->contents + (address - allocation->address);
    };
    const Allocation* target = find_allocation(to);
    const Allocation* source = find_allocation(from);
    char* target_bytes = contents(to, target);
    const char* source_bytes = contents(from, source);
    std::memmove(target_bytes, source_bytes, length);

    const bool to_gpu = target != nullptr && !target->on_host();
    const bool from_gpu = source != nullptr && !source->on_host();
    if (to_gpu && from_gpu) link_counter(target->gpu, *source) += length;
    if (to_gpu != from_gpu) machine().counts.host_link_bytes += length;
    to += length;
    from += length;
    bytes -= length;
  }
}

}  // namespace emulator
