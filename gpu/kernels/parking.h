// A kernel that waits is a class with a constructor and `bool turn()`, which takes one step or
// looks once whether it may. Its block takes turns until that returns false.
#pragma once

#include "gpu/kernels/device_plan.h"
#include "gpu/kernels/team.h"

namespace convoy::gpu {

template <class Gpu>
CONVOY_KERNEL_PART uint64_t first_place(const Parking& parking) {
  return parking.resumes ? Gpu::peek(parking.reports + kMaxBlocks + Gpu::block()) : Parking::kStart;
}

// Comes after a barrier, and is the block's last act. Returns what turn() must.
template <class Gpu>
CONVOY_KERNEL_PART bool report(const Parking& parking, uint64_t place) {
  Gpu::each_thread(1, [&](unsigned) {
    Gpu::release();
    Gpu::poke(parking.reports + Gpu::block(), place);
  });
  return false;
}

// For a block that has been waiting since then. Returns what turn() must.
template <class Gpu>
CONVOY_KERNEL_PART bool wait_or_park(const Parking& parking, uint32_t since, uint64_t place) {
  return !Gpu::any(Gpu::ticks() - since >= parking.patience) || report<Gpu>(parking, place);
}

}  // namespace convoy::gpu
