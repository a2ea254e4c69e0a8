#include "tools/bench/setup/team.h"

#include <algorithm>

#include "tools/bench/setup/underneath.h"

namespace convoy::bench {
namespace {

void combine(void* values, size_t count, MPI_Datatype type, MPI_Op op,
             MPI_Comm comm = MPI_COMM_WORLD) {
  static auto* const allreduce = underneath<decltype(MPI_Allreduce)>("PMPI_Allreduce");
  allreduce(MPI_IN_PLACE, values, static_cast<int>(count), type, op, comm);
}

}  // namespace

Team::Team() {
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks_);
  underneath<decltype(MPI_Comm_split_type)>("PMPI_Comm_split_type")(
      MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node_);
  MPI_Comm_rank(node_, &rank_on_node_);
  nodes_ = rank_on_node_ == 0 ? 1 : 0;
  combine(&nodes_, 1, MPI_INT, MPI_SUM);
}

Team::~Team() { MPI_Comm_free(&node_); }

void Team::barrier() const {
  static auto* const barrier = underneath<decltype(MPI_Barrier)>("PMPI_Barrier");
  barrier(MPI_COMM_WORLD);
}

Clock::time_point Team::start_together() const {
  // Long enough for all ranks of a node to learn the time.
  constexpr std::chrono::microseconds kNotice(20);
  if (nodes_ > 1) barrier();
  int64_t latest = Clock::now().time_since_epoch().count();
  combine(&latest, 1, MPI_INT64_T, MPI_MAX, node_);
  // Containers may have clocks of their own, which must not cause a long wait.
  Clock::time_point now = Clock::now();
  const auto start = std::min(Clock::time_point(Clock::duration(latest)), now) + kNotice;
  while (now < start) now = Clock::now();
  return now;
}

void Team::keep_largest(std::vector<double>& values) const {
  combine(values.data(), values.size(), MPI_DOUBLE, MPI_MAX);
}

bool Team::anyone(bool holds) const {
  int any = holds ? 1 : 0;
  combine(&any, 1, MPI_INT, MPI_MAX);
  return any != 0;
}

std::vector<std::string> Team::gather(const std::string& own) const {
  static auto* const allgather = underneath<decltype(MPI_Allgather)>("PMPI_Allgather");
  std::vector<int> sizes(ranks_);
  const int size = static_cast<int>(own.size());
  allgather(&size, 1, MPI_INT, sizes.data(), 1, MPI_INT, MPI_COMM_WORLD);
  const int longest = *std::max_element(sizes.begin(), sizes.end());
  std::string padded = own;
  padded.resize(longest);
  std::string joined(padded.size() * ranks_, '\0');
  allgather(padded.data(), longest, MPI_BYTE, joined.data(), longest, MPI_BYTE, MPI_COMM_WORLD);
  std::vector<std::string> all(ranks_);
  for (int rank = 0; rank < ranks_; ++rank) {
    all[rank] = joined.substr(rank * padded.size(), sizes[rank]);
  }
  return all;
}

std::string Team::first_error_text(const std::string& own) const {
  const std::vector<std::string> all = gather(own);
  for (int rank = 0; rank < ranks_; ++rank) {
    if (!all[rank].empty()) return rank == 0 ? all[0] : text("on rank ", rank, ", ", all[rank]);
  }
  return {};
}

void Team::together(FunctionRef<void()> action) const {
  std::string own;
  try {
    action();
  } catch (const Error& error) {
    own = error.what();
  }
  const std::string error_text = first_error_text(own);
  if (!error_text.empty()) throw SharedError(error_text);
}

}  // namespace convoy::bench
