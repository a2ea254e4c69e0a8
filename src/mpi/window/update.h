#pragma once

#include "mpi/datatype/datatype.h"
#include "rma/update.h"

namespace convoy::mpi {

// What an atomic call does to a target of that type. Throws an MpiError if the op does not suit it.
rma::Update update_for(MPI_Op op, const Datatype& type);

}  // namespace convoy::mpi
