// What the vendors' drivers have in common. A face checks what is peculiar to its vendor, and calls
// these with the machine's mutex held.
#pragma once

#include <cstring>
#include <map>
#include <string>

#include "tests/emulator/capture.h"
#include "tests/emulator/grid.h"
#include "tests/emulator/machine.h"
#include "tests/emulator/memory.h"
#include "tests/emulator/streams.h"

namespace emulator {

// An address that the host can read, as a driver's handles are.
uintptr_t next_handle();

// Handles are never used twice, so that a stale one is always noticed.
template <class Object>
class Handles {
 public:
  void* add(Context& owner, Object object) {
    const uintptr_t handle = next_handle();
    objects_.emplace(handle, Owned{&owner, std::move(object)});
    return reinterpret_cast<void*>(handle);
  }

  Object& get(const void* handle) {
    const auto found = objects_.find(reinterpret_cast<uintptr_t>(handle));
    if (found == objects_.end()) violation("a handle is used after it was destroyed or reset");
    return found->second.object;
  }
  void remove(const void* handle) {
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
};

// The bytes of parameters that each kernel takes, by its name.
using Signatures = std::map<std::string, size_t>;

struct Function {
  Context* context;
  const Kernel* kernel;
};

struct Driver {
  bool initialised = false;
  std::vector<std::unique_ptr<Context>> primaries;  // by ordinal
  Handles<std::shared_ptr<Stream>> streams;
  Handles<Event> events;
  Handles<Signatures> modules;
  Handles<Function> functions;
  Handles<Graph> graphs;  // instantiated or not
};

Driver& driver();

// Each face defines these two. The stream is one of the current context's.
Context* current_context();
Stream& stream_of(void* handle);

// `visible` lists the GPUs that the process sees, or is null for all.
Result start_driver(const char* visible);
// The process's number for one of the machine's GPUs, or -1 if it is hidden.
int ordinal_of(int gpu);
Result sticky_error();
void reset(Context& context);
Result enable_peer_access(Context& context, const Context& peer, unsigned flags);

Result allocate_into(void** pointer, Kind kind, size_t bytes, Context& context);
Result release_at(const void* pointer, std::initializer_list<Kind> kinds);
Result register_at(void* pointer, size_t bytes, Context& context);
Result alias_of(void** mapped, const void* pointer);
Result range_of(void** base, size_t* bytes, const void* pointer);
// A handle has 64 bytes.
Result export_at(void* handle, const void* pointer);
Result import_into(void** pointer, const void* handle, Context& context);
// Of virtual memory, on the GPU with this ordinal.
Result map_piece(void* pointer, size_t bytes, uint64_t ordinal);

void* create_stream(Context& context, bool blocking, int priority);
Stream& created_stream(void* handle);
void destroy_stream(void* handle);
void wait_for(const Mark& mark);
Result synchronize(Stream& stream);
Result synchronize(Context& context);
void* create_event(Context& context);
Result record_event(void* handle, Stream& stream);
Result query_event(void* handle);
Result end_capture_into(void** graph, Stream& stream);
void* instantiate(void* graph, Context& context);
Result launch_graph(void* graph, Stream& stream);
// Pageable memory is read and written late too: nothing promises otherwise.
Result queue_copy(void* to, const void* from, size_t bytes, Stream& stream);
// As a copy without "Async" does, which returns before the data has arrived.
Result queue_upload(void* to, const void* from, size_t bytes, Stream& stream);
// Such uploads to the allocation are complete, and later ones will be when they return.
Result set_sync_memops(const void* pointer);

Result find_function(void** handle, void* module, const char* name, Context& context);
Result queue_launch(void* handle, unsigned blocks, unsigned threads, const void* parameter,
                    Stream& stream);
Result query_stream(Stream& stream);

// Of a body that returns a vendor's code, one of the above, or nothing.
template <class Body, class... Arguments>
Result result_of(const Body& body, Arguments&... arguments) {
  if constexpr (std::is_void_v<decltype(body(arguments...))>) {
    body(arguments...);
    return kSuccess;
  } else {
    return static_cast<Result>(body(arguments...));
  }
}

template <class Body>
Result unless_faulted(const Body& body, Context& context) {
  if (sticky_error() != kSuccess) return sticky_error();
  const Result result = result_of(body, context);
  return sticky_error() != kSuccess ? sticky_error() : result;
}

// Where a call puts a handle or an address.
template <class Handle>
void** untyped(Handle* place) {
  static_assert(sizeof(Handle) == sizeof(void*));
  return reinterpret_cast<void**>(place);
}

// For the faces' readers of images.
template <class T>
T read_at(const char* bytes, size_t offset) {
  T value;
  std::memcpy(static_cast<void*>(&value), bytes + offset, sizeof value);
  return value;
}

}  // namespace emulator
