// Built by nvcc into machine code and PTX; by clang, without CUDA's headers, into PTX that old
// drivers and GPUs accept; and by clang, without ROCm's, into AMD code objects.
#include "gpu/kernels/move.h"
#include "gpu/kernels/run.h"
#include "gpu/kernels/stage.h"

#ifdef __HIP__
#include "gpu/kernels/amd.h"
#else
#include "gpu/kernels/nvidia.h"
#endif

namespace convoy::gpu {
namespace {

struct Gpu : Hardware {
  template <class Work>
  static CONVOY_KERNEL_PART void each_thread(unsigned count, const Work& work) {
    if (count >= kThreadsPerBlock || thread() < count) work(thread());
  }
  template <class T>
  static CONVOY_KERNEL_PART T load(const char* address) {
    return *in_global_memory(reinterpret_cast<const T*>(address));
  }
  template <class T>
  static CONVOY_KERNEL_PART void store(char* address, T value) {
    *in_global_memory(reinterpret_cast<T*>(address)) = value;
  }
  template <class T>
  static CONVOY_KERNEL_PART void share(T* address, T value) {
    *address = value;
  }
};

template <class Body>
CONVOY_KERNEL_PART void take_turns(const typename Body::Parameters& parameters) {
  __attribute__((shared)) typename Body::Shared shared;
  for (Body body(parameters, shared); body.turn();) {
  }
}

}  // namespace

CONVOY_KERNEL convoy_combine(CONVOY_PARAMETER CombineBatch batch) { combine<Gpu>(batch); }
CONVOY_KERNEL convoy_move(CONVOY_PARAMETER MoveBatch batch) { move<Gpu>(batch); }
CONVOY_KERNEL convoy_run(CONVOY_PARAMETER RunParameters run) { take_turns<Run<Gpu>>(run); }
CONVOY_KERNEL convoy_stage(CONVOY_PARAMETER StageParameters stage) {
  take_turns<Stage<Gpu>>(stage);
}

}  // namespace convoy::gpu
