// Makes Open MPI say that it is CUDA-aware.
extern "C" __attribute__((visibility("default"))) int MPIX_Query_cuda_support() { return 1; }
