// Streams, events, copies, modules and launches.
#include <algorithm>
#include <cstring>

#include "tests/emulator/cuda/face.h"
#include "tests/emulator/memory.h"

namespace emulator::cuda {

Stream& stream_of(CUstream handle) {
  if (handle == nullptr) violation("stream 0 is ambiguous; name CU_STREAM_LEGACY");
  if (handle == CU_STREAM_LEGACY) return *current_context()->default_stream;
  Stream& stream = *driver().streams.get(handle);
  if (&stream.context != current_context()) violation("a stream is used in another context");
  return stream;
}

}  // namespace emulator::cuda

using namespace emulator;        // NOLINT(google-build-using-namespace)
using namespace emulator::cuda;  // NOLINT(google-build-using-namespace)

namespace {

// Pageable memory is read and written late too: nothing promises otherwise.
CUresult copy(uintptr_t to, uintptr_t from, size_t bytes, CUstream stream, bool wait,
              const std::shared_ptr<std::vector<char>>& keep = {}) {
  return with_context([&](Context&) {
    if (!is_valid_range(to, bytes) || !is_valid_range(from, bytes)) return CUDA_ERROR_INVALID_VALUE;
    ++machine().counts.copies;
    const Mark end =
        stream_of(stream).enqueue([to, from, bytes, keep] { copy_memory(to, from, bytes); });
    if (wait) {
      ++machine().counts.waits;
      end.complete();
    }
    return CUDA_SUCCESS;
  });
}

}  // namespace

CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
  return with_context([&](Context& context) {
    ++machine().counts.allocations;
    context.streams.push_back(std::make_shared<Stream>(context, flags != CU_STREAM_NON_BLOCKING));
    *handle = driver().streams.add(context, context.streams.back());
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamDestroy_v2(CUstream handle) {
  return with_context([&](Context& context) {
    const Mark end = stream_of(handle).mark();
    end.complete();
    context.streams.erase(std::find(context.streams.begin(), context.streams.end(), end.stream));
    driver().streams.remove(handle);
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return with_context([&](Context&) {
    ++machine().counts.waits;
    stream_of(handle).enqueue({}).complete();
    return CUDA_SUCCESS;
  });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
  return with_context([&](Context&) {
    stream_of(stream).enqueue({}, {driver().events.get(event).mark});
    return CUDA_SUCCESS;
  });
}

CUresult cuEventCreate(CUevent* handle, unsigned /*flags*/) {
  return with_context([&](Context& context) {
    ++machine().counts.allocations;
    *handle = driver().events.add(context, {&context, {}});
    return CUDA_SUCCESS;
  });
}

CUresult cuEventDestroy_v2(CUevent handle) {
  return with_context([&](Context&) {
    driver().events.remove(handle);
    return CUDA_SUCCESS;
  });
}

CUresult cuEventRecord(CUevent handle, CUstream stream) {
  return with_context([&](Context& context) {
    Event& event = driver().events.get(handle);
    if (event.context != &context) return CUDA_ERROR_INVALID_HANDLE;
    event = {&context, stream_of(stream).enqueue({})};
    return CUDA_SUCCESS;
  });
}

CUresult cuEventQuery(CUevent handle) {
  return with_context([&](Context&) {
    return driver().events.get(handle).poll() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
  });
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy(to, from, bytes, stream, false);
}

CUresult cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t bytes) {
  return copy(reinterpret_cast<uintptr_t>(to), from, bytes, CU_STREAM_LEGACY, true);
}

// These two return before the data has arrived.
CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return copy(to, from, bytes, CU_STREAM_LEGACY, false);
}

CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, size_t bytes) {
  const auto* source = static_cast<const char*>(from);
  const auto staged = std::make_shared<std::vector<char>>(source, source + bytes);
  return copy(to, reinterpret_cast<uintptr_t>(staged->data()), bytes, CU_STREAM_LEGACY, false,
              staged);
}

CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  return with_context([&](Context& context) {
    if (machine().profile.refuses("image")) return CUDA_ERROR_NO_BINARY_FOR_GPU;
    Signatures signatures;
    const CUresult result = read_image(image, signatures);
    if (result != CUDA_SUCCESS) return result;
    ++machine().counts.allocations;
    *handle = driver().modules.add(context, std::move(signatures));
    return CUDA_SUCCESS;
  });
}

CUresult cuModuleUnload(CUmodule handle) {
  return with_context([&](Context&) {
    driver().modules.remove(handle);
    return CUDA_SUCCESS;
  });
}

CUresult cuModuleGetFunction(CUfunction* handle, CUmodule module, const char* name) {
  return with_context([&](Context& context) {
    const Signatures& signatures = driver().modules.get(module);
    const auto found = signatures.find(name);
    if (found == signatures.end()) return CUDA_ERROR_NOT_FOUND;
    const Kernel* kernel = find_kernel(name);
    if (kernel == nullptr || kernel->parameter_bytes != found->second) {
      violation(std::string(name) + " takes other parameters in the image than on the host");
    }
    if (found->second > 4096) violation(std::string(name) + " has over 4096 bytes of parameters");
    *handle = driver().functions.add(context, {&context, kernel});
    return CUDA_SUCCESS;
  });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** extra) {
  return with_context([&](Context& context) {
    const Function function = driver().functions.get(handle);
    if (function.context != &context) return CUDA_ERROR_INVALID_HANDLE;
    if (grid_x == 0 || grid_y == 0 || grid_y > 65535 || block_x == 0 || block_x > 1024) {
      return CUDA_ERROR_INVALID_VALUE;
    }
    if (grid_z != 1 || block_y != 1 || block_z != 1 || shared_bytes != 0 || extra != nullptr) {
      violation("this kind of launch is not emulated");
    }
    ++machine().counts.launches;
    std::vector<uint64_t> parameter(function.kernel->parameter_bytes / sizeof(uint64_t));
    std::memcpy(parameter.data(), parameters[0], function.kernel->parameter_bytes);
    const bool doomed = machine().launches_until_fault == 0;
    if (machine().launches_until_fault >= 0) --machine().launches_until_fault;
    stream_of(stream).enqueue([=, grid = Grid{grid_x, grid_y, block_x}] {
      if (doomed) {
        machine().fault = Fault::illegal_address;
      } else {
        function.kernel->run(*function.context, grid, parameter.data());
      }
    });
    return CUDA_SUCCESS;
  });
}
