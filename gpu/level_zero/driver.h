#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "gpu/level_zero/api.h"

namespace convoy::gpu::ze {

// An event of the driver's, from one reset to the next. Whoever may yet signal it, or wait for it,
// must hold it.
struct Signal {
  explicit Signal(Handle own) : event(own) {}

  Handle event;
  std::atomic<bool> happened = false;  // as far as the host knows
};

// A card, or one of its tiles.
struct Gpu {
  Handle handle;
  std::string name;
  Uuid uuid;
  BusId bus;
  std::vector<Handle> tiles;  // if it spans several
};

// One running driver, and the context that Convoy has in it for all its GPUs. It is never
// destroyed.
class Driver {
 public:
  // Null if it has no Intel GPU.
  static std::unique_ptr<Driver> meet(const Api& api, Handle handle);

  const Api& api() const { return api_; }
  Handle context() const { return context_; }
  // As the program counts them.
  const std::vector<Handle>& roots() const { return roots_; }
  Gpu describe(Handle device) const;
  // Level Zero does not promise it, but Intel's driver does so, and every GPU-aware MPI counts on
  // it.
  bool shows_other_contexts_memory() const { return shows_others_; }

  Status take_signal(std::shared_ptr<Signal>& signal);
  Status query(Signal& signal) const;

  // Kernels find the pages at the same address.
  Status pin(void* address, uint64_t bytes);
  Status unpin(void* address);

 private:
  explicit Driver(const Api& api) : api_(api) {}
  bool try_another_context(Handle handle) const;
  Status make_events();

  const Api& api_;
  Handle context_ = nullptr;
  std::vector<Handle> roots_;
  bool shows_others_ = false;
  bool can_pin_ = false;

  std::mutex mutex_;
  std::vector<Handle> idle_events_;
  std::map<char*, uint64_t> pinned_;
};

}  // namespace convoy::gpu::ze
