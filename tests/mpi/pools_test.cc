// What Convoy holds on to, by the emulator's counts. Each test needs a job of its own.
#include <unistd.h>

#include <fstream>
#include <numeric>

#include "tests/mpi/forms.h"

namespace test {
namespace {

class Pools : public MpiTest {
 protected:
  void expect_warm_halo(int messages, int bytes, Completion how) {
    const int peer = rank ^ 1;
    const Buffer<char> sent(Memory::device, size_t{1} * messages * bytes, static_cast<char>(rank));
    const Buffer<char> received(Memory::device, size_t{1} * messages * bytes, -1);
    uint64_t warm = 0;
    for (int step = 0; step < 3; ++step) {
      if (step == 1) warm = counts().allocations;
      std::vector<MPI_Request> requests(size_t{2} * messages);
      for (int i = 0; i < messages; ++i) {
        MPI_Irecv(received.data() + ptrdiff_t{i} * bytes, bytes, MPI_BYTE, peer, 0, comm,
                  &requests[i]);
      }
      MPI_Barrier(comm);
      for (int i = 0; i < messages; ++i) {
        MPI_Isend(sent.data() + ptrdiff_t{i} * bytes, bytes, MPI_BYTE, peer, 0, comm,
                  &requests[messages + i]);
      }
      complete(requests, how);
    }
    EXPECT_EQ(counts().allocations, warm);
    EXPECT_TRUE(
        same(received.get(), std::vector(size_t{1} * messages * bytes, static_cast<char>(peer))));
  }

  static std::vector<MPI_Comm> used_copies(MPI_Comm comm, int copies, int ints) {
    std::vector<MPI_Comm> all(copies);
    for (MPI_Comm& copy : all) {
      MPI_Comm_dup(comm, &copy);
      expect_sum(copy, Memory::device, ints);
      EXPECT_ENGINE();
    }
    return all;
  }

  // As with all the scratch that a communicator can have. Only the hosts' launches show its size.
  void expect_full_speed() {
    const RawBuffer buffer(Memory::device, 32 * kMiB);
    uint64_t before = 0;
    for (int call = 0; call < 2; ++call) {
      before = counts().launches;
      MPI_Allreduce(MPI_IN_PLACE, buffer.address(), 4 << 20, MPI_INT64_T, MPI_SUM, comm);
    }
    EXPECT_ENGINE();
    EXPECT_EQ(counts().launches - before, env_number("CONVOY_DEVICE_FLAGS", 1) == 0 ? 3 : 1);
  }
};

TEST_F(Pools, ServeAWarmHaloStep) {
  expect_warm_halo(26, kMiB, Completion::wait_all);
  expect_warm_halo(26, kMiB, Completion::test_all);
  expect_warm_halo(7000, 512, Completion::wait_all);
}

TEST_F(Pools, PinNoMoreThanTheirCap) {
  constexpr int kReceives = 64;
  constexpr int kBytes = 17000000;
  const RawBuffer buffer(Memory::device, size_t{kReceives} * kBytes);
  std::vector<MPI_Request> requests(kReceives);
  for (int i = 0; i < kReceives; ++i) {
    MPI_Irecv(buffer.address() + ptrdiff_t{i} * kBytes, kBytes, MPI_BYTE, rank, 0, comm,
              &requests[i]);
    if (i == 2) {
      EXPECT_LE(counts().pinned_memory, 96 * kMiB);
    }
  }
  // Data with gaps still takes one launch.
  MPI_Datatype strided = MPI_DATATYPE_NULL;
  MPI_Type_vector(kBytes / 8, 4, 8, MPI_BYTE, &strided);
  MPI_Type_commit(&strided);
  const emulator::Counts before = counts();
  std::vector<char> packed(kBytes / 2);
  MPI_Sendrecv(buffer.address(), 1, strided, 0, 0, packed.data(), kBytes / 2, MPI_BYTE, 0, 0,
               MPI_COMM_SELF, MPI_STATUS_IGNORE);
  EXPECT_LE(counts().launches + counts().copies, before.launches + before.copies + 4);
  MPI_Type_free(&strided);
  EXPECT_GT(counts().pinned_memory, 256 * kMiB);
  EXPECT_LE(counts().pinned_memory, 512 * kMiB);

  for (int i = 0; i < kReceives; ++i) MPI_Send(&i, 1, MPI_INT, rank, 0, comm);
  complete(requests, Completion::wait_all);
  for (int i = 0; i < kReceives; ++i) {
    int found = -1;
    buffer.read(size_t{kBytes} * i, &found, sizeof found);
    EXPECT_EQ(found, i);
  }
}

TEST_F(Pools, KeepSmallTablesForAsLongAsTheirTypes) {
  constexpr int kBlocks = 20000;
  std::vector<double> values(size_t{4} * kBlocks);
  std::iota(values.begin(), values.end(), 0);
  const Buffer<double> source(Memory::device, values);
  const Buffer<double> target(Memory::device, size_t{2} * kBlocks);
  const uint64_t own_memory = counts().device_memory;
  for (int round = 0; round < 10; ++round) {
    std::array<MPI_Datatype, 6> types{};
    std::vector<double> expected;
    for (size_t t = 0; t < types.size(); ++t) {
      std::vector<int> places(kBlocks);
      std::vector<int> lengths(kBlocks, 1);
      expected.clear();
      for (int i = 0; i < kBlocks; ++i) {
        places[i] = 4 * i + static_cast<int>(convoy::mix(t + round, i) % 2);
        // The last has blocks of several lengths.
        if (t + 1 == types.size()) lengths[i] += i % 3 % 2;
        for (int k = 0; k < lengths[i]; ++k) expected.push_back(places[i] + k);
      }
      MPI_Type_indexed(kBlocks, lengths.data(), places.data(), MPI_DOUBLE, &types[t]);
      MPI_Type_commit(&types[t]);
    }
    for (int step = 0; step < 2; ++step) {
      const uint64_t before = counts().copies;
      for (MPI_Datatype type : types) {
        MPI_Sendrecv(source.data(), 1, type, 0, 0, target.data(), 2 * kBlocks, MPI_DOUBLE, 0, 0,
                     MPI_COMM_SELF, MPI_STATUS_IGNORE);
      }
      if (step == 1) {
        EXPECT_EQ(counts().copies, before) << "no table goes up again";
      }
    }
    std::vector<double> found = target.get();
    found.resize(expected.size());
    EXPECT_TRUE(same(found, expected));
    for (MPI_Datatype& type : types) MPI_Type_free(&type);
  }
  // Six tables take 550 KiB, and the slabs are of 256 KiB and 1 MiB.
  EXPECT_LE(counts().device_memory - own_memory, 1281 * kKiB);
}

TEST_F(Pools, LetGoOfWhatAResetHasTaken) {
  const auto resident = [] {
    uint64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    return pages * getpagesize();
  };
  uint64_t early = 0;
  for (int round = 0; round < 8; ++round) {
    {
      const Buffer<int> values(Memory::device, 4 << 20, round);
      MPI_Sendrecv_replace(values.data(), values.count(), MPI_INT, rank ^ 1, 0, rank ^ 1, 0, comm,
                           MPI_STATUS_IGNORE);
      arm();
    }
    reset_gpu();
    if (round == 2) early = resident();
  }
  EXPECT_LE(resident(), early + 24 * kMiB);
}

TEST_F(Pools, Keep200CommunicatorsOnTheGpus) {
  std::vector<MPI_Comm> copies = used_copies(comm, 200, kMiB / sizeof(int));
  // The first slab, which holds the scratch and the signal pad.
  EXPECT_LE(counts().device_memory, 56 * kMiB + kKiB);

  // And all at once.
  const RawBuffer buffer(Memory::device, copies.size() * kMiB);
  std::vector<MPI_Request> requests(copies.size());
  for (size_t turn = 0; turn < copies.size(); ++turn) {
    const size_t i = rank == 0 ? turn : copies.size() - 1 - turn;
    MPI_Iallreduce(MPI_IN_PLACE, buffer.address() + i * kMiB, kMiB / 8, MPI_INT64_T, MPI_SUM,
                   copies[i], &requests[i]);
  }
  for (MPI_Request& request : requests) {
    complete(request);
    EXPECT_ENGINE(kTooManyAtOnce);
  }
  expect_full_speed();
  for (MPI_Comm& copy : copies) MPI_Comm_free(&copy);
}

// The launcher sets CONVOY_SCRATCH to 4M.
TEST_F(Pools, GiveNothingToACommunicatorOfOneRank) {
  std::vector<MPI_Comm> copies = used_copies(MPI_COMM_SELF, 70, kLarge);
  EXPECT_LE(counts().device_memory, kKiB);
  arm();
  for (MPI_Comm& copy : copies) MPI_Comm_free(&copy);
}

// The launcher sets CONVOY_SCRATCH to 128M.
TEST_F(Pools, GiveScratchBackAfterAShortage) {
  std::vector<MPI_Comm> copies = used_copies(comm, 12, kLarge);
  const RawBuffer buffer(Memory::device, copies.size() * 32 * kMiB);
  const auto start = [&](size_t i, MPI_Request& request) {
    MPI_Iallreduce(MPI_IN_PLACE, buffer.address() + i * 32 * kMiB, 4 << 20, MPI_INT64_T, MPI_BOR,
                   copies[i], &request);
  };
  std::vector<MPI_Request> requests(copies.size());
  for (size_t i = 0; i < copies.size(); ++i) start(i, requests[i]);
  complete(requests, Completion::wait_all);
  EXPECT_LE(counts().device_memory, copies.size() * 32 * kMiB + 128 * kMiB + kKiB);
  expect_full_speed();
  for (MPI_Comm& copy : copies) MPI_Comm_free(&copy);
}

}  // namespace
}  // namespace test
