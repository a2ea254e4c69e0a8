// Streams, events, copies, modules and launches.
#include "tests/emulator/hip/face.h"

using namespace emulator;       // NOLINT(google-build-using-namespace)
using namespace emulator::hip;  // NOLINT(google-build-using-namespace)

Stream& emulator::stream_of(void* handle) {
  if (handle == reinterpret_cast<void*>(1)) violation("hipStreamLegacy needs ROCm 6.2");
  if (handle == hipStreamPerThread) return current_context()->stream_of_thread();
  return handle == nullptr ? *current_context()->default_stream : created_stream(handle);
}

hipError_t hipLaunchHostFunc(hipStream_t stream, void (*function)(void*), void* argument) {
  return with_context(
      [&](Context&) { return submit_host_function(stream_of(stream), function, argument); });
}

hipError_t hipDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return with_runtime([&] {
    *least = 1;
    *greatest = -1;
  });
}

hipError_t hipStreamCreateWithPriority(hipStream_t* handle, unsigned flags, int priority) {
  return with_context([&](Context& context) {
    *untyped(handle) = create_stream(context, flags != hipStreamNonBlocking, priority);
  });
}

hipError_t hipStreamDestroy(hipStream_t handle) {
  return with_context([&](Context&) { destroy_stream(handle); });
}

hipError_t hipStreamSynchronize(hipStream_t handle) {
  return with_context([&](Context&) { return synchronize(stream_of(handle)); });
}

hipError_t hipStreamQuery(hipStream_t handle) {
  return with_context([&](Context&) { return query_stream(stream_of(handle)); });
}

hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event, unsigned /*flags*/) {
  return with_context(
      [&](Context&) { return wait_in(stream_of(stream), driver().events.get(event)); });
}

hipError_t hipEventCreateWithFlags(hipEvent_t* handle, unsigned flags) {
  if ((flags & hipEventReleaseToSystem) == 0) {
    violation("without hipEventReleaseToSystem, an event does not show the data to other GPUs");
  }
  return with_context([&](Context& context) { *untyped(handle) = create_event(context); });
}

hipError_t hipEventDestroy(hipEvent_t handle) {
  return with_context([&](Context&) { driver().events.remove(handle); });
}

hipError_t hipEventRecord(hipEvent_t handle, hipStream_t stream) {
  return with_context([&](Context&) { return record_event(handle, stream_of(stream)); });
}

hipError_t hipEventQuery(hipEvent_t handle) {
  return with_context([&](Context&) { return query_event(handle); });
}

hipError_t hipMemcpyAsync(void* to, const void* from, size_t bytes, hipMemcpyKind kind,
                          hipStream_t stream) {
  if (kind != hipMemcpyDefault) violation("only hipMemcpyDefault is emulated");
  return with_context([&](Context&) { return queue_copy(to, from, bytes, stream_of(stream)); });
}

hipError_t hipMemcpy(void* to, const void* from, size_t bytes, hipMemcpyKind kind) {
  return with_context([&](Context& context) {
    Stream& stream = *context.default_stream;
    if (kind == hipMemcpyHostToDevice) return queue_upload(to, from, bytes, stream);
    const Result result = queue_copy(to, from, bytes, stream);
    wait_for(stream.mark());
    return result;
  });
}

hipError_t hipModuleLoadData(hipModule_t* handle, const void* image) {
  return with_context([&](Context& context) {
    if (machine().profile.refuses("image")) return kNoBinaryForGpu;
    Signatures signatures;
    const Result result = read_bundle(image, signatures);
    if (result != kSuccess) return result;
    ++machine().counts.allocations;
    *untyped(handle) = driver().modules.add(context, std::move(signatures));
    return kSuccess;
  });
}

hipError_t hipModuleUnload(hipModule_t handle) {
  return with_context([&](Context&) { driver().modules.remove(handle); });
}

hipError_t hipModuleGetFunction(hipFunction_t* handle, hipModule_t module, const char* name) {
  return with_context(
      [&](Context& context) { return find_function(untyped(handle), module, name, context); });
}

hipError_t hipModuleLaunchKernel(hipFunction_t handle, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned shared_bytes, hipStream_t stream,
                                 void** parameters, void** extra) {
  if (grid_y != 1 || grid_z != 1 || block_y != 1 || block_z != 1 || shared_bytes != 0 ||
      parameters != nullptr) {
    violation("this kind of launch is not emulated");
  }
  return with_context([&](Context&) {
    if (extra[0] != HIP_LAUNCH_PARAM_BUFFER_POINTER || extra[2] != HIP_LAUNCH_PARAM_BUFFER_SIZE ||
        extra[4] != HIP_LAUNCH_PARAM_END ||
        *static_cast<size_t*>(extra[3]) != driver().functions.get(handle).kernel->parameter_bytes) {
      return kInvalidValue;
    }
    if (rocm() == 5 && stream_of(stream).capture)
      violation("ROCm 5.2 would run this launch, and leave it out of the graph");
    return queue_launch(handle, grid_x, block_x, extra[1], stream_of(stream));
  });
}

int hipGetStreamDeviceId(hipStream_t stream) {
  const std::lock_guard lock(machine().mutex);
  return ordinal_of(stream == hipStreamPerThread ? current_context()->gpu
                                                 : driver().streams.get(stream)->context.gpu);
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
  return with_context([&](Context&) { return begin_capture(stream_of(stream), mode); });
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t* graph) {
  return with_context(
      [&](Context&) { return end_capture_into(untyped(graph), stream_of(stream)); });
}

hipError_t hipStreamIsCapturing(hipStream_t stream, hipStreamCaptureStatus* status) {
  int number = 0;
  const hipError_t result =
      with_context([&](Context&) { return capture_status(stream_of(stream), number); });
  *status = static_cast<hipStreamCaptureStatus>(number);
  return result;
}

hipError_t hipGraphInstantiate(hipGraphExec_t* made, hipGraph_t graph, hipGraphNode_t* /*culprit*/,
                               char* /*log*/, size_t /*log_bytes*/) {
  return with_context([&](Context& context) { *untyped(made) = instantiate(graph, context); });
}

hipError_t hipGraphLaunch(hipGraphExec_t graph, hipStream_t stream) {
  return with_context([&](Context&) { return launch_graph(graph, stream_of(stream)); });
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
  return with_runtime([&] { driver().graphs.remove(graph); });
}

hipError_t hipGraphExecDestroy(hipGraphExec_t graph) {
  return with_runtime([&] { driver().graphs.remove(graph); });
}
