#include "mpi/message/edge_order.h"

#include <map>
#include <numeric>

#include "base/immortal.h"
#include "mpi/pmpi/generic_call.h"
#include "mpi/world/world.h"

namespace convoy::mpi {
namespace {

enum class EdgeOrder : uint8_t { forwards, backwards, opposite_sides };

constexpr int kEdges = 4;
using Four = std::array<int, kEdges>;

// One rank, whose edges all lead to itself.
MPI_Comm make_loops(int topology, MPI_Comm alone) {
  const Four self{};
  const Four ones{1, 1, 1, 1};
  MPI_Comm made = MPI_COMM_NULL;
  check(topology == MPI_CART
            ? real<shim::kCart_create>(alone, kEdges / 2, ones.data(), ones.data(), 0, &made)
        : topology == MPI_GRAPH
            ? real<shim::kGraph_create>(alone, 1, &kEdges, self.data(), 0, &made)
            : real<shim::kDist_graph_create_adjacent>(alone, kEdges, self.data(), ones.data(),
                                                      kEdges, self.data(), ones.data(),
                                                      MPI_INFO_NULL, 0, &made),
        "making a topology");
  return made;
}

EdgeOrder try_order(Function function, MPI_Comm loops) {
  const Four sent{0, 1, 2, 3};
  const Four ones{1, 1, 1, 1};
  const std::array<MPI_Aint, kEdges> offsets{0, sizeof(int), 2 * sizeof(int), 3 * sizeof(int)};
  const std::array<MPI_Datatype, kEdges> types{MPI_INT, MPI_INT, MPI_INT, MPI_INT};
  Four received{};
  MPI_Request request = MPI_REQUEST_NULL;
  GenericCall call{function, {}};
  const bool has_types = !call.has('t');
  size_t at = 0;
  for (const int* buffer : {sent.data(), static_cast<const int*>(received.data())}) {
    call.set(at++, buffer);
    if (call.letter(at) == 'n') {
      call.set(at++, 1);
    } else {
      call.set(at++, ones.data());
      has_types ? call.set(at++, offsets.data()) : call.set(at++, sent.data());
    }
    has_types ? call.set(at++, types.data()) : call.set(at++, MPI_INT);
  }
  call.set(at++, loops);
  if (call.has('Q')) call.set(at++, MPI_INFO_NULL);
  call.set(at, &request);
  check(call.pass(), name_of(function));
  if (call.has('Q')) check(real<shim::kStart>(&request), "MPI_Start");
  check(real<shim::kWait>(&request, MPI_STATUS_IGNORE), "MPI_Wait");
  if (request != MPI_REQUEST_NULL) real<shim::kRequest_free>(&request);
  return received[0] == 0   ? EdgeOrder::forwards
         : received[0] == 1 ? EdgeOrder::opposite_sides
                            : EdgeOrder::backwards;
}

struct KnownOrders {
  std::map<std::pair<Function, int>, EdgeOrder> all;  // under the lock of World::on_one_rank()
};

EdgeOrder order_of(Function function, int topology) {
  EdgeOrder order{};
  World::get()->on_one_rank([&](MPI_Comm alone) {
    auto& known = immortal<KnownOrders>().all;
    if (known.count({function, topology}) == 0) {
      MPI_Comm loops = make_loops(topology, alone);
      known[{function, topology}] = try_order(function, loops);
      real<shim::kComm_free>(&loops);
    }
    order = known[{function, topology}];
    return MPI_SUCCESS;
  });
  return order;
}

}  // namespace

std::vector<size_t> order_of_receives(Function function, const Neighbours& neighbours) {
  std::vector<size_t> indices(neighbours.sources.size());
  std::iota(indices.begin(), indices.end(), 0);
  // The blocks of an allgather are all the same.
  if (!neighbours.repeats_a_source || function < shim::kNeighbor_alltoall) return indices;
  const EdgeOrder order = order_of(narrow_form(function), neighbours.topology);
  if (order == EdgeOrder::backwards) std::reverse(indices.begin(), indices.end());
  if (order == EdgeOrder::opposite_sides) {
    for (size_t& index : indices) index ^= 1U;
  }
  return indices;
}

}  // namespace convoy::mpi
