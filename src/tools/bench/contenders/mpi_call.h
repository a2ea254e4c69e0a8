#pragma once

#include "tools/bench/contenders/contender.h"

namespace convoy::bench {

enum class Through : uint8_t { convoy, underneath };

struct MpiArguments {
  void* input;
  void* output;
  MPI_Datatype type;
  MPI_Comm comm;
};

// The workload's collective in the workload's form, if there is such a function.
Call mpi_call(Through way, const Workload& workload, const MpiArguments& arguments);

}  // namespace convoy::bench
