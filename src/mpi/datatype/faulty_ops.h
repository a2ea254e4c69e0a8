// Some MPIs get predefined ops wrong on some integers: Open MPI's AVX ops saturate sums of 8 and 16
// bits, and MPICH 4.0 compares unsigned numbers as signed. A staged call must have the engine's
// answer, so there MPI gets an op of Convoy's. It does on every rank, whatever its memory, since an
// MPI may choose its algorithm by the kind of op.
#pragma once

#include "mpi/pmpi/mpi_bootstrap.h"

namespace convoy::mpi {

// Collective, as Convoy starts. It tries each op on each type.
void find_faulty_ops(const Bootstrap& everyone);
void free_stand_in_ops();

bool has_faulty_ops(MPI_Datatype type);
// The op itself, or Convoy's in its place.
MPI_Op sound_op(MPI_Op op, MPI_Datatype type);

}  // namespace convoy::mpi
