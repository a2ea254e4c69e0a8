// Built by nvcc into machine code and PTX; by clang, without CUDA's headers, into PTX that old
// drivers and GPUs accept; by clang, without ROCm's, into AMD code objects; and into SPIR-V.
#include "gpu/kernels/copier.h"
#include "gpu/kernels/matcher.h"
#include "gpu/kernels/run.h"
#include "gpu/kernels/stage.h"

#if defined(__SPIRV__)
#include "gpu/kernels/spirv.h"
#elif defined(__HIP__)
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

template <class Body, class Parameters>
CONVOY_KERNEL_PART void take_turns(const Parameters& parameters, typename Body::Shared& shared) {
  for (Body body(parameters, shared); body.turn();) {
  }
}

}  // namespace

#ifdef __SPIRV__
CONVOY_KERNEL convoy_combine(const uint64_t* batch) {
  combine<Gpu>(Gpu::fetch<CombineBatch>(batch));
}
CONVOY_KERNEL convoy_move(const uint64_t* batch) { move<Gpu>(Gpu::fetch<MoveBatch>(batch)); }
#else
CONVOY_KERNEL convoy_combine(CONVOY_PARAMETER CombineBatch batch) {
  combine<Gpu>(Gpu::parameter(batch));
}
CONVOY_KERNEL convoy_move(CONVOY_PARAMETER MoveBatch batch) { move<Gpu>(Gpu::parameter(batch)); }
CONVOY_KERNEL convoy_run(CONVOY_PARAMETER RunParameters run) {
  union Shared {
    Run<Gpu>::Shared run;
    Matcher<Gpu>::Shared matcher;
    ChunkCopier<Gpu>::Shared copier;
  };
  __attribute__((shared)) Shared shared;
  const RunParameters& p = Gpu::parameter(run);
  if (Gpu::block() < p.messages.first_block) return take_turns<Run<Gpu> >(p, shared.run);
  if (Gpu::block() == p.messages.first_block) return take_turns<Matcher<Gpu> >(p, shared.matcher);
  take_turns<ChunkCopier<Gpu> >(p, shared.copier);
}
CONVOY_KERNEL convoy_stage(CONVOY_PARAMETER StageParameters stage) {
  Stage<Gpu>::Shared none;
  take_turns<Stage<Gpu> >(Gpu::parameter(stage), none);
}
#endif

}  // namespace convoy::gpu
