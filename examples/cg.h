#pragma once

// Each rank has a strip of a grid. A kernel is one block, with a thread for each of its cells.
constexpr int kColumns = 32;
constexpr int kCells = 16 * kColumns;

// One rank's part of A x = b, where A takes 5 times a cell, less its four neighbours.
struct Solver {
  double* x;
  double* r;      // the residual
  double* p;      // the direction. A row of halo lies before it, and another after it.
  double* q;      // A p
  double* terms;  // of the next dot product
  double* sum;    // of those
  double* rr;     // r . r, before this iteration
};
