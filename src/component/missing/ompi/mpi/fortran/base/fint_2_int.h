/* Open MPI's ompi/op/op.h includes this header, but installs may leave it out. It is needed only
 * by an inline function that the component does not call. */
#define OMPI_INT_2_FINT(number) ((MPI_Fint)(number))
