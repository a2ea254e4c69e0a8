// Data-parallel training in plain MPI, with the gradients in GPU memory. It knows nothing of
// Convoy.
//
// Each rank holds samples that are scattered around some true weights. The ranks descend the
// gradient of the squared error together, and must arrive at the mean of all their samples.
//
//   train gpu | host
#include <mpi.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <string>
#include <vector>

#ifdef WITH_CUDA
#include <cuda.h>
#endif

namespace {

constexpr int kWeights = 1 << 20;
constexpr int kSteps = 20;
constexpr float kRate = 0.5F;

[[noreturn]] void stop(const char* why) {
  std::fprintf(stderr, "train: %s\n", why);
  MPI_Abort(MPI_COMM_WORLD, 1);
  std::abort();
}

float truth(int weight) { return std::sin(0.001F * static_cast<float>(weight)); }

// The ranks' errors cancel out.
float sample(int weight, int rank, int ranks) {
  return truth(weight) + 0.1F * static_cast<float>(2 * ((rank + weight) % ranks) - (ranks - 1));
}

void sum_on_host(std::vector<float>& values) {
  MPI_Allreduce(MPI_IN_PLACE, values.data(), kWeights, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

#ifdef WITH_CUDA
CUdeviceptr device_gradient = 0;

void check(CUresult result) {
  const char* name = "a CUDA call failed";
  if (result == CUDA_SUCCESS) return;
  cuGetErrorName(result, &name);
  stop(name);
}

void start_gpu(int rank) {
  int gpus = 0;
  CUdevice gpu = 0;
  CUcontext context = nullptr;
  check(cuInit(0));
  check(cuDeviceGetCount(&gpus));
  check(cuDeviceGet(&gpu, rank % gpus));
  check(cuDevicePrimaryCtxRetain(&context, gpu));
  check(cuCtxSetCurrent(context));
  check(cuMemAlloc(&device_gradient, kWeights * sizeof(float)));
}

// A real model's kernels would leave the gradient on the GPU; here copies stand in for them.
void sum_on_gpu(std::vector<float>& values) {
  check(cuMemcpyHtoD(device_gradient, values.data(), kWeights * sizeof(float)));
  MPI_Allreduce(MPI_IN_PLACE, reinterpret_cast<void*>(device_gradient), kWeights, MPI_FLOAT,
                MPI_SUM, MPI_COMM_WORLD);
  check(cuMemcpyDtoH(values.data(), device_gradient, kWeights * sizeof(float)));
}
#else
void start_gpu(int /*rank*/) { stop("built without CUDA"); }
const auto sum_on_gpu = sum_on_host;
#endif

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const std::string memory = argc == 2 ? argv[1] : "";
  if (memory != "gpu" && memory != "host") stop("usage: train gpu | host");
  if (memory == "gpu") start_gpu(rank);

  std::vector<float> samples(kWeights);
  for (int i = 0; i < kWeights; ++i) samples[i] = sample(i, rank, ranks);
  std::vector<float> weights(kWeights);
  std::vector<float> gradient(kWeights);
  for (int step = 0; step < kSteps; ++step) {
    for (int i = 0; i < kWeights; ++i) gradient[i] = weights[i] - samples[i];
    (memory == "gpu" ? sum_on_gpu : sum_on_host)(gradient);
    for (int i = 0; i < kWeights; ++i)
      weights[i] -= kRate * gradient[i] / static_cast<float>(ranks);
  }

  int wrong = 0;
  for (int i = 0; i < kWeights; ++i) wrong += std::abs(weights[i] - truth(i)) < 1e-4F ? 0 : 1;
  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) {
    std::printf("train: %d steps on %d ranks in %s memory; %d of %d weights are wrong\n", kSteps,
                ranks, memory.c_str(), wrong, kWeights);
    std::fflush(stdout);
  }
  MPI_Finalize();
  return wrong == 0 ? 0 : 1;
}
