/* As programs do that need a GPU-aware MPI, it refuses to build without one. */
#include <cuda.h>
#include <mpi.h>
#include <stdio.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

#if !defined(MPIX_CUDA_AWARE_SUPPORT) || !MPIX_CUDA_AWARE_SUPPORT
#error This program needs a CUDA-aware MPI.
#endif

enum { kCount = 1 << 18 };

int main(int argc, char** argv) {
  static int values[kCount];
  int ranks = 0;
  CUcontext context = NULL;
  CUdeviceptr on_gpu = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (MPIX_Query_cuda_support() != 1) MPI_Abort(MPI_COMM_WORLD, 2);
  for (int i = 0; i < kCount; ++i) values[i] = i;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  cuMemAlloc(&on_gpu, sizeof values);
  cuMemcpyHtoD(on_gpu, values, sizeof values);
  MPI_Allreduce(MPI_IN_PLACE, (void*)on_gpu, kCount, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  cuMemcpyDtoH(values, on_gpu, sizeof values);
  int wrong = 0;
  for (int i = 0; i < kCount; ++i) wrong += values[i] != i * ranks;
  printf("%d sums are wrong\n", wrong);
  MPI_Finalize();
  return wrong != 0;
}
