#include "mpi/decode/neighbours.h"

#include <set>

#include "mpi/pmpi/real.h"

namespace convoy::mpi {
namespace {

Neighbours on_grid(MPI_Comm comm) {
  int dimensions = 0;
  check(PMPI_Cartdim_get(comm, &dimensions), "MPI_Cartdim_get");
  std::vector<int> ranks;
  for (int dimension = 0; dimension < dimensions; ++dimension) {
    int below = 0;
    int above = 0;
    check(PMPI_Cart_shift(comm, dimension, 1, &below, &above), "MPI_Cart_shift");
    ranks.insert(ranks.end(), {below, above});
  }
  return {ranks, ranks};
}

Neighbours in_graph(MPI_Comm comm) {
  int rank = 0;
  int count = 0;
  PMPI_Comm_rank(comm, &rank);
  check(PMPI_Graph_neighbors_count(comm, rank, &count), "MPI_Graph_neighbors_count");
  std::vector<int> ranks(count);
  if (count > 0)
    check(PMPI_Graph_neighbors(comm, rank, count, ranks.data()), "MPI_Graph_neighbors");
  return {ranks, ranks};
}

Neighbours in_distributed_graph(MPI_Comm comm) {
  int in = 0;
  int out = 0;
  int weighted = 0;
  check(PMPI_Dist_graph_neighbors_count(comm, &in, &out, &weighted),
        "MPI_Dist_graph_neighbors_count");
  // One to spare, since MPIs reject a null array even if it is empty.
  Neighbours found{std::vector<int>(in + 1), std::vector<int>(out + 1)};
  std::vector<int> weights(std::max(in, out) + 1);
  check(PMPI_Dist_graph_neighbors(comm, in, found.sources.data(), weights.data(), out,
                                  found.destinations.data(), weights.data()),
        "MPI_Dist_graph_neighbors");
  found.sources.pop_back();
  found.destinations.pop_back();
  return found;
}

}  // namespace

std::optional<Neighbours> find_neighbours(MPI_Comm comm) {
  int kind = MPI_UNDEFINED;
  check(PMPI_Topo_test(comm, &kind), "MPI_Topo_test");
  if (kind == MPI_UNDEFINED) return std::nullopt;
  Neighbours found = kind == MPI_CART    ? on_grid(comm)
                     : kind == MPI_GRAPH ? in_graph(comm)
                                         : in_distributed_graph(comm);
  found.topology = kind;
  std::set<int> seen;
  for (const int source : found.sources)
    found.repeats_a_source |= source != MPI_PROC_NULL && !seen.insert(source).second;
  return found;
}

}  // namespace convoy::mpi
