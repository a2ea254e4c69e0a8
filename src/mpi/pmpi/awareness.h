// Whether the MPI underneath knows about GPUs.
#pragma once

#include "gpu/vendor.h"

namespace convoy::mpi {

// Its own answer to the queries that programs make.
bool mpi_says_yes(gpu::Vendor vendor);

// Whether Convoy gives a yes of its own.
bool convoy_says_yes(gpu::Vendor vendor);

// Whether it takes device pointers, by its own word or the user's.
bool mpi_is_aware_of(gpu::Vendor vendor);

// Whether device pointers in calls other than collectives go to MPI unchanged: because it says that
// it takes them, or because Convoy is disabled.
bool device_pointers_pass();

}  // namespace convoy::mpi
