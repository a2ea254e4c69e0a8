// Data-parallel training in plain MPI, with the gradients in GPU memory. It knows nothing of
// Convoy.
//
// Each rank holds samples that are scattered around some true weights. The ranks descend the
// gradient of the squared error together, and must arrive at the mean of all their samples.
//
//   train gpu | host
#include <cmath>

#include "example.h"

namespace {

constexpr int kWeights = 1 << 20;
constexpr int kSteps = 20;
constexpr float kRate = 0.5F;

float truth(int weight) { return std::sin(0.001F * static_cast<float>(weight)); }

// The ranks' errors cancel out.
float sample(int weight, int rank, int ranks) {
  return truth(weight) + 0.1F * static_cast<float>(2 * ((rank + weight) % ranks) - (ranks - 1));
}

}  // namespace

int main(int argc, char** argv) {
  const example::Job job(argc, argv);
  const auto& [memory, gpu, rank, ranks] = job;
  example::Array shared(job, kWeights);
  std::vector<float> samples(kWeights);
  for (int i = 0; i < kWeights; ++i) samples[i] = sample(i, rank, ranks);
  std::vector<float> weights(kWeights);
  std::vector<float> gradient(kWeights);
  for (int step = 0; step < kSteps; ++step) {
    for (int i = 0; i < kWeights; ++i) gradient[i] = weights[i] - samples[i];
    shared.write(0, gradient.data(), kWeights);
    MPI_Allreduce(MPI_IN_PLACE, shared.at(0), kWeights, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    shared.read(0, gradient.data(), kWeights);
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
