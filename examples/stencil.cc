// Jacobi's iteration on a periodic grid in plain MPI, with the halos in GPU memory. It knows
// nothing of Convoy.
//
// Each rank has a band of rows. It updates the inner ones while its first and last are on their way
// to its neighbours, and the ranks then find the largest change. The result must be that of one
// rank alone. With `sendrecv`, it exchanges the rows first, and in blocking calls.
//
//   stencil gpu | host [isend | sendrecv]
#include <array>
#include <cmath>

#include "example.h"

namespace {

constexpr int kColumns = 4096;
constexpr int kRows = 8;  // of each rank
constexpr int kSteps = 20;

// With a halo row at each end.
class Band {
 public:
  Band(int first, int rows) : rows_(rows), now_(size_t{kColumns} * (rows + 2)), next_(now_.size()) {
    for (int y = 1; y <= rows; ++y) {
      for (int x = 0; x < kColumns; ++x)
        row(y)[x] = std::sin(static_cast<float>((first + y) * (x % 97)));
    }
  }

  float* row(int y) { return &now_[size_t{kColumns} * y]; }

  // Returns the largest change.
  float update(int first, int last) {
    float change = 0;
    for (int y = first; y <= last; ++y) {
      for (int x = 0; x < kColumns; ++x) {
        const float value = 0.25F * (row(y - 1)[x] + row(y + 1)[x] + row(y)[(x + 1) % kColumns] +
                                     row(y)[(x + kColumns - 1) % kColumns]);
        change = std::max(change, std::abs(value - row(y)[x]));
        next_[size_t{kColumns} * y + x] = value;
      }
    }
    return change;
  }
  void end_step() { now_.swap(next_); }

  float step_alone() {
    std::copy_n(row(rows_), kColumns, row(0));
    std::copy_n(row(1), kColumns, row(rows_ + 1));
    const float change = update(1, rows_);
    end_step();
    return change;
  }

 private:
  int rows_;
  std::vector<float> now_;
  std::vector<float> next_;
};

}  // namespace

int main(int argc, char** argv) {
  const example::Job job(argc, argv);
  const std::string way = argc > 2 ? argv[2] : "isend";
  if (argc > 3 || (way != "isend" && way != "sendrecv"))
    example::stop("usage: stencil gpu | host [isend | sendrecv]");
  const std::array neighbours = {(job.rank + job.ranks - 1) % job.ranks,
                                 (job.rank + 1) % job.ranks};
  const std::array edges = {1, kRows};
  const std::array halos = {0, kRows + 1};
  Band band(job.rank * kRows, kRows);
  example::Array sent(job, size_t{2} * kColumns);
  const example::Array received(job, size_t{2} * kColumns);

  float residual = 0;
  for (int step = 0; step < kSteps; ++step) {
    std::array<MPI_Request, 4> requests{};
    requests.fill(MPI_REQUEST_NULL);
    for (const int side : {0, 1}) {
      const size_t at = size_t{kColumns} * side;
      sent.write(at, band.row(edges[side]), kColumns);
      if (way == "sendrecv") {
        MPI_Sendrecv(sent.at(at), kColumns, MPI_FLOAT, neighbours[side], side,
                     received.at(kColumns - at), kColumns, MPI_FLOAT, neighbours[1 - side], side,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        continue;
      }
      MPI_Irecv(received.at(at), kColumns, MPI_FLOAT, neighbours[side], 1 - side, MPI_COMM_WORLD,
                &requests[side]);
      MPI_Isend(sent.at(at), kColumns, MPI_FLOAT, neighbours[side], side, MPI_COMM_WORLD,
                &requests[2 + side]);
    }
    residual = band.update(2, kRows - 1);
    MPI_Waitall(requests.size(), requests.data(), MPI_STATUSES_IGNORE);
    for (const int side : {0, 1}) {
      received.read(size_t{kColumns} * side, band.row(halos[side]), kColumns);
      residual = std::max(residual, band.update(edges[side], edges[side]));
    }
    band.end_step();
    MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_FLOAT, MPI_MAX, MPI_COMM_WORLD);
  }

  Band whole(0, job.ranks * kRows);
  float expected = 0;
  for (int step = 0; step < kSteps; ++step) expected = whole.step_alone();
  int wrong = residual == expected &&
                      std::equal(band.row(1), band.row(kRows + 1), whole.row(job.rank * kRows + 1))
                  ? 0
                  : 1;
  MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (job.rank == 0) {
    std::printf(
        "stencil: %d steps on %d ranks in %s memory, to a residual of %.4f; %d bands are wrong\n",
        kSteps, job.ranks, job.memory.c_str(), residual, wrong);
    std::fflush(stdout);
  }
  MPI_Finalize();
  return wrong == 0 ? 0 : 1;
}
