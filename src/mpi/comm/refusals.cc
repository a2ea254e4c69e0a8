#include "mpi/comm/refusals.h"

#include "mpi/pmpi/errors.h"
#include "mpi/pmpi/real.h"
#include "mpi/world/world.h"

namespace convoy::mpi {
namespace {

using coll::Collective;

// MPI's answer to such a call on one rank.
int try_aliased(const Arguments& arguments, int count, MPI_Comm alone) {
  std::array<int, 2> both{};
  int* data = both.data();
  const int at = 0;
  const int other_count = count;
  // MPICH minds only if the arrays are the same too.
  const int* counts =
      arguments.send.counts.is_same_array(arguments.receive.counts) ? &count : &other_count;
  const std::array<MPI_Datatype, 2> types{MPI_INT, MPI_INT};
  const MPI_Datatype* other_types = &types[arguments.send.types == arguments.receive.types ? 0 : 1];
  switch (arguments.collective) {
    case Collective::allreduce:
      return real<shim::kAllreduce>(data, data, count, MPI_INT, MPI_SUM, alone);
    case Collective::reduce:
      return real<shim::kReduce>(data, data, count, MPI_INT, MPI_SUM, 0, alone);
    case Collective::scan:
      return real<shim::kScan>(data, data, count, MPI_INT, MPI_SUM, alone);
    case Collective::exscan:
      return real<shim::kExscan>(data, data, count, MPI_INT, MPI_SUM, alone);
    case Collective::reduce_scatter:
      return real<shim::kReduce_scatter>(data, data, &count, MPI_INT, MPI_SUM, alone);
    case Collective::reduce_scatter_block:
      return real<shim::kReduce_scatter_block>(data, data, count, MPI_INT, MPI_SUM, alone);
    case Collective::gather:
      return real<shim::kGather>(data, count, MPI_INT, data, count, MPI_INT, 0, alone);
    case Collective::gatherv:
      return real<shim::kGatherv>(data, count, MPI_INT, data, &count, &at, MPI_INT, 0, alone);
    case Collective::scatter:
      return real<shim::kScatter>(data, count, MPI_INT, data, count, MPI_INT, 0, alone);
    case Collective::scatterv:
      return real<shim::kScatterv>(data, &count, &at, MPI_INT, data, count, MPI_INT, 0, alone);
    case Collective::allgather:
      return real<shim::kAllgather>(data, count, MPI_INT, data, count, MPI_INT, alone);
    case Collective::allgatherv:
      return real<shim::kAllgatherv>(data, count, MPI_INT, data, &count, &at, MPI_INT, alone);
    case Collective::alltoall:
      return real<shim::kAlltoall>(data, count, MPI_INT, data, count, MPI_INT, alone);
    case Collective::alltoallv:
      return real<shim::kAlltoallv>(data, &count, &at, MPI_INT, data, counts, &at, MPI_INT, alone);
    case Collective::alltoallw:
      return real<shim::kAlltoallw>(data, &count, &at, types.data(), data, counts, &at, other_types,
                                    alone);
    default:
      return MPI_SUCCESS;
  }
}

// Where MPI looks for the other buffer: a gather's own block, say, and else at the start.
const void* start_of(const BufferBlocks& side, bool is_by_rank, int rank) {
  BufferBlocks own;
  if (is_by_rank) own.describe_part(side, rank);
  const void* start = is_by_rank ? nullptr : side.address();
  own.each_block([&](int, const Block& block) {
    if (block.bytes() > 0) start = displace(side.address(), block.offset);
  });
  return start;
}

}  // namespace

void require_committed(const BufferBlocks& side) {
  if (World::get() == nullptr || (side.type() != nullptr && side.type()->is_committed)) return;
  side.each_block([](int, const Block& block) {
    if (block.bytes() == 0 || block.type->is_committed) return;
    const char unread = 0;
    const int result =
        real<shim::kSend>(&unread, 1, block.type->handle(), MPI_PROC_NULL, 0, World::get()->own());
    if (result != MPI_SUCCESS) throw MpiError(class_of(result), "a datatype is not committed");
    block.type->is_committed = true;
  });
}

void require_distinct(const Arguments& arguments, const Call& call, int rank) {
  if (call.in_place || World::get() == nullptr || call.input.bytes() == 0 ||
      call.output.bytes() == 0)
    return;
  const Collective kind = family(arguments.collective);
  const void* input = start_of(call.input, kind == Collective::scatter, rank);
  const void* output =
      start_of(call.output, kind == Collective::gather || kind == Collective::allgather, rank);
  // With derived types, the data may lie apart all the same.
  const auto is_derived = [](const Datatype* type) { return type != nullptr && !type->plain(); };
  if (input != output || input == nullptr || is_derived(call.input.type()) ||
      is_derived(call.output.type()) || kind == Collective::bcast) {
    return;
  }
  // Open MPI lets a single element pass.
  const Datatype* type = call.input.type();
  const int count = type == nullptr || call.input.bytes() > type->size() ? 2 : 1;
  const int result = World::get()->on_one_rank(
      [&](MPI_Comm alone) { return try_aliased(arguments, count, alone); });
  if (result == MPI_SUCCESS) return;
  throw MpiError(class_of(result), "the send and receive buffers are the same; use MPI_IN_PLACE");
}

}  // namespace convoy::mpi
