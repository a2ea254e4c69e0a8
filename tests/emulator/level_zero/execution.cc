// Immediate command lists, events, modules and launches.
#include <algorithm>
#include <optional>
#include <utility>

#include "base/immortal.h"
#include "gpu/kernel.h"
#include "gpu/kernels/parameters.h"
#include "tests/emulator/level_zero/face.h"

namespace emulator {
namespace ze {
namespace {

struct List {
  void* stream;
  Context* context;
  bool computes;
  bool synchronous;
  bool ends_in_work = false;
};

struct PoolEvent {
  std::optional<Event> signal;
  std::vector<Mark> waits;
};

struct KernelState {
  void* function;
  uint32_t group_size = 0;
  uint32_t reach = 0;
  const char* argument = nullptr;
};

struct Objects {
  Context nowhere{-1};
  Handles<List> lists;
  Handles<PoolEvent> events;
  Handles<KernelState> kernels;
  std::map<void*, Context*> module_owners;
};
Objects& objects() { return convoy::immortal<Objects>(); }

ze_result_t create_list(ze_context_handle_t, ze_device_handle_t device,
                        const ze_command_queue_desc_t* queue, ze_command_list_handle_t* list) {
  Context& context = *as_device(device).context;
  work_on(context);
  void* stream = create_stream(context, false,
                               queue->priority == ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH ? -1 : 0);
  *untyped(list) = objects().lists.add(context, {stream, &context, queue->ordinal == 1,
                                                 queue->mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS});
  return ZE_RESULT_SUCCESS;
}

ze_result_t destroy_list(ze_command_list_handle_t handle) {
  if (!stream_of(handle).mark().reached() && sticky_error() == kSuccess)
    violation("a command list is destroyed while it has work");
  destroy_stream(objects().lists.get(handle).stream);
  objects().lists.remove(handle);
  return ZE_RESULT_SUCCESS;
}

// Without a barrier between them, commands may run in any order.
template <class Queue>
ze_result_t append_work(ze_command_list_handle_t handle, ze_event_handle_t signal, uint32_t waits,
                        const Queue& queue) {
  if (signal != nullptr || waits > 0) violation("only barriers are emulated with events");
  List& list = objects().lists.get(handle);
  if (std::exchange(list.ends_in_work, !list.synchronous))
    violation("two commands have no barrier between them");
  Stream& stream = stream_of(handle);
  const Result result = queue(stream);
  if (list.synchronous) wait_for(stream.mark());
  return translate(result);
}

ze_result_t append_copy(ze_command_list_handle_t list, void* to, const void* from, size_t bytes,
                        ze_event_handle_t signal, uint32_t waits, ze_event_handle_t*) {
  return append_work(list, signal, waits,
                     [&](Stream& stream) { return queue_copy(to, from, bytes, stream); });
}

// The emulator has only the kernels with doubles.
convoy::gpu::CombineBatch as_if_with_fp64(convoy::gpu::CombineBatch batch) {
  if (traits(batch.kernel).needs_fp64) violation("a GPU without fp64 is given doubles");
  const auto narrow =
      read_at<convoy::gpu::ScalingIn<float>>(reinterpret_cast<const char*>(&batch.scaling), 0);
  batch.scaling = {narrow.factor, narrow.divisor};
  return batch;
}

uint32_t reach_needed_by(const char* batch, size_t bytes) {
  uint32_t needed = 0;
  const auto include = [&](const char* address) {
    const Allocation* allocation = find_allocation(reinterpret_cast<uintptr_t>(address));
    if (allocation == nullptr) return;
    needed |= allocation->kind == Kind::managed ? ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED
              : allocation->on_host()           ? ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST
                                                : ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE;
  };
  if (bytes == sizeof(convoy::gpu::CombineBatch)) {
    const auto all = read_at<convoy::gpu::CombineBatch>(batch, 0);
    for (unsigned i = 0; i < all.count; ++i) {
      const convoy::gpu::Piece& piece = all.pieces[i];
      std::for_each_n(all.operands + piece.first, piece.sources + piece.destinations, include);
    }
    return needed;
  }
  const auto all = read_at<convoy::gpu::MoveBatch>(batch, 0);
  for (unsigned i = 0; i < all.count; ++i) {
    include(all.moves[i].to.address);
    include(all.moves[i].from.address);
  }
  return needed;
}

ze_result_t append_launch(ze_command_list_handle_t list, ze_kernel_handle_t handle,
                          const ze_group_count_t* groups, ze_event_handle_t signal, uint32_t waits,
                          ze_event_handle_t*) {
  const KernelState kernel = objects().kernels.get(handle);
  if (!objects().lists.get(list).computes)
    violation("a kernel is given to a queue that only copies");
  const auto require_reachable = [batch = reinterpret_cast<uintptr_t>(kernel.argument)] {
    const Allocation* allocation = find_allocation(batch);
    if (allocation == nullptr || allocation->kind != Kind::pinned)
      violation("a batch is not in host USM");
  };
  require_reachable();
  const size_t bytes = driver().functions.get(kernel.function).kernel->parameter_bytes;
  const std::string batch(kernel.argument, bytes);
  const auto* combining = reinterpret_cast<const convoy::gpu::CombineBatch*>(kernel.argument);
  const uint32_t needed = reach_needed_by(kernel.argument, bytes);
  if ((kernel.reach & needed) != needed)
    violation("the memory that a batch names may not be resident");
  if ((kernel.reach & ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED) != 0)
    ++machine().side_effects.migrations;
  std::optional<convoy::gpu::CombineBatch> widened;
  if (has_mode("no-fp64") && bytes == sizeof *combining) widened = as_if_with_fp64(*combining);
  return append_work(list, signal, waits, [&](Stream& stream) {
    const Result result =
        queue_launch(kernel.function, groups->groupCountX, kernel.group_size,
                     widened ? static_cast<const void*>(&*widened) : kernel.argument, stream);
    stream.enqueue([=] {
      require_reachable();
      if (batch.compare(0, bytes, kernel.argument, bytes) != 0)
        violation("a batch is changed before its kernel has ended");
    });
    return result;
  });
}

ze_result_t append_barrier(ze_command_list_handle_t list, ze_event_handle_t signal, uint32_t waits,
                           ze_event_handle_t*) {
  if (waits > 0) violation("a barrier with events to wait for does not wait for earlier commands");
  objects().lists.get(list).ends_in_work = false;
  if (signal == nullptr) return translate(kSuccess);
  PoolEvent& event = objects().events.get(signal);
  if (event.signal) violation("an event is signalled again without a reset");
  ++machine().counts.events;
  Stream& stream = stream_of(list);
  event.signal = Event{&stream.context, stream.enqueue({})};
  return translate(kSuccess);
}

const Mark& mark_of(ze_event_handle_t handle) {
  const PoolEvent& event = objects().events.get(handle);
  if (!event.signal) violation("an event is awaited that nothing signals");
  return event.signal->mark;
}

ze_result_t append_waits(ze_command_list_handle_t list, uint32_t count, ze_event_handle_t* events) {
  for (uint32_t i = 0; i < count; ++i)
    objects().events.get(events[i]).waits.push_back(
        stream_of(list).enqueue({}, {mark_of(events[i])}));
  return translate(kSuccess);
}

ze_result_t create_pool(ze_context_handle_t, const ze_event_pool_desc_t* description, uint32_t,
                        ze_device_handle_t*, ze_event_pool_handle_t* pool) {
  if ((description->flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE) == 0)
    violation("the host cannot see these events");
  ++machine().counts.allocations;
  *untyped(pool) = reinterpret_cast<void*>(next_handle());
  return ZE_RESULT_SUCCESS;
}

ze_result_t create_pool_event(ze_event_pool_handle_t, const ze_event_desc_t* description,
                              ze_event_handle_t* event) {
  if ((description->signal & ZE_EVENT_SCOPE_FLAG_HOST) == 0)
    violation("an event of this scope does not show the data to the host");
  *untyped(event) = objects().events.add(objects().nowhere, {});
  return ZE_RESULT_SUCCESS;
}

ze_result_t query(ze_event_handle_t handle) {
  PoolEvent& event = objects().events.get(handle);
  const bool happened = event.signal && event.signal->poll();
  return happened || sticky_error() != kSuccess ? translate(kSuccess) : ZE_RESULT_NOT_READY;
}

ze_result_t await(ze_event_handle_t handle, uint64_t /*timeout*/) {
  wait_for(mark_of(handle));
  return translate(kSuccess);
}

ze_result_t reset_event(ze_event_handle_t handle) {
  PoolEvent& event = objects().events.get(handle);
  if (event.signal) event.waits.push_back(event.signal->mark);
  const auto is_reached = [](const Mark& mark) { return mark.reached(); };
  if (!std::all_of(event.waits.begin(), event.waits.end(), is_reached) &&
      sticky_error() == kSuccess)
    violation("an event is reset while a command list has yet to signal it or wait for it");
  event = {};
  return ZE_RESULT_SUCCESS;
}

ze_result_t create_module(ze_context_handle_t, ze_device_handle_t device,
                          const ze_module_desc_t* description, ze_module_handle_t* module,
                          ze_module_build_log_handle_t*) {
  constexpr uint32_t kMagic = 0x07230203;
  constexpr uint32_t kEntryPoint = 15;
  constexpr uint32_t kCapability = 17;
  constexpr uint32_t kFloat64 = 10;
  const auto* image = reinterpret_cast<const char*>(description->pInputModule);
  if (description->format != ZE_MODULE_FORMAT_IL_SPIRV || read_at<uint32_t>(image, 0) != kMagic)
    violation("the image is no SPIR-V");
  if (std::strstr(description->pBuildFlags, "greater-than-4GB") == nullptr)
    violation("the kernels would fail on large buffers");
  if (machine().profile.refuses("image")) return ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
  Signatures signatures;
  size_t at = 20;
  for (; at < description->inputSize; at += size_t{4} * read_at<uint16_t>(image, at + 2)) {
    const auto opcode = read_at<uint16_t>(image, at);
    if (opcode == kCapability && read_at<uint32_t>(image, at + 4) == kFloat64 &&
        has_mode("no-fp64"))
      return ZE_RESULT_ERROR_MODULE_BUILD_FAILURE;
    if (opcode == kEntryPoint)
      signatures[image + at + 12] = find_kernel(image + at + 12)->parameter_bytes;
  }
  if (at != description->inputSize) violation("the image ends within an instruction");
  ++machine().counts.allocations;
  *untyped(module) = driver().modules.add(*as_device(device).context, std::move(signatures));
  objects().module_owners[*module] = as_device(device).context;
  return ZE_RESULT_SUCCESS;
}

ze_result_t destroy_module(ze_module_handle_t module) {
  driver().modules.remove(module);
  return ZE_RESULT_SUCCESS;
}

ze_result_t create_kernel(ze_module_handle_t module, const ze_kernel_desc_t* description,
                          ze_kernel_handle_t* kernel) {
  Context& context = *objects().module_owners.at(module);
  void* function = nullptr;
  if (find_function(&function, module, description->pKernelName, context) != kSuccess)
    return ZE_RESULT_ERROR_INVALID_KERNEL_NAME;
  *untyped(kernel) = objects().kernels.add(context, {function});
  return ZE_RESULT_SUCCESS;
}

ze_result_t destroy_kernel(ze_kernel_handle_t kernel) {
  objects().kernels.remove(kernel);
  return ZE_RESULT_SUCCESS;
}

ze_result_t set_group_size(ze_kernel_handle_t kernel, uint32_t x, uint32_t y, uint32_t z) {
  objects().kernels.get(kernel).group_size = x * y * z;
  return ZE_RESULT_SUCCESS;
}

ze_result_t set_reach(ze_kernel_handle_t kernel, ze_kernel_indirect_access_flags_t flags) {
  objects().kernels.get(kernel).reach |= flags;  // as in Intel's driver
  return ZE_RESULT_SUCCESS;
}

ze_result_t set_argument(ze_kernel_handle_t kernel, uint32_t index, size_t bytes,
                         const void* value) {
  if (index != 0 || bytes != sizeof(void*)) return ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE;
  objects().kernels.get(kernel).argument = *static_cast<const char* const*>(value);
  return ZE_RESULT_SUCCESS;
}

}  // namespace
}  // namespace ze

Stream& stream_of(void* handle) {
  const ze::List& list = ze::objects().lists.get(handle);
  ze::work_on(*list.context);
  return created_stream(list.stream);
}

}  // namespace emulator

using namespace emulator::ze;  // NOLINT(google-build-using-namespace)

EMULATOR_ZE_TABLE(CommandList, command_list) {
  table->pfnCreateImmediate = kLocked<create_list>;
  table->pfnDestroy = kLocked<destroy_list>;
  table->pfnAppendMemoryCopy = kLocked<append_copy>;
  table->pfnAppendLaunchKernel = kLocked<append_launch>;
  table->pfnAppendBarrier = kLocked<append_barrier>;
  table->pfnAppendWaitOnEvents = kLocked<append_waits>;
  return ZE_RESULT_SUCCESS;
}

EMULATOR_ZE_TABLE(EventPool, event_pool) {
  table->pfnCreate = kLocked<create_pool>;
  return ZE_RESULT_SUCCESS;
}

EMULATOR_ZE_TABLE(Event, event) {
  table->pfnCreate = kLocked<create_pool_event>;
  table->pfnQueryStatus = kLocked<query>;
  table->pfnHostSynchronize = kLocked<await>;
  table->pfnHostReset = kLocked<reset_event>;
  return ZE_RESULT_SUCCESS;
}

EMULATOR_ZE_TABLE(Module, module) {
  table->pfnCreate = kLocked<create_module>;
  table->pfnDestroy = kLocked<destroy_module>;
  return ZE_RESULT_SUCCESS;
}

EMULATOR_ZE_TABLE(Kernel, kernel) {
  table->pfnCreate = kLocked<create_kernel>;
  table->pfnDestroy = kLocked<destroy_kernel>;
  table->pfnSetGroupSize = kLocked<set_group_size>;
  table->pfnSetIndirectAccess = kLocked<set_reach>;
  table->pfnSetArgumentValue = kLocked<set_argument>;
  return ZE_RESULT_SUCCESS;
}
