// The body of convoy_stage, whose one block stages a small call: it downloads the input, waits
// while the host makes the MPI call, and uploads the result.
#pragma once

#include "gpu/kernels/parking.h"
#include "gpu/kernels/sweep.h"

namespace convoy::gpu {

template <class Gpu>
class Stage {
 public:
  using Parameters = StageParameters;
  struct Shared {};

  CONVOY_KERNEL_PART Stage(const Parameters& parameters, Shared& /*shared*/) : p_(parameters) {
    if (!p_.parking.resumes && p_.downloads > 0) copy_each(0, p_.downloads);
    if (p_.downloads > 0 && p_.uploads > 0) {
      Gpu::each_thread(1, [&](unsigned) {
        Gpu::release();
        Gpu::poke(p_.downloaded, 1);
      });
    }
    since_ = Gpu::ticks();
  }

  CONVOY_KERNEL_PART bool turn() {
    if (p_.uploads == 0) return report<Gpu>(p_.parking, Parking::kFinished);
    uint64_t answer = 0;
    Gpu::each_thread(1, [&](unsigned) { answer = Gpu::poll(p_.answer); });
    if (Gpu::any(answer == Parameters::kUpload)) {
      Gpu::acquire(answer != 0);
      copy_each(p_.downloads, p_.uploads);
    } else if (!Gpu::any(answer == Parameters::kCancel)) {
      return wait_or_park<Gpu>(p_.parking, since_, Parking::kStart);
    }
    return report<Gpu>(p_.parking, Parking::kFinished);
  }

 private:
  CONVOY_KERNEL_PART void copy_each(unsigned first, unsigned count) const {
    CONVOY_ROLLED
    for (unsigned i = 0; i < count; ++i) {
      const Parameters::Copy& each = p_.copies[first + i];
      copy<Gpu>(Team{kThreadsPerBlock, 0}.turned(i, count),
                {each.ends, nullptr, 1, 1, 0, each.bytes});
    }
    Gpu::barrier();
  }

  const Parameters& p_;
  uint32_t since_;
};

}  // namespace convoy::gpu
