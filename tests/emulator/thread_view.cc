#include "tests/emulator/thread_view.h"

#include <cstdio>

#include "base/error.h"

namespace emulator {
namespace {

[[noreturn]] void fault(Fault kind, const char* what, uintptr_t address) {
  std::fprintf(stderr, "emulator: a kernel made %s access at %p\n", what,
               reinterpret_cast<void*>(address));
  throw kind;  // NOLINT(misc-throw-by-value-catch-by-reference)
}

bool may_access(const Allocation& allocation, const Context* context) {
  switch (allocation.kind) {
    case Kind::registered:
      return allocation.reached_in_place;
    case Kind::managed:
    case Kind::pinned:
      return true;
    case Kind::pool:
    case Kind::mapped:
      return allocation.gpu == context->gpu;
    case Kind::device:
      return allocation.context == context || context->peers.count(allocation.context) > 0;
    default:
      return allocation.context == context;
  }
}

bool is_left_out(const char* file, int line) {
  const std::string& site = machine().profile.missing_fence;
  return !site.empty() && site == convoy::text(std::strrchr(file, '/') + 1, ":", line);
}

}  // namespace

ThreadView::State ThreadView::state_;

void ThreadView::enter_kernel(const Context& context, unsigned blocks, uint32_t now) {
  state_.context = &context;
  state_.blocks = blocks;
  state_.now = now;
  state_.has_written = false;
  state_.opened = 0;
}

void ThreadView::enter_block(unsigned number, BlockMemory* memory) {
  state_.block = number;
  state_.memory = memory;
  state_.has_released = false;
}

const ThreadView::Window& ThreadView::open_window(uintptr_t address, uint64_t bytes) {
  Allocation* allocation = find_allocation(address);
  if (allocation == nullptr || !may_access(*allocation, state_.context) ||
      address + bytes > allocation->address + allocation->bytes) {
    fault(Fault::illegal_address, "an illegal", address);
  }
  require_backing(*allocation);
  const bool imported = allocation->kind == Kind::imported;
  const bool remote = imported && allocation->gpu != state_.context->gpu;
  const bool far = imported || allocation->on_host();
  if (state_.memory != nullptr && !allocation->cache && (far || allocation->exported))
    allocation->cache = std::make_shared<Cache>(allocation->contents, allocation->bytes);
  const Profile& profile = machine().profile;
  Counts& counts = machine().counts;
  auto& to_peer = machine().side_effects.stores_to_peer;
  return state_.windows[state_.opened++ % state_.windows.size()] = {
             allocation->address,
             allocation->bytes,
             allocation->contents,
             &link_counter(state_.context->gpu, *allocation),
             remote ? &counts.peer_signal_bytes : &counts.other_signal_bytes,
             remote ? &to_peer[allocation->gpu % to_peer.size()]
                    : &machine().side_effects.local_stores,
             allocation->cache.get(),
             far ? BlockMemory::Reach::far : BlockMemory::Reach::near,
             allocation->on_host(),
             remote,
             remote && profile.loses("flags"),
             remote && profile.loses("writes"),
             remote && profile.loses("reads")};
}

const ThreadView::Window& ThreadView::window_of(const void* pointer, uint64_t bytes,
                                                uint64_t alignment, uint64_t* Window::* counter) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  if ((address & (alignment - 1)) != 0) fault(Fault::misaligned, "a misaligned", address);
  const Window* window = state_.windows.data();
  const Window* end = window + std::min(state_.opened, state_.windows.size());
  while (window != end &&
         (address < window->address || address + bytes > window->address + window->bytes))
    ++window;
  if (window == end) window = &open_window(address, bytes);
  *(window->*counter) += bytes;
  return *window;
}

const char* ThreadView::source(const char* address, uint64_t bytes, uint64_t alignment) {
  const Window& window = window_of(address, bytes, alignment);
  const uint64_t offset = reinterpret_cast<uintptr_t>(address) - window.address;
  // Without an error, as when an IOMMU sends it elsewhere.
  static const std::array<char, sizeof(convoy::gpu::LayoutNode)> elsewhere{};
  if (window.loses_reads) return elsewhere.data();
  if (state_.memory == nullptr) return window.contents + offset;
  state_.memory->before_load();
  if (window.on_host) state_.memory->before_far_load(window.contents + offset);
  return window.cache == nullptr ? window.contents + offset
                                 : window.cache->read(offset, bytes, state_.memory->acquired());
}

void ThreadView::barrier(const char* file, int line) {
  if (!is_left_out(file, line)) state_.memory->barrier();
}

void ThreadView::acquire(bool has_polled, const char* file, int line) {
  if (has_polled && !is_left_out(file, line) && !machine().profile.loses("acquires"))
    state_.memory->acquire();
}

void ThreadView::release(const char* file, int line) {
  state_.has_released = true;
  if (!is_left_out(file, line)) state_.memory->release();
}

}  // namespace emulator
