// Each of these puts one group of Convoy's functions in the place of the MPI's.
#pragma once

namespace convoy::mpi {

void serve_collectives();
void serve_point_to_point();
void serve_local_calls();
void serve_completion();
void serve_constructors();
void serve_queries();
void serve_hints();
void serve_extensions();
void guard_unserved_calls();
// Comes last, and stands in for each function that this MPI lacks.
void stand_in_for_missing_functions();

}  // namespace convoy::mpi
