// Where a rank has several edges to one peer, MPIs differ in which block goes where, and even their
// functions do. A program must get one order on every route, so Convoy copies that of its MPI.
#pragma once

#include "mpi/decode/neighbours.h"
#include "mpi/pmpi/function.h"

namespace convoy::mpi {

// The indices of the sources, in the order in which this function receives from them. It sends in
// the order of the destinations.
std::vector<size_t> order_of_receives(Function function, const Neighbours& neighbours);

}  // namespace convoy::mpi
