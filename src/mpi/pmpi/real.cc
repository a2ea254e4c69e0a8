#include "mpi/pmpi/real.h"

#include <array>
#include <cstring>
#include <memory>
#include <numeric>

#include "base/error.h"
#include "base/waiter.h"

namespace convoy::mpi {

void check(int result, const char* call) {
  if (result == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> message{};
  int length = 0;
  PMPI_Error_string(result, message.data(), &length);
  fail(call, " failed: ", message.data());
}

int class_of(int error) {
  int error_class = MPI_ERR_UNKNOWN;
  PMPI_Error_class(error, &error_class);
  return error_class;
}

void at_finalize(MPI_Comm comm, MPI_Comm_delete_attr_function* function) {
  int key = MPI_KEYVAL_INVALID;
  check(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, function, &key, nullptr),
        "MPI_Comm_create_keyval");
  check(PMPI_Comm_set_attr(comm, key, nullptr), "MPI_Comm_set_attr");
  PMPI_Comm_free_keyval(&key);
}

namespace {

// Has `start` begin a collective in a copy of the data, since MPI keeps that after a time-out.
void run_in_place(void* data, size_t bytes, FunctionRef<int(char*, MPI_Request*)> start) {
  char* copy = new char[bytes];
  std::memcpy(copy, data, bytes);
  MPI_Request request = MPI_REQUEST_NULL;
  check(start(copy, &request), "a collective of Convoy's own");
  wait_until([&] {
    int done = 0;
    check(real<shim::kTest>(&request, &done, MPI_STATUS_IGNORE), "a collective of Convoy's own");
    return done != 0;
  });
  std::memcpy(data, copy, bytes);
  delete[] copy;
}

}  // namespace

void combine_across(MPI_Comm comm, MPI_Op op, int64_t* values, int count) {
  run_in_place(values, count * sizeof *values, [&](char* data, MPI_Request* request) {
    return real<shim::kIallreduce>(MPI_IN_PLACE, data, count, MPI_INT64_T, op, comm, request);
  });
}

void gather_bytes(MPI_Comm comm, const void* own, void* all, int bytes_each) {
  int rank = 0;
  int size = 0;
  PMPI_Comm_rank(comm, &rank);
  PMPI_Comm_size(comm, &size);
  std::memcpy(static_cast<char*>(all) + size_t{1} * rank * bytes_each, own, bytes_each);
  run_in_place(all, size_t{1} * size * bytes_each, [&](char* data, MPI_Request* request) {
    return real<shim::kIallgather>(MPI_IN_PLACE, 0, MPI_BYTE, data, bytes_each, MPI_BYTE, comm,
                                   request);
  });
}

// Once the sizes are in, all ranks are here, and so the rest may block.
std::vector<std::string> gather_strings(MPI_Comm comm, const std::string& own) {
  const auto bytes = static_cast<int>(own.size());
  const std::vector<int> sizes = gather_from_all(comm, bytes);
  std::vector<int> starts(sizes.size());
  std::exclusive_scan(sizes.begin(), sizes.end(), starts.begin(), 0);
  std::string all(starts.back() + sizes.back(), '\0');
  check(real<shim::kAllgatherv>(own.data(), bytes, MPI_BYTE, all.data(), sizes.data(),
                                starts.data(), MPI_BYTE, comm),
        "a collective of Convoy's own");
  std::vector<std::string> each(sizes.size());
  for (size_t i = 0; i < each.size(); ++i) each[i] = all.substr(starts[i], sizes[i]);
  return each;
}

int first_rank_where(MPI_Comm comm, int rank, bool holds) {
  int64_t first = holds ? rank : INT64_MAX;
  combine_across(comm, MPI_MIN, &first, 1);
  return first == INT64_MAX ? -1 : static_cast<int>(first);
}

}  // namespace convoy::mpi
