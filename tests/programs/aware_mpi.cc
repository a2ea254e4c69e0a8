// Makes Open MPI say that it is GPU-aware.
extern "C" __attribute__((visibility("default"))) int MPIX_Query_cuda_support() { return 1; }
extern "C" __attribute__((visibility("default"))) int MPIX_Query_rocm_support() { return 1; }
