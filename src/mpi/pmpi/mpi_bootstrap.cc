#include "mpi/pmpi/mpi_bootstrap.h"

#include <cstring>

namespace convoy::mpi {
namespace {

int answer_of(int (*query)(MPI_Comm, int*), MPI_Comm comm) {
  int answer = 0;
  query(comm, &answer);
  return answer;
}

constexpr const char* kOwnCollective = "a collective of Convoy's own";

}  // namespace

MpiBootstrap::MpiBootstrap(MPI_Comm comm, Waiter& waiter)
    : Bootstrap(answer_of(PMPI_Comm_rank, comm), answer_of(PMPI_Comm_size, comm), waiter),
      comm_(comm) {}

// Has `start` begin a collective in a copy of the data, since MPI keeps that after a time-out.
void MpiBootstrap::run_in_place(void* data, size_t bytes,
                                FunctionRef<int(char*, MPI_Request*)> start) const {
  char* copy = new char[bytes];
  std::memcpy(copy, data, bytes);
  MPI_Request request = MPI_REQUEST_NULL;
  check(start(copy, &request), kOwnCollective);
  waiter().wait_until([&] { return is_complete(request, kOwnCollective); });
  std::memcpy(data, copy, bytes);
  delete[] copy;
}

void MpiBootstrap::combine_words(Fold fold, int64_t* words, size_t count) const {
  MPI_Op op = fold == Fold::max ? MPI_MAX : fold == Fold::min ? MPI_MIN : MPI_BOR;
  run_in_place(words, count * sizeof *words, [&](char* data, MPI_Request* request) {
    return real<shim::kIallreduce>(MPI_IN_PLACE, data, static_cast<int>(count), MPI_INT64_T, op,
                                   comm_, request);
  });
}

void MpiBootstrap::gather_in_place(void* all, int bytes_each) const {
  run_in_place(all, size_t{1} * size() * bytes_each, [&](char* data, MPI_Request* request) {
    return real<shim::kIallgather>(MPI_IN_PLACE, 0, MPI_BYTE, data, bytes_each, MPI_BYTE, comm_,
                                   request);
  });
}

}  // namespace convoy::mpi
