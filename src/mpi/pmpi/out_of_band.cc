#include "mpi/pmpi/out_of_band.h"

#include <array>
#include <cstring>
#include <numeric>

#include "base/log.h"

namespace convoy::mpi {

constexpr const char* kOwnCollective = "a collective of Convoy's own";

OutOfBand::OutOfBand(MPI_Comm comm, Waiter& waiter) : comm_(comm), waiter_(waiter) {
  PMPI_Comm_rank(comm, &rank_);
  PMPI_Comm_size(comm, &size_);
}

// Has `start` begin a collective in a copy of the data, since MPI keeps that after a time-out.
void OutOfBand::run_in_place(void* data, size_t bytes,
                             FunctionRef<int(char*, MPI_Request*)> start) const {
  char* copy = new char[bytes];
  std::memcpy(copy, data, bytes);
  MPI_Request request = MPI_REQUEST_NULL;
  check(start(copy, &request), kOwnCollective);
  waiter_.wait_until([&] { return is_complete(request, kOwnCollective); });
  std::memcpy(data, copy, bytes);
  delete[] copy;
}

void OutOfBand::combine(MPI_Op op, int64_t* words, size_t count) const {
  run_in_place(words, count * sizeof *words, [&](char* data, MPI_Request* request) {
    return real<shim::kIallreduce>(MPI_IN_PLACE, data, static_cast<int>(count), MPI_INT64_T, op,
                                   comm_, request);
  });
}

Complainer OutOfBand::first_to(bool complain) const {
  Complainer first = Complainer::of(rank_, complain);
  combine(MPI_MAX, first);
  return first;
}

bool OutOfBand::nobody_complains(const std::string& complaint) const {
  const Complainer first = first_to(!complaint.empty());
  if (first.is(rank_)) say_once(complaint);
  return !first.exists();
}

std::string OutOfBand::first_complaint(const std::string& complaint) const {
  const Complainer first = first_to(!complaint.empty());
  if (!first.exists()) return {};
  alignas(int64_t) std::array<char, 256> words{};
  if (first.is(rank_)) complaint.copy(words.data(), words.size() - 1);
  combine(MPI_BOR, words);
  return words.data();
}

void OutOfBand::gather_in_place(void* all, int bytes_each) const {
  run_in_place(all, size_t{1} * size_ * bytes_each, [&](char* data, MPI_Request* request) {
    return real<shim::kIallgather>(MPI_IN_PLACE, 0, MPI_BYTE, data, bytes_each, MPI_BYTE, comm_,
                                   request);
  });
}

// Once the sizes are in, all ranks are here, and so the rest may block.
std::vector<std::string> OutOfBand::gather_strings(const std::string& own) const {
  const auto bytes = static_cast<int>(own.size());
  const std::vector<int> sizes = gather(bytes);
  std::vector<int> starts(sizes.size());
  std::exclusive_scan(sizes.begin(), sizes.end(), starts.begin(), 0);
  std::string all(starts.back() + sizes.back(), '\0');
  check(real<shim::kAllgatherv>(own.data(), bytes, MPI_BYTE, all.data(), sizes.data(),
                                starts.data(), MPI_BYTE, comm_),
        kOwnCollective);
  std::vector<std::string> each(sizes.size());
  for (size_t i = 0; i < each.size(); ++i) each[i] = all.substr(starts[i], sizes[i]);
  return each;
}

}  // namespace convoy::mpi
