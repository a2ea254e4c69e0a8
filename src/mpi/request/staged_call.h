#pragma once

#include "mpi/comm/record.h"
#include "mpi/request/request.h"
#include "mpi/staging/staging.h"

namespace convoy::mpi {

// What is known of a staged call once MPI has it.
struct StagedCall {
  Staging staging;
  Record record;
  Reason reason;
  uint64_t bytes = 0;
  uint64_t earlier_bytes = 0;  // that other calls of MPI's have moved for this one

  void start_write_back(int error);
  void finish(Waiter& waiter);
};

// Makes the MPI call, which `call` does, with the copies before and after it. For a nonblocking or
// persistent call, it gives the program a request that makes them.
int run_staged(const Site& site, StagedCall staged, FunctionRef<int()> call);

// For managed memory that MPI gets as it is. The program's stream may still be at work on it.
void await_program_stream(Function function, const gpu::Place& place);

}  // namespace convoy::mpi
