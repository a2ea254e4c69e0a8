#pragma once

#include "shim/functions.h"

namespace convoy::mpi {

void serve_collectives(shim::Connection& connection);

}  // namespace convoy::mpi
