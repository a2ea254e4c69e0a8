#include "tools/bench/workload.h"

#include "base/numbers.h"
#include "tools/bench/underneath.h"

namespace convoy::bench {
namespace {

using C = coll::Collective;

// Small whole numbers, so that sums are exact in any order.
float value(int rank, size_t index, int turn) {
  return static_cast<float>((static_cast<unsigned>(index + (index >> 10U)) + turn) % 1024 + rank);
}

}  // namespace

Workload::Workload(C collective, uint64_t bytes) : collective_(collective) {
  MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks_);
  const C kind = family(collective);
  const bool many_in = kind == C::reduce_scatter || kind == C::scatter || kind == C::alltoall;
  const bool many_out = kind == C::gather || kind == C::allgather || kind == C::alltoall;
  block_ = static_cast<int>(divide_up(bytes, sizeof(float) * (many_in || many_out ? ranks_ : 1)));
  input_floats_ = static_cast<size_t>(block_) * (many_in ? ranks_ : 1);
  output_floats_ = static_cast<size_t>(block_) * (many_out ? ranks_ : 1);
  if (kind == C::bcast || kind == C::scatter) sends_ = rank_ == 0;
  if (kind == C::reduce || kind == C::gather) receives_ = rank_ == 0;
  if (kind == C::bcast) receives_ = rank_ != 0;
  for (int rank = 0; rank < ranks_; ++rank) {
    counts_.push_back(block_);
    places_.push_back(many_in || many_out ? rank * block_ : 0);
    byte_places_.push_back(places_.back() * static_cast<int>(sizeof(float)));
    types_.push_back(MPI_FLOAT);
  }
}

void Workload::fill(float* input, int turn) const {
  const size_t floats = input_floats();
  for (size_t i = 0; i < floats; ++i) input[i] = value(rank_, i, turn);
}

float Workload::expected(size_t index, int turn) const {
  const auto sum = [&](int ranks, size_t at) {
    const int sum_of_ranks = ranks * (ranks - 1) / 2;
    return value(0, at, turn) * static_cast<float>(ranks) + static_cast<float>(sum_of_ranks);
  };
  const size_t own_start = static_cast<size_t>(rank_) * block_;
  switch (family(collective_)) {
    case C::bcast:
      return value(0, index, turn);
    case C::scatter:
      return value(0, own_start + index, turn);
    case C::gather:
    case C::allgather:
      return value(static_cast<int>(index / block_), index % block_, turn);
    case C::alltoall:
      return value(static_cast<int>(index / block_), own_start + index % block_, turn);
    case C::reduce_scatter:
      return sum(ranks_, own_start + index);
    case C::scan:
      return sum(rank_ + 1, index);
    case C::exscan:
      return sum(rank_, index);
    default:
      return sum(ranks_, index);
  }
}

bool Workload::is_right(const float* output, int turn) const {
  if (collective_ == C::exscan && rank_ == 0) return true;
  for (size_t i = 0; i < output_floats(); ++i) {
    if (output[i] != expected(i, turn)) return false;
  }
  return true;
}

void Workload::call(Through way, float* in, float* out) const {
#define CONVOY_CALL(name, ...)                                                     \
  return [&] {                                                                     \
    static auto* const original = underneath<decltype(MPI_##name)>("PMPI_" #name); \
    (way == Through::mpi ? original : MPI_##name)(__VA_ARGS__, MPI_COMM_WORLD);    \
  }()
  const int n = block_;
  const int* counts = counts_.data();
  const int* places = places_.data();
  MPI_Datatype type = MPI_FLOAT;
  switch (collective_) {
    case C::bcast:
      CONVOY_CALL(Bcast, rank_ == 0 ? in : out, n, type, 0);
    case C::reduce:
      CONVOY_CALL(Reduce, in, out, n, type, MPI_SUM, 0);
    case C::allreduce:
      CONVOY_CALL(Allreduce, in, out, n, type, MPI_SUM);
    case C::reduce_scatter:
      CONVOY_CALL(Reduce_scatter, in, out, counts, type, MPI_SUM);
    case C::reduce_scatter_block:
      CONVOY_CALL(Reduce_scatter_block, in, out, n, type, MPI_SUM);
    case C::scan:
      CONVOY_CALL(Scan, in, out, n, type, MPI_SUM);
    case C::exscan:
      CONVOY_CALL(Exscan, in, out, n, type, MPI_SUM);
    case C::gather:
      CONVOY_CALL(Gather, in, n, type, out, n, type, 0);
    case C::gatherv:
      CONVOY_CALL(Gatherv, in, n, type, out, counts, places, type, 0);
    case C::scatter:
      CONVOY_CALL(Scatter, in, n, type, out, n, type, 0);
    case C::scatterv:
      CONVOY_CALL(Scatterv, in, counts, places, type, out, n, type, 0);
    case C::allgather:
      CONVOY_CALL(Allgather, in, n, type, out, n, type);
    case C::allgatherv:
      CONVOY_CALL(Allgatherv, in, n, type, out, counts, places, type);
    case C::alltoall:
      CONVOY_CALL(Alltoall, in, n, type, out, n, type);
    case C::alltoallv:
      CONVOY_CALL(Alltoallv, in, counts, places, type, out, counts, places, type);
    case C::alltoallw:
      CONVOY_CALL(Alltoallw, in, counts, byte_places_.data(), types_.data(), out, counts,
                  byte_places_.data(), types_.data());
  }
#undef CONVOY_CALL
}

}  // namespace convoy::bench
