#pragma once

#include <optional>

#include "mpi/pmpi/generic_call.h"

namespace convoy::mpi {

// Any point-to-point call that Convoy may have a part in. If it is blocking and MPI has made it
// already, on host memory, that is its `result`.
int serve_message(const GenericCall& call, std::optional<int> result = std::nullopt);

}  // namespace convoy::mpi
