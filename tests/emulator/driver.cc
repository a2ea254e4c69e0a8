#include "tests/emulator/driver.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <sstream>

#include "base/immortal.h"
#include "gpu/kernels/mailbox.h"

namespace emulator {
namespace {

uintptr_t number(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

Result queue_copy_keeping(void* to, const void* from, size_t bytes, Stream& stream,
                          const std::shared_ptr<std::vector<char>>& kept) {
  if (!is_valid_range(number(to), bytes) || !is_valid_range(number(from), bytes)) {
    return kInvalidValue;
  }
  return submit(stream, [=](Stream& target) {
    ++machine().counts.copies;
    target.enqueue([to, from, bytes, kept] { copy_memory(number(to), number(from), bytes); });
  });
}

void start_launch(const Function& function, unsigned blocks, const void* parameter,
                  Stream& stream) {
  const Kernel& kernel = *function.kernel;
  Counts& counts = machine().counts;
  ++counts.launches;
  if (stream.urgent) ++counts.urgent_launches;
  if (&kernel == find_kernel("convoy_run")) ++counts.run_launches;
  counts.parameter_bytes += kernel.parameter_bytes;
  const bool doomed = machine().launches_until_fault == 0;
  if (machine().launches_until_fault >= 0) --machine().launches_until_fault;
  if (doomed && machine().fault_kills) raise(SIGKILL);
  const auto grid = std::make_shared<Grid>(kernel, *function.context, blocks, parameter);
  const Mark launch = stream.enqueue([grid] { grid->retire(); });
  stream.waiting.back().until = [grid, doomed] {
    if (doomed) machine().fault = Fault::illegal_address;
    return grid->advance();
  };
  if (kernel.waits) run_unasked(launch);
}

}  // namespace

Driver& driver() { return convoy::immortal<Driver>(); }

uintptr_t next_handle() {
  static uintptr_t last = number(map_memory(uint64_t{1} << 28U, PROT_READ));
  return ++last;
}

Result start_driver(const char* visible) {
  if (driver().initialised) return kSuccess;
  ++machine().counts.initialisations;
  const auto add = [](int gpu) { driver().primaries.push_back(std::make_unique<Context>(gpu)); };
  if (visible != nullptr) {
    std::istringstream list(visible);
    for (int gpu = 0; list >> gpu && gpu >= 0 && gpu < machine().profile.gpus; list.ignore())
      add(gpu);
  } else {
    for (int gpu = 0; gpu < machine().profile.gpus; ++gpu) add(gpu);
  }
  driver().initialised = !driver().primaries.empty();
  return driver().initialised ? kSuccess : kNoDevice;
}

int ordinal_of(int gpu) {
  for (size_t i = 0; i < driver().primaries.size(); ++i) {
    if (driver().primaries[i]->gpu == gpu) return static_cast<int>(i);
  }
  return -1;
}

Result sticky_error() {
  if (machine().fault == Fault::none) return kSuccess;
  return machine().fault == Fault::misaligned ? kMisalignedAddress : kIllegalAddress;
}

void reset(Context& context) {
  driver().streams.remove_all(context);
  driver().events.remove_all(context);
  driver().modules.remove_all(context);
  driver().functions.remove_all(context);
  driver().graphs.remove_all(context);
  forget_unasked(context);
  context.reset();
  context.peers.clear();
  for (const std::unique_ptr<Context>& other : driver().primaries) other->peers.erase(&context);
}

Result enable_peer_access(Context& context, const Context& peer, unsigned flags) {
  if (flags != 0) return kInvalidValue;
  if (peer.gpu == context.gpu || machine().profile.refuses("peer")) return kNoPeerAccess;
  return context.peers.insert(&peer).second ? kSuccess : kPeerAccessAlreadyEnabled;
}

Result allocate_into(void** pointer, Kind kind, size_t bytes, Context& context) {
  if (const Result result = before_unsafe_call(); result != kSuccess) return result;
  if (bytes == 0) return kInvalidValue;
  // A program's own buffers are rarely whole sharing units, and Convoy's scratch always is.
  if (kind == Kind::device && machine().profile.refuses("alloc") && bytes % kSharingUnit == 0) {
    return kOutOfMemory;
  }
  const Allocation* made =
      allocate(kind, bytes, context.gpu, kind == Kind::pool ? nullptr : &context);
  if (made == nullptr) return kOutOfMemory;
  *pointer = reinterpret_cast<void*>(made->address);
  return kSuccess;
}

// A driver may or may not wait for queued work.
Result release_at(const void* pointer, std::initializer_list<Kind> kinds) {
  if (const Result result = before_unsafe_call(); result != kSuccess) return result;
  if (machine().profile.has_mode("free-waits")) current_context()->synchronize();
  Allocation* allocation = find_allocation(number(pointer));
  if (allocation == nullptr || allocation->address != number(pointer) ||
      std::count(kinds.begin(), kinds.end(), allocation->kind) == 0) {
    violation("memory is released twice, after a reset, or by the wrong call");
  }
  if (allocation->kind == Kind::imported) {
    if (--allocation->opened > 0) return kSuccess;
  } else if (allocation->header != nullptr && allocation->header->importers > 0 &&
             !machine().profile.shares_any_memory) {
    violation("memory is freed while another process has it open");
  }
  release(*allocation);
  return kSuccess;
}

Result register_at(void* pointer, size_t bytes, Context& context) {
  if ((number(pointer) | bytes) % 4096 != 0) violation("registering part of a page");
  if (const Result result = before_unsafe_call(); result != kSuccess) return result;
  if (machine().profile.refuses("pin")) return kNotSupported;
  if (machine().counts.pinned_memory + bytes > machine().profile.pinnable) return kOutOfMemory;
  return register_host_memory(pointer, bytes, context) == nullptr ? kAlreadyRegistered : kSuccess;
}

Result alias_of(void** mapped, const void* pointer) {
  const Allocation* allocation = find_allocation(number(pointer));
  if (allocation == nullptr || !allocation->on_host()) return kInvalidValue;
  const uintptr_t base = allocation->alias == 0 ? allocation->address : allocation->alias;
  *mapped = reinterpret_cast<void*>(base + (number(pointer) - allocation->address));
  return kSuccess;
}

Result range_of(void** base, size_t* bytes, const void* pointer) {
  const Allocation* allocation = find_allocation(number(pointer));
  if (allocation == nullptr) return kNotFound;
  if (base != nullptr) *base = reinterpret_cast<void*>(allocation->address);
  if (bytes != nullptr) *bytes = allocation->bytes;
  return kSuccess;
}

// An interior pointer silently gives the handle of the base.
Result export_at(void* handle, const void* pointer) {
  Allocation* allocation = find_allocation(number(pointer));
  if (allocation == nullptr || allocation->kind != Kind::device) return kInvalidValue;
  if (machine().profile.refuses("export")) return kNotSupported;
  const ExportedHandle exported = export_allocation(*allocation);
  std::memset(handle, 0, 64);
  std::memcpy(handle, &exported, sizeof exported);
  return kSuccess;
}

Result import_into(void** pointer, const void* handle, Context& context) {
  const auto exported = read_at<ExportedHandle>(static_cast<const char*>(handle), 0);
  const Profile& profile = machine().profile;
  if (const Result result = before_unsafe_call(); result != kSuccess) return result;
  if (exported.pid == getpid()) return kInvalidContext;
  if (profile.refuses("ipc")) return kInvalidValue;
  if (profile.refuses("peer") && exported.gpu != context.gpu) return kNoPeerAccess;
  if (is_shadowed(exported, context)) return kAlreadyMapped;
  const Allocation* allocation = import_allocation(exported, context);
  if (allocation == nullptr) violation("a handle is opened after its memory was freed");
  *pointer = reinterpret_cast<void*>(allocation->address);
  return kSuccess;
}

Result map_piece(void* pointer, size_t bytes, uint64_t ordinal) {
  const int gpu = driver().primaries.at(ordinal)->gpu;
  return allocate(Kind::mapped, bytes, gpu, nullptr, number(pointer)) ? kSuccess : kOutOfMemory;
}

void* create_stream(Context& context, bool blocking, int priority) {
  ++machine().counts.allocations;
  context.streams.push_back(std::make_shared<Stream>(context, blocking));
  context.streams.back()->urgent = priority < 0;
  return driver().streams.add(context, context.streams.back());
}

Stream& created_stream(void* handle) {
  Stream& stream = *driver().streams.get(handle);
  if (&stream.context != current_context()) violation("a stream is used in another context");
  return stream;
}

void destroy_stream(void* handle) {
  const Mark end = created_stream(handle).mark();
  end.complete();
  auto& streams = end.stream->context.streams;
  streams.erase(std::find(streams.begin(), streams.end(), end.stream));
  driver().streams.remove(handle);
}

void wait_for(const Mark& mark) {
  ++machine().counts.waits;
  mark.complete();
}

Result synchronize(Stream& stream) {
  const Result result = before_asking_after(stream);
  if (result == kSuccess) wait_for(stream.enqueue({}));
  return result;
}

Result synchronize(Context& context) {
  if (const Result result = before_synchronizing(context); result != kSuccess) return result;
  ++machine().counts.waits;
  context.synchronize();
  return kSuccess;
}

void* create_event(Context& context) {
  ++machine().counts.allocations;
  return driver().events.add(context, {&context, {}});
}

Result record_event(void* handle, Stream& stream) {
  Event& event = driver().events.get(handle);
  if (event.context != &stream.context) return kInvalidHandle;
  ++machine().counts.events;
  return record(event, stream);
}

Result query_event(void* handle) {
  Event& event = driver().events.get(handle);
  if (const Result result = before_asking_after(event); result != kSuccess) return result;
  return event.poll() ? kSuccess : kNotReady;
}

Result end_capture_into(void** graph, Stream& stream) {
  Graph nodes;
  const Result result = end_capture(stream, nodes);
  *graph = result == kSuccess ? driver().graphs.add(stream.context, std::move(nodes)) : nullptr;
  return result;
}

void* instantiate(void* graph, Context& context) {
  return driver().graphs.add(context, driver().graphs.get(graph));
}

Result launch_graph(void* graph, Stream& stream) {
  if (stream.capture) return before_asking_after(stream);
  Result result = kSuccess;
  for (const Node& node : driver().graphs.get(graph)) result = submit(stream, node);
  return result;
}

Result queue_copy(void* to, const void* from, size_t bytes, Stream& stream) {
  return queue_copy_keeping(to, from, bytes, stream, nullptr);
}

Result queue_upload(void* to, const void* from, size_t bytes, Stream& stream) {
  const auto* source = static_cast<const char*>(from);
  const auto staged = std::make_shared<std::vector<char>>(source, source + bytes);
  const Result result = queue_copy_keeping(to, staged->data(), bytes, stream, staged);
  Allocation* target = find_allocation(number(to));
  if (result != kSuccess || target == nullptr) return result;
  target->last_upload = stream.mark();
  if (target->sync_memops || stream.context.sync_memops) stream.mark().complete();
  return result;
}

Result set_sync_memops(const void* pointer) {
  Allocation* allocation = find_allocation(number(pointer));
  if (allocation == nullptr) return kInvalidValue;
  ++machine().side_effects.sync_memops;
  if (allocation->kind == Kind::mapped) return kNotSupported;
  allocation->sync_memops = true;
  allocation->last_upload.complete();
  return kSuccess;
}

Result find_function(void** handle, void* module, const char* name, Context& context) {
  const Signatures& signatures = driver().modules.get(module);
  const auto found = signatures.find(name);
  if (found == signatures.end()) return kNotFound;
  const Kernel* kernel = find_kernel(name);
  if (kernel == nullptr || kernel->parameter_bytes != found->second) {
    violation(std::string(name) + " takes other parameters in the image than on the host");
  }
  if (found->second > 4096) violation(std::string(name) + " has over 4096 bytes of parameters");
  *handle = driver().functions.add(context, {&context, kernel});
  return kSuccess;
}

Result queue_launch(void* handle, unsigned blocks, unsigned threads, const void* parameter,
                    Stream& stream) {
  const Function function = driver().functions.get(handle);
  const Kernel& kernel = *function.kernel;
  if (function.context != &stream.context) return kInvalidHandle;
  if (blocks == 0) return kInvalidValue;
  // The kernels count on it.
  if (threads != convoy::gpu::kThreadsPerBlock ||
      (kernel.waits ? blocks > convoy::gpu::kMaxBlocksWithMessages
                    : (blocks & (blocks - 1)) != 0)) {
    violation("a grid does not have the shape that its kernel needs");
  }
  const auto* bytes = static_cast<const char*>(parameter);
  return submit(stream,
                [function, blocks, copy = std::vector(bytes, bytes + kernel.parameter_bytes)](
                    Stream& target) { start_launch(function, blocks, copy.data(), target); });
}

Result query_stream(Stream& stream) {
  ++machine().counts.stream_queries;
  if (const Result result = before_asking_after(stream); result != kSuccess) return result;
  return stream.mark().advance() ? kSuccess : kNotReady;
}

}  // namespace emulator

using emulator::machine;

int emulator_current_gpu() {
  const std::lock_guard lock(machine().mutex);
  const emulator::Context* context = emulator::current_context();
  return context == nullptr ? -1 : context->gpu;
}

void emulator_enqueue(void* stream, const emulator::StartWork& start) {
  const std::lock_guard lock(machine().mutex);
  emulator::submit(emulator::stream_of(stream), [start](emulator::Stream& target) {
    target.enqueue({});
    target.waiting.back().until = start();
  });
}

void emulator_run_until(const std::atomic<bool>* flag, void* handle) {
  const std::lock_guard lock(machine().mutex);
  emulator::Stream& stream = handle != nullptr ? emulator::stream_of(handle)
                                               : *emulator::current_context()->default_stream;
  stream.enqueue({});
  stream.waiting.back().until = [flag] { return flag->load(); };
}

bool emulator_is_on_current_gpu(const void* address, size_t bytes) {
  const std::lock_guard lock(machine().mutex);
  const emulator::Allocation* allocation = emulator::find_allocation(emulator::number(address));
  return allocation != nullptr && emulator::is_valid_range(emulator::number(address), bytes) &&
         (allocation->gpu == emulator_current_gpu() || allocation->kind == emulator::Kind::managed);
}

void emulator_copy(void* to, const void* from, size_t bytes) {
  const std::lock_guard lock(machine().mutex);
  const uint64_t before = machine().counts.host_link_bytes;
  emulator::copy_memory(emulator::number(to), emulator::number(from), bytes);
  machine().counts.host_link_bytes = before;
}
