// Streams, events, copies, modules and launches.
#include "tests/emulator/cuda/face.h"
#include "tests/emulator/cuda/image.h"
#include "tests/emulator/memory.h"

using namespace emulator;        // NOLINT(google-build-using-namespace)
using namespace emulator::cuda;  // NOLINT(google-build-using-namespace)

Stream& emulator::stream_of(void* handle) {
  if (handle == nullptr) violation("stream 0 is ambiguous; name CU_STREAM_LEGACY");
  Context& context = *current_context();
  if (handle != CU_STREAM_PER_THREAD)
    return handle == CU_STREAM_LEGACY ? *context.default_stream : created_stream(handle);
  return context.stream_of_thread();
}

namespace {

// For the calls that only programs make, which mean the legacy stream by 0.
CUresult queue_for_program(CUstream handle, const std::function<void()>& action,
                           const std::function<bool()>& until = {}) {
  return with_context([&](Context&) {
    return submit(stream_of(handle != nullptr ? handle : CU_STREAM_LEGACY), [=](Stream& target) {
      target.enqueue(action);
      target.waiting.back().until = until;
    });
  });
}

}  // namespace

CUresult cuLaunchHostFunc(CUstream stream, void (*function)(void*), void* argument) {
  return with_context([&](Context&) {
    return submit_host_function(stream_of(stream != nullptr ? stream : CU_STREAM_LEGACY), function,
                                argument);
  });
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
  return queue_for_program(stream, [=] {
    const std::vector<unsigned> values(count, value);
    copy_memory(to, reinterpret_cast<uintptr_t>(values.data()), count * sizeof value);
  });
}

CUresult cuStreamWaitValue32_v2(CUstream stream, CUdeviceptr address, uint32_t least,
                                unsigned flags) {
  if (flags != 0) violation("this kind of wait is not emulated");
  return queue_for_program(stream, {}, [=] {
    uint32_t value = 0;
    copy_memory(reinterpret_cast<uintptr_t>(&value), address, sizeof value);
    return static_cast<int32_t>(value - least) >= 0;
  });
}

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  return with_context([&](Context&) {
    *least = 0;
    *greatest = -5;
  });
}

CUresult cuStreamCreateWithPriority(CUstream* handle, unsigned flags, int priority) {
  return with_context([&](Context& context) {
    *untyped(handle) = create_stream(context, flags != CU_STREAM_NON_BLOCKING, priority);
  });
}

CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
  return cuStreamCreateWithPriority(handle, flags, 0);
}

CUresult cuStreamDestroy_v2(CUstream handle) {
  return with_context([&](Context&) { destroy_stream(handle); });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return with_context([&](Context&) { return synchronize(stream_of(handle)); });
}

CUresult cuStreamQuery(CUstream handle) {
  return with_context([&](Context&) {
    --machine().counts.calls;
    return query_stream(stream_of(handle));
  });
}

CUresult cuStreamGetCtx(CUstream handle, CUcontext* context) {
  if (handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD)
    return with_context([&](Context& current) { *context = handle_of(&current); });
  return with_driver([&] { *context = handle_of(&driver().streams.get(handle)->context); });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
  return with_context(
      [&](Context&) { return wait_in(stream_of(stream), driver().events.get(event)); });
}

CUresult cuEventCreate(CUevent* handle, unsigned /*flags*/) {
  return with_context([&](Context& context) { *untyped(handle) = create_event(context); });
}

CUresult cuEventDestroy_v2(CUevent handle) {
  return with_context([&](Context&) { driver().events.remove(handle); });
}

CUresult cuEventRecord(CUevent handle, CUstream stream) {
  return with_context([&](Context&) { return record_event(handle, stream_of(stream)); });
}

CUresult cuEventQuery(CUevent handle) {
  return with_context([&](Context&) { return query_event(handle); });
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return with_context([&](Context&) {
    return queue_copy(as_pointer(to), as_pointer(from), bytes, stream_of(stream));
  });
}

CUresult cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t bytes) {
  const CUresult result =
      cuMemcpyAsync(reinterpret_cast<CUdeviceptr>(to), from, bytes, CU_STREAM_LEGACY);
  return result != CUDA_SUCCESS ? result : cuStreamSynchronize(CU_STREAM_LEGACY);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, size_t bytes) {
  return with_context([&](Context& context) {
    return queue_upload(as_pointer(to), from, bytes, *context.default_stream);
  });
}

CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  return with_context([&](Context& context) {
    if (machine().profile.refuses("image")) return CUDA_ERROR_NO_BINARY_FOR_GPU;
    Signatures signatures;
    const CUresult result = read_image(image, signatures);
    if (result != CUDA_SUCCESS) return result;
    ++machine().counts.allocations;
    *untyped(handle) = driver().modules.add(context, std::move(signatures));
    return CUDA_SUCCESS;
  });
}

CUresult cuModuleUnload(CUmodule handle) {
  return with_context([&](Context&) { driver().modules.remove(handle); });
}

CUresult cuModuleGetFunction(CUfunction* handle, CUmodule module, const char* name) {
  return with_context(
      [&](Context& context) { return find_function(untyped(handle), module, name, context); });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** extra) {
  if (grid_y != 1 || grid_z != 1 || block_y != 1 || block_z != 1 || shared_bytes != 0 ||
      extra != nullptr) {
    violation("this kind of launch is not emulated");
  }
  return with_context([&](Context&) {
    return queue_launch(handle, grid_x, block_x, parameters[0], stream_of(stream));
  });
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
  return with_context([&](Context&) { return begin_capture(stream_of(stream), mode); });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return with_context(
      [&](Context&) { return end_capture_into(untyped(graph), stream_of(stream)); });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  int number = 0;
  const CUresult result =
      with_context([&](Context&) { return capture_status(stream_of(stream), number); });
  *status = static_cast<CUstreamCaptureStatus>(number);
  return result;
}

// NOLINTNEXTLINE(google-runtime-int): as the header has it
CUresult cuGraphInstantiateWithFlags(CUgraphExec* made, CUgraph graph,
                                     unsigned long long /*flags*/) {
  return with_context([&](Context& context) { *untyped(made) = instantiate(graph, context); });
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
  return with_context([&](Context&) { return launch_graph(graph, stream_of(stream)); });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return with_driver([&] { driver().graphs.remove(graph); });
}

CUresult cuGraphExecDestroy(CUgraphExec graph) {
  return with_driver([&] { driver().graphs.remove(graph); });
}
