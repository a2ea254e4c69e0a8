// What the files of the stand-in libcuda share.
#pragma once

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <map>
#include <memory>

#include "tests/emulator/cuda/image.h"
#include "tests/emulator/kernels.h"
#include "tests/emulator/machine.h"
#include "tests/emulator/streams.h"

namespace emulator::cuda {

// Handles are never used twice, so that a stale one is always noticed.
template <class Handle, class Object>
class Handles {
 public:
  Handle add(Context& owner, Object object) {
    objects_.emplace(++last_, Owned{&owner, std::move(object)});
    return reinterpret_cast<Handle>(last_);
  }
  Object& get(Handle handle) {
    const auto found = objects_.find(reinterpret_cast<uintptr_t>(handle));
    if (found == objects_.end()) violation("a handle is used after it was destroyed or reset");
    return found->second.object;
  }
  void remove(Handle handle) {
    get(handle);
    objects_.erase(reinterpret_cast<uintptr_t>(handle));
  }
  void remove_all(const Context& owner) {
    for (auto entry = objects_.begin(); entry != objects_.end();) {
      entry = entry->second.owner == &owner ? objects_.erase(entry) : std::next(entry);
    }
  }

 private:
  struct Owned {
    const Context* owner;
    Object object;
  };

  std::map<uintptr_t, Owned> objects_;
  uintptr_t last_ = 0x1000;
};

struct Function {
  Context* context;
  const Kernel* kernel;
};

struct Driver {
  bool initialised = false;
  std::vector<std::unique_ptr<Context>> primaries;  // by ordinal
  Handles<CUstream, std::shared_ptr<Stream>> streams;
  Handles<CUevent, Event> events;
  Handles<CUmodule, Signatures> modules;
  Handles<CUfunction, Function> functions;
};

Driver& driver();
Context* current_context();
CUresult sticky_error();
// The process's number for one of the machine's GPUs, or -1 if it is hidden.
int ordinal_of(int gpu);
// Of the current context.
Stream& stream_of(CUstream handle);

inline CUcontext handle_of(Context* context) { return reinterpret_cast<CUcontext>(context); }

// Every entry point runs inside one of these two.
template <class Body>
CUresult with_driver(const Body& body) {
  const std::lock_guard lock(machine().mutex);
  return driver().initialised ? body() : CUDA_ERROR_NOT_INITIALIZED;
}

template <class Body>
CUresult with_context(const Body& body) {
  return with_driver([&] {
    Context* context = current_context();
    if (context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
    if (!context->active) return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    if (sticky_error() != CUDA_SUCCESS) return sticky_error();
    const CUresult result = body(*context);
    return sticky_error() != CUDA_SUCCESS ? sticky_error() : result;
  });
}

}  // namespace emulator::cuda
