#include "cg.h"

extern "C" __global__ void apply(Solver s) {
  const int i = static_cast<int>(threadIdx.x);
  const int column = i % kColumns;
  s.q[i] = 5 * s.p[i] - s.p[i - kColumns] - s.p[i + kColumns] - (column > 0 ? s.p[i - 1] : 0) -
           (column + 1 < kColumns ? s.p[i + 1] : 0);
  s.terms[i] = s.p[i] * s.q[i];
}

// Floats of like size add up exactly as doubles. So the ranks' sum is the same in any order, and a
// blocking call gives the same bits even where it is small enough to be left to the MPI underneath.
extern "C" __global__ void add_terms(Solver s) {
  if (threadIdx.x != 0) return;
  double sum = 0;
  for (int i = 0; i < kCells; ++i) sum += s.terms[i];
  *s.sum = static_cast<float>(sum);
}

// The sum is p . q.
extern "C" __global__ void descend(Solver s) {
  const int i = static_cast<int>(threadIdx.x);
  const double alpha = *s.rr / *s.sum;
  s.x[i] += alpha * s.p[i];
  s.r[i] -= alpha * s.q[i];
  s.terms[i] = s.r[i] * s.r[i];
}

// The sum is the new r . r.
extern "C" __global__ void turn(Solver s) {
  const int i = static_cast<int>(threadIdx.x);
  s.p[i] = s.r[i] + *s.sum / *s.rr * s.p[i];
}
