// The neighbour collectives on device memory.
#include "tests/mpi/forms.h"

namespace test {
namespace {

class Neighbours : public MpiTest {
 protected:
  static constexpr int kBlock = 5;
  static constexpr int kUnwritten = -1;

  // Each rank sends 100 * its rank + the number of the block. `blocks` has the number of the block
  // that each source has for this rank.
  static void sweep(MPI_Comm topology, int destinations, const std::vector<int>& sources,
                    const std::vector<int>& blocks) {
    for (const std::string name :
         {"allgather", "allgatherv", "alltoall", "alltoallv", "alltoallw"}) {
      const bool gathers = name[3] == 'g';
      std::vector<int> values(static_cast<size_t>(gathers ? 1 : destinations) * kBlock);
      for (size_t i = 0; i < values.size(); ++i) {
        values[i] = 100 * rank_in(topology) + static_cast<int>(i) / kBlock;
      }
      std::vector<int> expected;
      for (size_t i = 0; i < sources.size(); ++i) {
        const int value = 100 * sources[i] + (gathers ? 0 : blocks[i]);
        expected.insert(expected.end(), kBlock, sources[i] == MPI_PROC_NULL ? kUnwritten : value);
      }
      for (const Variant& variant : all_variants()) {
        const Buffer<int> input(Memory::device, values);
        const Buffer<int> output(Memory::device, expected.size(), kUnwritten);
        (variant.wide ? exchange<MPI_Count, MPI_Aint>
                      : exchange<int, int>)(variant, name, input.data(), output.data(), topology);
        EXPECT_TRUE(same(output.get(), expected)) << variant.function("neighbor_" + name);
        EXPECT_EQ(last_route(), "stage: the MPI is not GPU-aware");
      }
    }
    MPI_Comm_free(&topology);
  }

 private:
  template <class Count, class Place>
  static void exchange(const Variant& variant, const std::string& name, const int* in, int* out,
                       MPI_Comm topology) {
    constexpr int kMax = 16;
    const Count count = kBlock;
    const std::vector<Count> counts(kMax, kBlock);
    const std::vector<MPI_Datatype> types(kMax, MPI_INT);
    std::vector<Place> places(kMax);
    std::vector<MPI_Aint> offsets(kMax);
    for (int i = 0; i < kMax; ++i) {
      places[i] = i * kBlock;
      offsets[i] = places[i] * MPI_Aint{sizeof(int)};
    }
    MPI_Request request = MPI_REQUEST_NULL;
    const auto call = [&](auto... arguments) {
      EXPECT_EQ(variant.call("neighbor_" + name, &request, arguments..., topology), MPI_SUCCESS);
    };
    if (name == "allgatherv") {
      call(in, count, MPI_INT, out, counts.data(), places.data(), MPI_INT);
    } else if (name == "alltoallv") {
      call(in, counts.data(), places.data(), MPI_INT, out, counts.data(), places.data(), MPI_INT);
    } else if (name == "alltoallw") {
      call(in, counts.data(), offsets.data(), types.data(), out, counts.data(), offsets.data(),
           types.data());
    } else {
      call(in, count, MPI_INT, out, count, MPI_INT);
    }
    if (variant.form == Form::persistent) MPI_Start(&request);
    complete(request);
    if (variant.form == Form::persistent) MPI_Request_free(&request);
  }
};

TEST_F(Neighbours, OnAGridLeaveTheBlocksBeyondItsEdges) {
  const int periodic = 0;
  MPI_Comm line = MPI_COMM_NULL;
  MPI_Cart_create(comm, 1, &size, &periodic, 0, &line);
  sweep(line, 2,
        {rank == 0 ? MPI_PROC_NULL : rank - 1, rank == size - 1 ? MPI_PROC_NULL : rank + 1},
        {1, 0});
}

TEST_F(Neighbours, InAGraph) {
  // A star round rank 0.
  std::vector<int> ends(size);
  std::vector<int> edges(size_t{2} * (size - 1));
  for (int i = 0; i < size; ++i) ends[i] = size - 1 + i;
  for (int i = 1; i < size; ++i) edges[i - 1] = i;
  MPI_Comm star = MPI_COMM_NULL;
  MPI_Graph_create(comm, size, ends.data(), edges.data(), 0, &star);
  if (rank != 0) return sweep(star, 1, {0}, {rank - 1});
  sweep(star, size - 1, {edges.begin(), edges.begin() + size - 1}, std::vector(size - 1, 0));
}

TEST_F(Neighbours, InADistributedGraphOfUnequalDegrees) {
  // Each rank sends to all later ones.
  std::vector<int> ranks(size + 1);
  for (int i = 0; i < size; ++i) ranks[i] = i;
  std::vector<int> blocks(rank);
  for (int source = 0; source < rank; ++source) blocks[source] = rank - source - 1;
  const std::vector<int> weights(size, 1);
  MPI_Comm graph = MPI_COMM_NULL;
  MPI_Dist_graph_create_adjacent(comm, rank, ranks.data(), weights.data(), size - rank - 1,
                                 &ranks[rank + 1], weights.data(), MPI_INFO_NULL, 0, &graph);
  sweep(graph, size - rank - 1, {ranks.begin(), ranks.begin() + rank}, blocks);
}

}  // namespace
}  // namespace test
