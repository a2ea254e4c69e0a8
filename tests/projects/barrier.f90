! It names no symbol of Convoy's, so a linker would leave that library out if it could.
program barrier
  use mpi
  integer :: error
  call MPI_Init(error)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_Finalize(error)
end program
