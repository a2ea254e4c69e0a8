// What calls cost, by the emulator's counts.
#include <unistd.h>

#include <fstream>
#include <numeric>

#include "tests/mpi/trial.h"

namespace test {
namespace {

using emulator::Counts;

class Cost : public MpiTest {
 protected:
  template <class Call>
  static Counts of_warm(const Call& call) {
    call();
    const Counts before = counts();
    call();
    Counts cost = counts();
    for (const auto member :
         {&Counts::launches, &Counts::copies, &Counts::waits, &Counts::allocations, &Counts::opens,
          &Counts::host_link_bytes, &Counts::peer_bytes, &Counts::run_launches, &Counts::events,
          &Counts::calls, &Counts::stream_queries, &Counts::parameter_bytes}) {
      cost.*member -= before.*member;
    }
    return cost;
  }

  // `least` is what the ranks together must move between GPUs.
  template <class Call>
  void expect_lean(const char* name, uint64_t least, const Call& call) {
    SCOPED_TRACE(name);
    const Counts cost = of_warm(call);
    EXPECT_ENGINE();
    EXPECT_EQ(cost.host_link_bytes, 0);
    EXPECT_LE(cost.launches + cost.copies, cost.run_launches > 0 ? 1 : 12);
    EXPECT_EQ(cost.allocations, 0);
    EXPECT_EQ(cost.opens, 0);
    uint64_t moved = cost.peer_bytes;
    MPI_Allreduce(MPI_IN_PLACE, &moved, 1, MPI_UINT64_T, MPI_SUM, comm);
    EXPECT_EQ(moved, least);
    if (rank == 0) {
      std::cout << name << ": " << cost.launches << " launches, " << cost.copies << " copies, "
                << cost.waits << " waits, " << moved / kMiB << " MiB between GPUs\n";
    }
  }
};

TEST_F(Cost, OfASparseAlltoallvFollowsItsData) {
  constexpr int kInts = 4 << 20;
  const Buffer<int> input(Memory::device, std::vector(kInts, rank));
  const Buffer<int> output(Memory::device, kInts);
  const int previous = (rank + size - 1) % size;
  const std::vector<int> places(size);
  std::vector<int> to(size);
  std::vector<int> from(size);
  to[(rank + 1) % size] = from[previous] = kInts;
  const Counts cost = of_warm([&] {
    MPI_Alltoallv(input.data(), to.data(), places.data(), MPI_INT, output.data(), from.data(),
                  places.data(), MPI_INT, comm);
  });
  EXPECT_ENGINE();
  EXPECT_LE(cost.launches + cost.copies, 4);
  EXPECT_TRUE(same(output.get(), std::vector(kInts, previous)));
}

TEST_F(Cost, Of16MiBIsTheLowerBound) {
  constexpr uint64_t kBytes = 16 * kMiB;
  const RawBuffer input(Memory::device, kBytes * size);
  const RawBuffer output(Memory::device, kBytes * size);
  char* in = input.address();
  char* out = output.address();
  const int floats = kBytes / sizeof(float);
  const uint64_t others = kBytes * (size - 1);
  expect_lean("allreduce", 2 * others,
              [&] { MPI_Allreduce(in, out, floats, MPI_FLOAT, MPI_SUM, comm); });
  MPI_Request request = MPI_REQUEST_NULL;
  expect_lean("iallreduce", 2 * others, [&] {
    MPI_Iallreduce(in, out, floats, MPI_FLOAT, MPI_SUM, comm, &request);
    complete(request);
  });
  Variant{Form::persistent}.call("allreduce", &request, in, out, floats, MPI_FLOAT, MPI_SUM, comm);
  expect_lean("allreduce_init", 2 * others, [&] {
    MPI_Start(&request);
    complete(request);
  });
  MPI_Request_free(&request);
  expect_lean("bcast", others, [&] { MPI_Bcast(out, floats, MPI_FLOAT, 1, comm); });
  expect_lean("reduce", others, [&] { MPI_Reduce(in, out, floats, MPI_FLOAT, MPI_SUM, 1, comm); });
  // 16 MiB in all, and 16 MiB for each rank.
  for (const int scale : {1, size}) {
    const int n = floats / size * scale;
    expect_lean("reduce_scatter_block", others * scale,
                [&] { MPI_Reduce_scatter_block(in, out, n, MPI_FLOAT, MPI_SUM, comm); });
    expect_lean("allgather", others * scale,
                [&] { MPI_Allgather(in, n, MPI_FLOAT, out, n, MPI_FLOAT, comm); });
    expect_lean("alltoall", others * scale,
                [&] { MPI_Alltoall(in, n, MPI_FLOAT, out, n, MPI_FLOAT, comm); });
  }
}

// The launcher has the emulator's clock stand still, so that nothing parks.
class OneLaunch : public Cost {
 protected:
  // `bytes` is the size of each call.
  void expect_for(uint64_t bytes) {
    const RawBuffer input(Memory::device, std::max<uint64_t>(bytes, sizeof(float) * size));
    const RawBuffer output(Memory::device, std::max<uint64_t>(bytes, sizeof(float) * size));
    char* in = input.address();
    char* out = output.address();
    const int all = static_cast<int>(bytes / sizeof(float));
    const int each = std::max(all / size, 1);
    uint64_t most_calls = 0;
    uint64_t most_parameter_bytes = 0;
    const auto expect = [&](const char* name, uint64_t crossings, const auto& call) {
      SCOPED_TRACE(text(name, " of ", bytes));
      const Counts cost = of_warm(call);
      EXPECT_THAT(last_route(),
                  testing::MatchesRegex(bytes < 16 * kKiB ? "stage: small" : usual_route()));
      EXPECT_EQ(cost.launches, 1);
      EXPECT_EQ(cost.run_launches, bytes < 16 * kKiB ? 0 : 1);
      EXPECT_EQ(cost.copies + cost.allocations + cost.opens, 0);
      EXPECT_EQ(cost.events, on_rocm() ? 1 : 0);
      // In each millisecond of waiting it looks for a fault, with three calls round a query.
      const uint64_t calls = on_rocm() ? 0 : cost.calls - 3 * cost.stream_queries;
      EXPECT_LE(calls, 8);
      EXPECT_LE(cost.parameter_bytes, 256);
      EXPECT_LE(counts().device_memory, 2 * bytes + 64 * kMiB);
      uint64_t moved = cost.peer_bytes;
      MPI_Allreduce(MPI_IN_PLACE, &moved, 1, MPI_UINT64_T, MPI_SUM, comm);
      if (bytes >= kMiB) {
        EXPECT_EQ(moved, crossings * bytes * (size - 1));
        EXPECT_EQ(cost.host_link_bytes, 0);
      }
      most_calls = std::max(most_calls, calls);
      most_parameter_bytes = std::max(most_parameter_bytes, cost.parameter_bytes);
    };
    expect("allreduce", 2, [&] { MPI_Allreduce(in, out, all, MPI_FLOAT, MPI_SUM, comm); });
    expect("reduce_scatter_block", 1,
           [&] { MPI_Reduce_scatter_block(in, out, each, MPI_FLOAT, MPI_SUM, comm); });
    expect("allgather", 1, [&] { MPI_Allgather(in, each, MPI_FLOAT, out, each, MPI_FLOAT, comm); });
    expect("bcast", 1, [&] { MPI_Bcast(out, all, MPI_FLOAT, 1, comm); });
    expect("alltoall", 1, [&] { MPI_Alltoall(in, each, MPI_FLOAT, out, each, MPI_FLOAT, comm); });
    if (rank != 0) return;
    std::cout << bytes << " bytes: up to " << most_calls << " driver calls, "
              << most_parameter_bytes << " bytes of parameters\n";
  }
};

TEST_F(OneLaunch, Serves8BytesTo16MiB) {
  arm();
  for (const uint64_t bytes :
       {uint64_t{8}, kKiB, 16 * kKiB, 64 * kKiB, 256 * kKiB, kMiB, 16 * kMiB})
    expect_for(bytes);
}

TEST_F(OneLaunch, SumsPacketsInRegistersWithoutAFence) {
  for (const uint64_t bytes : {16 * kKiB, 64 * kKiB, 100 * kKiB, 256 * kKiB, kMiB - 4, kMiB}) {
    SCOPED_TRACE(bytes);
    const int count = static_cast<int>(bytes / sizeof(int));
    const Buffer<int> input(Memory::device, count, 1);
    const Buffer<int> output(Memory::device, count);
    emulator::SideEffects before{};
    of_warm([&] {
      before = side_effects();
      MPI_Allreduce(input.data(), output.data(), count, MPI_INT, MPI_SUM, comm);
    });
    const emulator::SideEffects after = side_effects();
    EXPECT_ENGINE();
    EXPECT_TRUE(same(output.get(), std::vector(count, size)));
    const bool by_packets = bytes < kMiB;
    EXPECT_EQ(after.peer_fences == before.peer_fences, by_packets);
    if (by_packets) {
      EXPECT_EQ(after.local_stores - before.local_stores, bytes);
    }
  }
}

TEST_F(OneLaunch, Serves1GiB) { expect_for(kMiB * kKiB); }

TEST_F(OneLaunch, ServesEverySmallCall) {
  const Buffer<int> input(Memory::device, size, 1);
  const Buffer<int> output(Memory::device, size);
  const auto expect = [&](const auto& call) {
    const Counts cost = of_warm(call);
    EXPECT_THAT(last_route(), StartsWith("stage"));
    EXPECT_EQ(cost.launches, 1);
    EXPECT_EQ(cost.copies, 0);
  };
  int* in = input.data();
  int* out = output.data();
  const std::vector ones(size, 1);
  std::vector<int> places(size);
  std::iota(places.begin(), places.end(), 0);
  expect([&] { MPI_Allreduce(in, out, 1, MPI_INT, users_sum(), comm); });
  EXPECT_EQ(output.get()[0], size);
  expect([&] { MPI_Reduce(in, out, 1, MPI_INT, MPI_MAX, 0, comm); });
  expect([&] { MPI_Scan(in, out, 1, MPI_INT, MPI_PROD, comm); });
  expect([&] { MPI_Exscan(in, out, 1, MPI_INT, MPI_BOR, comm); });
  expect([&] { MPI_Gather(in, 1, MPI_INT, out, 1, MPI_INT, 0, comm); });
  expect([&] { MPI_Scatter(in, 1, MPI_INT, out, 1, MPI_INT, 0, comm); });
  expect([&] { MPI_Reduce_scatter(in, out, ones.data(), MPI_INT, MPI_SUM, comm); });
  expect([&] { MPI_Allgatherv(in, 1, MPI_INT, out, ones.data(), places.data(), MPI_INT, comm); });
  expect([&] {
    MPI_Alltoallv(in, ones.data(), places.data(), MPI_INT, out, ones.data(), places.data(), MPI_INT,
                  comm);
  });
}

// The transpose of a 256^3 array of doubles, from slabs along one axis to slabs along another. The
// receiver takes every other element of its rows, so that its runs are 8 bytes.
TEST_F(Cost, OfSubarraysInShortRunsIsAFewLaunches) {
  constexpr int kSide = 256;
  const int slab = kSide / size;
  std::vector<MPI_Datatype> send_types(size);
  std::vector<MPI_Datatype> receive_types(size);
  for (int peer = 0; peer < size; ++peer) {
    const auto subarray = [](std::array<int, 4> sizes, std::array<int, 4> part,
                             std::array<int, 4> start, MPI_Datatype& type) {
      MPI_Type_create_subarray(4, sizes.data(), part.data(), start.data(), MPI_ORDER_C, MPI_DOUBLE,
                               &type);
      MPI_Type_commit(&type);
    };
    subarray({slab, kSide, slab, size}, {slab, kSide, slab, 1}, {0, 0, 0, peer}, send_types[peer]);
    subarray({slab, kSide, slab, size}, {slab, kSide, slab, 1}, {0, 0, 0, size - 1 - peer},
             receive_types[peer]);
  }
  std::vector<double> values(static_cast<size_t>(slab) * kSide * kSide);
  std::vector<double> expected(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<double>(i * size + rank);
    expected[i] = static_cast<double>((i - i % size + rank) * size + (size - 1 - i % size));
  }
  const Buffer<double> input(Memory::device, values);
  const Buffer<double> output(Memory::device, values.size());
  gpu().finish_all();
  const std::vector<int> ones(size, 1);
  const std::vector<int> zeros(size, 0);
  expect_lean("alltoallw", values.size() * sizeof(double) * (size - 1), [&] {
    MPI_Alltoallw(input.data(), ones.data(), zeros.data(), send_types.data(), output.data(),
                  ones.data(), zeros.data(), receive_types.data(), comm);
  });
  EXPECT_TRUE(same(output.get(), expected));
}

TEST_F(Cost, OfStagingAStridedTypeIsOneLaunchEachWay) {
  const Buffer<int> input(Memory::device, 3000);
  const Buffer<int> output(Memory::device, size_t{3000} * size);
  MPI_Datatype strided = shape_named("resized").type;
  const Counts cost = of_warm(
      [&] { MPI_Allgather(input.data(), 900, strided, output.data(), 900, strided, comm); });
  EXPECT_EQ(last_route(), "stage: small");
  EXPECT_EQ(cost.launches, 2);
  EXPECT_EQ(cost.copies, 0);
}

using RoundTrips = Cost;

TEST_F(RoundTrips, OfAnAllreduceAreAtMostThree) {
  const bool zero_copy = std::getenv("CONVOY_ZERO_COPY") != nullptr;
  const RawBuffer buffer(Memory::device, 16 * kMiB);
  for (const uint64_t bytes : {uint64_t{8}, 16 * kKiB, 260 * kKiB, 16 * kMiB}) {
    const Counts cost = of_warm([&] {
      MPI_Allreduce(MPI_IN_PLACE, buffer.address(), static_cast<int>(bytes / 8), MPI_INT64_T,
                    MPI_SUM, comm);
    });
    EXPECT_LE(cost.waits, zero_copy ? 2 : 3) << bytes;
    if (bytes == 8) continue;
    EXPECT_ENGINE();
    EXPECT_LE(cost.launches + cost.copies, zero_copy ? 1 : 3) << bytes;
    EXPECT_EQ(cost.allocations + cost.opens, 0);
    if (bytes > 256 * kKiB) {
      EXPECT_EQ(cost.peer_bytes, 2 * bytes * (size - 1) / size);
    }
  }
}

uint64_t resident_bytes() {
  uint64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * getpagesize();
}

using Footprint = MpiTest;

// The launcher sets CONVOY_THRESHOLD to 1K.
TEST_F(Footprint, IsFlatOverCallsOfEveryForm) {
  const Buffer<int> values(Memory::device, 1024);
  int* data = values.data();
  std::array<MPI_Request, 4> requests{};
  Variant{Form::persistent}.call("allreduce", requests.data(), MPI_IN_PLACE, data, 256, MPI_INT,
                                 MPI_SUM, comm);
  Counts early{};
  uint64_t early_resident = 0;
  for (int i = 0; i < 20000; ++i) {
    MPI_Allreduce(MPI_IN_PLACE, data + 256, 256, MPI_INT, MPI_SUM, comm);
    MPI_Start(requests.data());
    MPI_Iallreduce(MPI_IN_PLACE, data + 256, 256, MPI_INT, MPI_SUM, comm, &requests[1]);
    EXPECT_EQ(last_route(), "engine");
    MPI_Irecv(data + 512, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm, &requests[2]);
    MPI_Isend(data + 513, 1, MPI_INT, (rank + 1) % size, 0, comm, &requests[3]);
    MPI_Request_free(&requests[3]);
    MPI_Waitall(3, requests.data(), MPI_STATUSES_IGNORE);
    if (i != 1000) continue;
    early = counts();
    early_resident = resident_bytes();
  }
  MPI_Request_free(requests.data());
  // A pool may still grow by a thing or two, when more are in use at once than ever before.
  EXPECT_LE(counts().allocations, early.allocations + 16);
  EXPECT_LE(resident_bytes(), early_resident + kMiB);
}

TEST_F(Footprint, OfAHugeRegularTypeIsSmall) {
  arm();
  constexpr int kRuns = 1 << 24;
  const RawBuffer buffer(Memory::device, size_t{2} * kRuns);
  MPI_Datatype every_other = MPI_DATATYPE_NULL;
  MPI_Type_vector(kRuns, 1, 2, MPI_BYTE, &every_other);
  MPI_Type_commit(&every_other);
  const uint64_t before = resident_bytes();
  // This describes the type, and moves nothing.
  MPI_Request request = MPI_REQUEST_NULL;
  Variant{Form::persistent}.call("bcast", &request, buffer.address(), 1, every_other, 0, comm);
  EXPECT_EQ(last_route(), "engine");
  EXPECT_LE(resident_bytes(), before + kMiB);
  MPI_Request_free(&request);
  MPI_Type_free(&every_other);
}

// The emulator runs a copy only once something has waited for it.
using Overlap = MpiTest;

TEST_F(Overlap, IsNotLostToWorkThatIsQueuedAfterTheStart) {
  SKIP_ON_LEVEL_ZERO();
  arm();
  const Buffer<int> later(Memory::device, 1, 1);
  const Buffer<int> witness(Memory::pinned, 1, 0);
  // On the engine, on the engine through the CPU, and staged.
  for (const auto& [count, input] : {std::pair(kLarge, Memory::device),
                                     std::pair(kLarge, Memory::host), std::pair(1, Memory::host)}) {
    const Buffer<int> in(input, count, 1);
    const Buffer<int> out(Memory::device, count, -1);
    *witness.data() = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(in.data(), out.data(), count, MPI_INT, MPI_SUM, comm, &request);
    gpu().queue_copy(witness.data(), later.data(), sizeof(int));
    complete(request);
    EXPECT_EQ(*witness.data(), 0) << last_route();
    EXPECT_TRUE(same(out.get(), std::vector(count, size)));
    EXPECT_EQ(*witness.data(), 1);
  }
}

using Scratch = MpiTest;

TEST_F(Scratch, IsRecycledFromOneCommunicatorToTheNext) {
  const Buffer<int> values(Memory::device, 4096);
  Counts early{};
  uint64_t early_resident = 0;
  for (int i = 0; i < 1000; ++i) {
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_Comm_dup(comm, &copy);
    MPI_Allreduce(MPI_IN_PLACE, values.data(), values.count(), MPI_INT, MPI_SUM, copy);
    EXPECT_ENGINE();
    MPI_Comm_free(&copy);
    if (i != 100) continue;
    early = counts();
    early_resident = resident_bytes();
  }
  EXPECT_EQ(counts().allocations, early.allocations);
  EXPECT_EQ(counts().opens, early.opens);
  EXPECT_LE(resident_bytes(), early_resident + kMiB);

  // The handle comes back for a different group.
  MPI_Comm alone = MPI_COMM_NULL;
  MPI_Comm_split(comm, rank, 0, &alone);
  expect_sum(alone, Memory::device);
  MPI_Comm_free(&alone);
}

// The launcher sets CONVOY_SCRATCH to 24M.
TEST_F(Scratch, StaysUnderItsCap) {
  std::vector<MPI_Comm> copies(100);
  int on_engine = 0;
  for (MPI_Comm& copy : copies) {
    MPI_Comm_dup(comm, &copy);
    expect_sum(copy, Memory::device, &copy == copies.data() ? 10 << 20 : kLarge);
    on_engine += last_route().rfind("engine", 0) == 0 ? 1 : 0;
  }
  EXPECT_GE(on_engine, 6);
  EXPECT_EQ(last_route(), "stage: scratch cap reached");
  EXPECT_LE(counts().device_memory, 24 * kMiB + kKiB);

  for (size_t i = 0; i + 1 < copies.size(); ++i) MPI_Comm_free(&copies[i]);
  expect_sum(copies.back(), Memory::device);
  EXPECT_ENGINE();
  MPI_Comm_free(&copies.back());
}

}  // namespace
}  // namespace test
