// What include/convoy.h adds to MPI.
#include "mpi/datatype/extensions.h"

#include <climits>

#include "mpi/comm/communicator.h"
#include "mpi/entry/serve.h"
#include "mpi/pmpi/errors.h"
#include "mpi/pmpi/real.h"
#include "mpi/route/router.h"

namespace convoy::mpi {
namespace {

constexpr Function kScaledScatter = shim::kScaledReduceScatter;

struct Slices {
  int64_t count = 1;   // of the dimensions before the one that is split
  int64_t length = 1;  // of a rank's part of each, in elements
};

Slices slices_of(int dimensions, const int64_t* sizes, int split, int ranks) {
  if (dimensions < 1 || sizes == nullptr) throw MpiError(MPI_ERR_DIMS, "there is no dimension");
  if (split < 0 || split >= dimensions) {
    throw MpiError(MPI_ERR_DIMS, text("dimension ", split, " is not from 0 to ", dimensions - 1));
  }
  Slices slices;
  int64_t all = 1;
  for (int d = 0; d < dimensions; ++d) {
    if (sizes[d] < 0) throw MpiError(MPI_ERR_COUNT, text("dimension ", d, " has size ", sizes[d]));
    const int64_t own = d == split ? sizes[d] / ranks : sizes[d];
    if (__builtin_mul_overflow(all, own, &all) || all > INT_MAX) {
      throw MpiError(MPI_ERR_COUNT, "a rank's part has more elements than an int can count");
    }
    (d < split ? slices.count : slices.length) *= all > 0 ? own : 0;
  }
  if (sizes[split] % ranks != 0) {
    throw MpiError(MPI_ERR_DIMS, text("dimension ", split, " has size ", sizes[split],
                                      ", which does not divide among ", ranks, " ranks"));
  }
  return slices;
}

int reduce_scatter(const shim::ScaledScatter& call) {
  // NOLINTBEGIN(google-readability-casting): a handle is a pointer in one MPI and an int in another
  auto comm = (MPI_Comm)call.comm;
  auto type = (MPI_Datatype)call.type;
  auto op = (MPI_Op)call.op;
  // NOLINTEND(google-readability-casting)
  Arguments arguments{coll::Collective::reduce_scatter_block, {call.send}, {}, op, 0, false};
  arguments.factor = call.scale;
  const int result = guarded(kScaledScatter, comm, [&] {
    Communicator* state = Communicator::of(comm);
    if (state == nullptr || state->membership().inter) {
      throw MpiError(MPI_ERR_COMM, "it needs an intracommunicator");
    }
    if (call.send == MPI_IN_PLACE || call.receive == MPI_IN_PLACE) {
      throw MpiError(MPI_ERR_BUFFER, "it does not take MPI_IN_PLACE");
    }
    const Datatype* element = Datatype::of(type);
    if (element == nullptr || !element->plain() || !element->element()) {
      throw MpiError(MPI_ERR_TYPE, "it needs a predefined type that Convoy has kernels for");
    }
    const int ranks = state->membership().size;
    const Slices slices = slices_of(call.dimensions, call.sizes, call.split, ranks);
    arguments.receive = {call.receive, slices.count * slices.length, type};
    if (slices.count > 1 && slices.length > 0 && ranks > 1) {
      arguments.slices = state->slice_type(slices.count, slices.length * element->extent());
    }
    return MPI_SUCCESS;
  });
  if (result != MPI_SUCCESS) return result;
  const auto count = static_cast<int>(arguments.receive.count);
  return route({kScaledScatter, comm}, arguments,
               [&](const BufferArguments& send, const BufferArguments& receive, MPI_Op how) {
                 return real<shim::kReduce_scatter_block>(
                     send.address, displace(receive.address, 0), count, receive.type, how, comm);
               });
}

}  // namespace

void serve_extensions(shim::Api& api) {
  api.handle_of = Extensions::handle_of;
  api.reduce_scatter = reduce_scatter;
}

}  // namespace convoy::mpi
