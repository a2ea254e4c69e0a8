#include "tests/emulator/kernels.h"

#include <array>
#include <cstdio>
#include <cstring>
#include <map>

#include "gpu/kernels/kernels.h"
#include "tests/emulator/machine.h"
#include "tests/emulator/memory.h"
#include "tests/emulator/streams.h"

namespace emulator {
namespace {

namespace gpu = convoy::gpu;

// An allocation that the running kernel has been found to have access to.
struct Window {
  uintptr_t address = 0;
  uint64_t bytes = 0;
  char* contents = nullptr;
  uint64_t* counter = nullptr;
  bool loses_writes = false;
  bool loses_reads = false;
};

// One launch runs at a time.
struct Launch {
  const Context* context;
  unsigned item;
  uint64_t thread;
  uint64_t threads;
  std::array<Window, 12> windows;
  size_t opened;
} launch;

[[noreturn]] void fault(Fault kind, const char* what, uintptr_t address) {
  std::fprintf(stderr, "emulator: a kernel made %s access at %p\n", what,
               reinterpret_cast<void*>(address));
  throw kind;  // NOLINT(misc-throw-by-value-catch-by-reference)
}

bool may_access(const Allocation& allocation) {
  switch (allocation.kind) {
    case Kind::registered:
      return false;
    case Kind::managed:
    case Kind::pinned:
      return true;
    case Kind::pool:
    case Kind::mapped:
      return allocation.gpu == launch.context->gpu;
    default:
      return allocation.context == launch.context;
  }
}

__attribute__((noinline)) const Window& open_window(uintptr_t address, uint64_t bytes) {
  const Allocation* allocation = find_allocation(address);
  if (allocation == nullptr || !may_access(*allocation) ||
      address + bytes > allocation->address + allocation->bytes) {
    fault(Fault::illegal_address, "an illegal", address);
  }
  require_backing(*allocation);
  const Profile& profile = machine().profile;
  const bool remote = allocation->kind == Kind::imported && allocation->gpu != launch.context->gpu;
  return launch.windows[launch.opened++ % launch.windows.size()] = {
             allocation->address,
             allocation->bytes,
             allocation->contents,
             &link_counter(launch.context->gpu, *allocation),
             remote && profile.loses("writes"),
             remote && profile.loses("reads")};
}

char* access(const char* pointer, uint64_t bytes, uint64_t alignment, bool writes) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  if ((address & (alignment - 1)) != 0) fault(Fault::misaligned, "a misaligned", address);
  const Window* window = nullptr;
  for (const Window& known : launch.windows) {
    if (address >= known.address && address + bytes <= known.address + known.bytes) {
      window = &known;
      break;
    }
  }
  if (window == nullptr) window = &open_window(address, bytes);
  *window->counter += bytes;
  // Without an error, as when an IOMMU sends it elsewhere.
  static std::array<char, sizeof(gpu::LayoutNode)> elsewhere;
  if (writes ? window->loses_writes : window->loses_reads) return elsewhere.data();
  return window->contents + (address - window->address);
}

struct Emulated {
  static unsigned item() { return launch.item; }
  static uint64_t thread() { return launch.thread; }
  static uint64_t threads() { return launch.threads; }
  template <class T>
  static T load(const char* address) {
    T value;
    std::memcpy(&value, access(address, sizeof(T), alignof(T), false), sizeof(T));
    return value;
  }
  template <class T>
  static void store(char* address, T value) {
    std::memcpy(access(address, sizeof(T), alignof(T), true), &value, sizeof(T));
  }
};

template <class Batch, void (*body)(const Batch&)>
Kernel kernel() {
  return {sizeof(Batch),
          [](const void* parameter) { body(*static_cast<const Batch*>(parameter)); }};
}

}  // namespace

void Kernel::run(const Context& context, const Grid& grid, const void* parameter) const {
  launch = {&context, 0, 0, uint64_t{grid.blocks} * grid.threads, {}, 0};
  try {
    // Backwards, which exposes a kernel that counts on any order among its threads.
    for (launch.item = grid.items; launch.item-- > 0;) {
      for (launch.thread = launch.threads; launch.thread-- > 0;) thread(parameter);
    }
  } catch (const Fault kind) {
    machine().fault = kind;
  }
}

const Kernel* find_kernel(const std::string& name) {
#define EMULATOR_KERNEL(O, T) \
  {"convoy_" #O "_" #T,       \
   kernel<gpu::CombineBatch, gpu::combine<Emulated, gpu::op::O, gpu::type::T>>()},
  static const auto* const all = new std::map<std::string, Kernel>{CONVOY_KERNELS(EMULATOR_KERNEL){
      "convoy_move", kernel<gpu::MoveBatch, gpu::move<Emulated>>()}};
  const auto found = all->find(name);
  return found == all->end() ? nullptr : &found->second;
}

}  // namespace emulator
