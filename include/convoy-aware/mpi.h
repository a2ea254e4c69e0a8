/* Stands in front of the MPI's own mpi.h. Many programs look for mpi-ext.h only in Open MPI, so
 * over any other MPI they get its answers from here. */
#pragma GCC system_header

#include_next <mpi.h>
#ifndef OPEN_MPI
#include <mpi-ext.h>
#endif
