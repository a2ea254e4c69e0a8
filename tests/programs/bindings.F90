! In-place sums through the Fortran binding that BINDING names: 1, 2 or 3.
program bindings
#if BINDING == 2
  use mpi
#elif BINDING == 3
  use mpi_f08
#endif
  implicit none
#if BINDING == 1
  include 'mpif.h'
#endif
#if BINDING == 3
  type(MPI_Request) :: requests(2)
  type(MPI_Datatype) :: types(2)
#else
  integer :: requests(2), types(2)
#endif
  integer :: ranks, error, counts(2), places(2)
  integer, asynchronous :: values(262144), sent(262144), received(262144)

  call MPI_Init(error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  if (ranks /= 2) stop 2
  values = 1
  call MPI_Allreduce(MPI_IN_PLACE, values, size(values), MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  call MPI_Iallreduce(MPI_IN_PLACE, values, size(values), MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, &
                      requests(1), error)

  ! The bindings treat a request with arrays of types in ways of their own.
  sent = 7
  counts = size(sent) / 2
  places = [0, 2 * size(sent)]
  types = MPI_INTEGER
  call MPI_Ialltoallw(sent, counts, places, types, received, counts, places, types, MPI_COMM_WORLD, &
                      requests(2), error)
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
  if (requests(1) /= MPI_REQUEST_NULL) stop 3
  call MPI_Finalize(error)
  if (any(values /= 4) .or. any(received /= 7)) stop 1
end program bindings
