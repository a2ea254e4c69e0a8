// What a vendor must supply for one GPU: single calls of its driver. Device does the rest.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "gpu/images.h"
#include "gpu/wiring.h"

namespace convoy::gpu {

using Uuid = std::array<unsigned char, 16>;
// A stream, event, module or function of the driver's.
using Handle = void*;
// In CUDA and HIP, 0 and 1 stand for the default stream, and 2 for the calling thread's.
constexpr uintptr_t kLastSpecialStream = 2;

// What lets another process open an allocation. Only its vendor knows what the bytes mean.
struct IpcHandle {
  std::array<char, 64> bytes{};
  int descriptor = -1;  // of this process, if the vendor needs one. The context's caller closes it.
};

enum class Use : uint8_t {
  plain,
  shared,  // other GPUs will write to it
  managed,
};

struct Status {
  const char* call = nullptr;
  int code = 0;  // 0 is success
};

constexpr const char* kFaultHint = "; the GPU has faulted, perhaps in earlier work";

// A row of blocks of kThreadsPerBlock threads, and the one parameter.
struct Launch {
  Handle function;
  void* parameter;
  size_t parameter_bytes;
  unsigned blocks;
  bool touches_managed = false;  // by the device's ManagedRanges
};

class Context {
 public:
  struct Facts {
    Vendor vendor;
    std::string name;
    Uuid uuid;
    BusId bus;
    // Whether a kernel's last fence and flag show all its work, as an event after it would.
    bool flags_show_completion;
    bool runs_processes_at_once;
    int multiprocessors;
    // Whether the drivers show that a network card can reach its memory.
    bool has_gpudirect = false;
    // For other processors. Without that, its images have only the kernels that never do.
    bool kernels_may_wait = true;
    bool has_fp64 = true;
    // Whether its vendor promises that it sees what a peer has written into the program's memory.
    bool sees_writes_of_peers = true;
    // Likewise, that a running kernel sees what a network card has written into its memory.
    bool sees_writes_of_cards = false;
    // Of the clock by which its kernels park.
    uint32_t ticks_per_microsecond = 1000;
    // Why a launch cannot be captured in a graph, or null.
    const char* capture_obstacle = nullptr;
  };

  virtual ~Context() = default;

  virtual std::string describe(const Status& status) const = 0;
  // Whether the process can no longer use the GPU.
  virtual bool is_sticky(const Status& status) const = 0;
  // Never used twice in a process; 0 for an unknown address. Safe after a reset.
  virtual Status buffer_id(const void* address, uint64_t& id) const = 0;
  // Leaves the thread as it was. The next two calls are made inside this.
  virtual void as_current(FunctionRef<void()> action) const = 0;
  virtual Status launch(const Launch& launch, Handle stream) const = 0;
  virtual Status is_capturing(Handle stream, bool& capturing) const = 0;
  // Likewise, and lifts the limits of graph captures. All calls below are made inside this.
  virtual void within(FunctionRef<void()> action) const = 0;

  virtual Status find_facts(Facts& facts) const = 0;

  virtual Status allocate(void*& address, uint64_t bytes, Use use) const = 0;
  virtual Status free(void* address) const = 0;
  virtual Status allocate_pinned(void*& address, uint64_t bytes) const = 0;
  virtual Status free_pinned(void* address) const = 0;
  virtual Status pin(void* address, uint64_t bytes) const = 0;
  virtual Status address_for_kernels(void* pinned, void*& address) const = 0;
  virtual Status unpin(void* address) const = 0;
  virtual Status range_of(const void* address, void*& base, uint64_t& bytes) const = 0;
  // From now on, the program's plain copies and memsets there are complete when they return.
  virtual void make_copies_synchronous(const void* /*address*/) const {}
  virtual Status share(void* base, IpcHandle& handle) const = 0;
  virtual Status open(const IpcHandle& handle, void*& address) const = 0;
  virtual Status close(void* address) const = 0;
  // Lets this GPU reach what another of the process has allocated. Nothing if the vendor cannot.
  virtual std::optional<Status> enable_peer_access(const Context& /*peer*/) const { return {}; }

  // The stream takes no part in the default stream's ordering.
  virtual Status create_stream(Handle& stream, bool urgent) const = 0;
  virtual Status destroy_stream(Handle stream) const = 0;
  virtual Handle default_stream() const = 0;
  virtual Status query_stream(Handle stream, bool& idle) const = 0;
  // Waits for all streams, the program's too.
  virtual Status synchronize() const = 0;
  // For benchmarks: makes a graph of what `work` queues in the stream.
  virtual Status capture(Handle& graph, Handle stream, FunctionRef<void()> work) const = 0;
  virtual Status replay(Handle graph, Handle stream) const = 0;
  virtual Status destroy_graph(Handle graph) const = 0;
  // Once it has happened, what came before it is visible to every processor.
  virtual Status create_event(Handle& event) const = 0;
  virtual Status destroy_event(Handle event) const = 0;
  virtual Status record(Handle event, Handle stream) const = 0;
  virtual Status query(Handle event, bool& happened) const = 0;
  virtual Status wait(Handle stream, Handle event) const = 0;
  virtual Status copy(void* to, const void* from, uint64_t bytes, Handle stream) const = 0;

  // The compiled kernels, in the order in which to try them. If there are none, `lack` says why.
  virtual std::vector<Image> images(std::string& lack) const = 0;
  virtual Status load_module(Handle& module, const Image& image) const = 0;
  virtual Status unload_module(Handle module) const = 0;
  virtual Status find_function(Handle& function, Handle module, const char* name) const = 0;
};

}  // namespace convoy::gpu
