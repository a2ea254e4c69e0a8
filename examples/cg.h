#pragma once

// Of each rank. A kernel is one block, with a thread for each.
constexpr int kRowsOfRank = 512;

// One rank's part of A x = b, where A has 2.5 on its diagonal and -1 beside it.
struct Solver {
  double* x;
  double* r;      // the residual
  double* p;      // the direction, of all ranks
  double* q;      // A p
  double* terms;  // of the next dot product
  double* sum;    // of those
  double* rr;     // r . r, before this iteration
  int first;      // row
  int rows;       // of all ranks
};
