#include "mpi/comm/refusals.h"

#include "mpi/bootstrap/world.h"
#include "mpi/pmpi/errors.h"
#include "mpi/pmpi/real.h"

namespace convoy::mpi {
namespace {

// MPI's answer to such a call on one rank.
int try_aliased(coll::Collective collective, int count, MPI_Comm alone) {
  using coll::Collective;
  std::array<int, 2> both{};
  int* data = both.data();
  switch (family(collective)) {
    case Collective::allreduce:
      return real<shim::kAllreduce>(data, data, count, MPI_INT, MPI_SUM, alone);
    case Collective::reduce:
      return real<shim::kReduce>(data, data, count, MPI_INT, MPI_SUM, 0, alone);
    case Collective::scan:
      return real<shim::kScan>(data, data, count, MPI_INT, MPI_SUM, alone);
    case Collective::exscan:
      return real<shim::kExscan>(data, data, count, MPI_INT, MPI_SUM, alone);
    case Collective::reduce_scatter:
      return real<shim::kReduce_scatter_block>(data, data, count, MPI_INT, MPI_SUM, alone);
    default:
      return collective == Collective::alltoall
                 ? real<shim::kAlltoall>(data, count, MPI_INT, data, count, MPI_INT, alone)
                 : MPI_SUCCESS;
  }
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

void require_distinct(const Arguments& arguments, const Call& call) {
  const Datatype* type = call.input.type();
  if (arguments.send.address != arguments.receive.address || World::get() == nullptr ||
      type == nullptr || !type->plain() || call.output.bytes() == 0) {
    return;
  }
  // Open MPI lets a single element pass.
  const int count = call.input.bytes() > type->size() ? 2 : 1;
  const int result = World::get()->on_one_rank(
      [&](MPI_Comm alone) { return try_aliased(arguments.collective, count, alone); });
  if (result == MPI_SUCCESS) return;
  throw MpiError(class_of(result), "the send and receive buffers are the same; use MPI_IN_PLACE");
}

}  // namespace convoy::mpi
