// The neighbour collectives on device memory.
#include <deque>

#include "tests/mpi/forms.h"

namespace test {
namespace {

class Neighbours : public MpiTest {
 protected:
  // With a large TEST_BLOCK, they go from GPU to GPU.
  static int block() { return env_number("TEST_BLOCK", 5); }
  static constexpr int kUnwritten = -1;

  // Each rank sends 100 * its rank + the number of the block. `blocks` has the number of the block
  // that each source has for this rank.
  static void sweep(MPI_Comm topology, int destinations, const std::vector<int>& sources,
                    const std::vector<int>& blocks, bool has_unequal_degrees = false) {
    for (const std::string name :
         {"allgather", "allgatherv", "alltoall", "alltoallv", "alltoallw"}) {
      const int ints = block();
      const bool gathers = name[3] == 'g';
      std::vector<int> values(static_cast<size_t>(gathers ? 1 : destinations) * block());
      for (size_t i = 0; i < values.size(); ++i) {
        values[i] = 100 * rank_in(topology) + static_cast<int>(i) / ints;
      }
      std::vector<int> expected;
      for (size_t i = 0; i < sources.size(); ++i) {
        const int value = 100 * sources[i] + (gathers ? 0 : blocks[i]);
        expected.insert(expected.end(), block(), sources[i] == MPI_PROC_NULL ? kUnwritten : value);
      }
      for (const Variant& variant : all_variants()) {
        // It would read beyond its own copy of the counts (docs/limits.md).
        const bool goes_to_mpi = block() < 16384;
        if (mpi_is_mpich_4_0() && goes_to_mpi && name == "alltoallw" && !variant.wide &&
            has_unequal_degrees)
          continue;
        const Buffer<int> input(Memory::device, values);
        const Buffer<int> output(Memory::device, expected.size(), kUnwritten);
        (variant.wide ? exchange<MPI_Count, MPI_Aint>
                      : exchange<int, int>)(variant, name, input.data(), output.data(), topology);
        EXPECT_TRUE(same(output.get(), expected)) << variant.function("neighbor_" + name);
        EXPECT_EQ(last_route(), block() < 16384 ? "stage: small" : "engine pull over gpu");
      }
    }
    MPI_Comm_free(&topology);
  }

  template <class Count, class Place>
  static void exchange(const Variant& variant, const std::string& name, const int* in, int* out,
                       MPI_Comm topology) {
    constexpr int kMax = 16;
    const Count count = block();
    const std::vector<Count> counts(kMax, block());
    const std::vector<MPI_Datatype> types(kMax, MPI_INT);
    std::vector<Place> places(kMax);
    std::vector<MPI_Aint> offsets(kMax);
    for (int i = 0; i < kMax; ++i) {
      places[i] = i * block();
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
  sweep(graph, size - rank - 1, {ranks.begin(), ranks.begin() + rank}, blocks, true);
}

// Two ranks, with several edges between them.
using NeighboursTwice = Neighbours;

TEST_F(NeighboursTwice, GetTheOrderOfTheirMpiOnEveryRoute) {
  const std::array sides = {2, 1};
  const std::array ones = {1, 1, 1, 1};
  const std::array ends = {1 - rank, rank, 1 - rank, rank};
  const std::array last_edges = {4, 8};
  const std::array edges = {1, 0, 1, 0, 0, 1, 0, 1};
  const auto make = [&](int kind) {
    MPI_Comm made = MPI_COMM_NULL;
    if (kind == MPI_CART) MPI_Cart_create(comm, 2, sides.data(), ones.data(), 0, &made);
    if (kind == MPI_GRAPH) MPI_Graph_create(comm, 2, last_edges.data(), edges.data(), 0, &made);
    if (kind == MPI_DIST_GRAPH) {
      MPI_Dist_graph_create_adjacent(comm, 4, ends.data(), ones.data(), 4, ends.data(), ones.data(),
                                     MPI_INFO_NULL, 0, &made);
    }
    return made;
  };
  std::vector<int> values(size_t{4} * block());
  for (size_t i = 0; i < values.size(); ++i) values[i] = 100 * rank + static_cast<int>(i) / block();
  for (const int kind : {MPI_CART, MPI_GRAPH, MPI_DIST_GRAPH}) {
    MPI_Comm on_host = make(kind);
    MPI_Comm on_gpus = make(kind);
    for (const std::string name : {"alltoall", "alltoallv", "alltoallw"}) {
      for (const Variant& variant : all_variants()) {
        const auto result_on = [&](MPI_Comm topology, Memory memory) {
          const Buffer<int> input(memory, values);
          const Buffer<int> output(memory, values.size(), kUnwritten);
          (variant.wide ? exchange<MPI_Count, MPI_Aint>
                        : exchange<int, int>)(variant, name, input.data(), output.data(), topology);
          return output.get();
        };
        const std::vector<int> expected = result_on(on_host, Memory::host);
        EXPECT_TRUE(same(result_on(on_gpus, Memory::device), expected))
            << variant.function("neighbor_" + name) << " on topology " << kind;
        EXPECT_EQ(last_route(), "engine pull over gpu");
      }
    }
    MPI_Comm_free(&on_host);
    MPI_Comm_free(&on_gpus);
  }
}

// MPICH has 2,048 in all.
TEST_F(NeighboursTwice, NeedNoCommunicatorOfConvoysForEachOfTheirs) {
  const int periodic = 1;
  const Buffer<int> input(Memory::device, block(), rank);
  const Buffer<int> output(Memory::device, size_t{2} * block());
  std::vector<MPI_Comm> rings(mpi_is_open_mpi() ? 20 : 1100);
  for (MPI_Comm& ring : rings) {
    MPI_Cart_create(comm, 1, &size, &periodic, 0, &ring);
    MPI_Neighbor_allgather(input.data(), block(), MPI_INT, output.data(), block(), MPI_INT, ring);
    ASSERT_EQ(last_route(), "engine pull over gpu");
  }
  for (MPI_Comm& ring : rings) MPI_Comm_free(&ring);
}

// Blocks are large and small, in either memory, and the requests start in opposite orders.
TEST_F(NeighboursTwice, PersistAmongOthers) {
  const std::array ends = {1 - rank, rank};
  const std::array weights = {1, 1};
  MPI_Comm ring = MPI_COMM_NULL;
  MPI_Dist_graph_create_adjacent(comm, 2, ends.data(), weights.data(), 2, ends.data(),
                                 weights.data(), MPI_INFO_NULL, 0, &ring);
  const std::array counts = {block(), 3};
  const std::array places = {0, block()};
  std::deque<Buffer<int>> inputs;
  std::deque<Buffer<int>> outputs;
  std::vector<MPI_Request> requests(2);
  for (int i = 0; i < 2; ++i) {
    const Memory memory = i == 1 && rank == 1 ? Memory::host : Memory::device;
    Variant{Form::persistent}.call(
        "neighbor_alltoallv", &requests[i], inputs.emplace_back(memory, block() + 3).data(),
        counts.data(), places.data(), MPI_INT, outputs.emplace_back(memory, block() + 3).data(),
        counts.data(), places.data(), MPI_INT, ring);
  }
  MPI_Comm_free(&ring);
  for (int start = 0; start < 3; ++start) {
    for (const int i : {rank, 1 - rank}) {
      inputs[i].set(std::vector(block() + 3, 100 * start + 10 * i + rank));
      MPI_Start(&requests[i]);
    }
    complete(requests, completion_number(start));
    for (int i = 0; i < 2; ++i) {
      std::vector expected(block(), 100 * start + 10 * i + 1 - rank);
      expected.resize(block() + 3, 100 * start + 10 * i + rank);
      EXPECT_TRUE(same(outputs[i].get(), expected));
    }
  }
  for (MPI_Request& request : requests) MPI_Request_free(&request);
}

}  // namespace
}  // namespace test
