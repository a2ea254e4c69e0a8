#include "mpi/real.h"

#include <array>

#include "base/error.h"

namespace convoy::mpi {

void check(int result, const char* call) {
  if (result == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> message{};
  int length = 0;
  PMPI_Error_string(result, message.data(), &length);
  fail(call, " failed: ", message.data());
}

int class_of(int error) {
  int error_class = MPI_ERR_UNKNOWN;
  PMPI_Error_class(error, &error_class);
  return error_class;
}

void combine_across(MPI_Comm comm, MPI_Op op, int64_t* values, int count) {
  check(real<shim::kAllreduce>(MPI_IN_PLACE, values, count, MPI_INT64_T, op, comm),
        "MPI_Allreduce");
}

int first_rank_where(MPI_Comm comm, int rank, bool holds) {
  int64_t first = holds ? rank : INT64_MAX;
  combine_across(comm, MPI_MIN, &first, 1);
  return first == INT64_MAX ? -1 : static_cast<int>(first);
}

}  // namespace convoy::mpi
