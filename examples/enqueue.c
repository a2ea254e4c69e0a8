/* Queues a sum in a CUDA stream, between the copies that give it its input and fetch its result. */
#include <cuda.h>
#include <mpi.h>
#include <stdio.h>

static void check(CUresult result) {
  if (result != CUDA_SUCCESS) MPI_Abort(MPI_COMM_WORLD, (int)result);
}

static void use_gpu(int rank) {
  int gpus = 0;
  CUdevice gpu = 0;
  CUcontext context = NULL;
  check(cuInit(0));
  check(cuDeviceGetCount(&gpus));
  check(cuDeviceGet(&gpu, rank % gpus));
  check(cuDevicePrimaryCtxRetain(&context, gpu));
  check(cuCtxSetCurrent(context));
}

int main(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  use_gpu(rank);

  CUstream stream = NULL;
  CUdeviceptr on_gpu = 0;
  int* pinned = NULL;
  check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  check(cuMemAlloc(&on_gpu, sizeof(int)));
  check(cuMemHostAlloc((void**)&pinned, sizeof(int), 0));
  *pinned = rank + 1;

  char handle[32];
  MPI_Info info;
  MPI_Comm comm;
  snprintf(handle, sizeof handle, "%p", (void*)stream);
  MPI_Info_create(&info);
  MPI_Info_set(info, "convoy_stream", handle);
  MPI_Info_set(info, "convoy_enqueue", "true");
  MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm);
  MPI_Info_free(&info);

  check(cuMemcpyAsync(on_gpu, (CUdeviceptr)pinned, sizeof(int), stream));
  MPI_Allreduce(MPI_IN_PLACE, (void*)on_gpu, 1, MPI_INT, MPI_SUM, comm);
  check(cuMemcpyAsync((CUdeviceptr)pinned, on_gpu, sizeof(int), stream));
  check(cuStreamSynchronize(stream));

  const int right = *pinned == ranks * (ranks + 1) / 2;
  if (rank == 0) printf("the sum is %d\n", *pinned);
  MPI_Comm_free(&comm);
  MPI_Finalize();
  return right ? 0 : 1;
}
