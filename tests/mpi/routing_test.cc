// Ranks that differ, odd communicators, bad arguments, and calls that could wait for each other.
#include <numeric>
#include <thread>

#include "tests/mpi/trial.h"

namespace test {
namespace {

using Routing = MpiTest;

TEST_F(Routing, ArmsWhenOnlyOneRankBringsADeviceBuffer) {
  for (const int count : {1, kLarge, 1}) {
    expect_sum(comm, rank == 1 ? Memory::device : Memory::host, count);
    EXPECT_THAT(last_route(), EndsWith(count == 1 ? ": small" : "over pinned: mixed memory"));
  }
  expect_sum(comm, Memory::device, Memory::host);
  EXPECT_THAT(last_route(), EndsWith("over pinned: mixed memory"));
  expect_sum(comm, Memory::host);
  EXPECT_EQ(last_route(), "pass: host memory");
  expect_sum(comm, Memory::device);
  EXPECT_ENGINE();
}

TEST_F(Routing, BroadcastsFromAHostRootToDevices) {
  for (const int ints : {1, kLarge}) {
    Trial trial{Collective::bcast, comm, ints};
    trial.output = rank == 0 ? Memory::host : Memory::device;
    trial.run();
  }
  EXPECT_THAT(last_route(), StartsWith("engine"));
}

TEST_F(Routing, GathersPlainIntsIntoAStridedType) {
  for (const int ints : {12, 6000}) {
    Trial trial{Collective::gather, comm, ints};
    trial.receive_shape = &shape_named("vector");
    trial.run();
  }
  EXPECT_ENGINE();
}

TEST_F(Routing, AsksEverMoreRarelyAndRemembersADeviceBuffer) {
  for (int call = 1; call <= 4; ++call) expect_sum(comm, Memory::host);
  expect_sum(comm, Memory::device);
  EXPECT_EQ(last_route(), "stage: not armed yet");
  for (int call = 6; call <= 8; ++call) expect_sum(comm, Memory::host);
  expect_sum(comm, Memory::device);
  EXPECT_ENGINE();
}

TEST_F(Routing, LetsAnIdleRankAbstain) {
  ASSERT_GE(size, 3);
  // Ranks 0 and 1 swap; the others have neither data nor types.
  std::vector<int> counts(size);
  const std::vector<int> places(size);
  std::vector<MPI_Datatype> types(size, MPI_INT);
  if (rank < 2) counts[1 - rank] = kLarge;
  const Buffer<int> input(rank < 2 ? Memory::device : Memory::host, kLarge, rank + 5);
  const Buffer<int> output(rank < 2 ? Memory::device : Memory::host, kLarge);
  MPI_Alltoallw(input.data(), counts.data(), places.data(), types.data(), output.data(),
                counts.data(), places.data(), types.data(), comm);
  EXPECT_ENGINE();
  EXPECT_TRUE(same(output.get(), std::vector(kLarge, rank < 2 ? 6 - rank : 0)));
}

TEST_F(Routing, ServesSplitCommunicatorsAndSelf) {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(comm, rank % 2, -rank, &half);
  for (MPI_Comm each : {half, comm, MPI_COMM_SELF, half}) {
    Trial{Collective::alltoall, each}.run();
    EXPECT_ENGINE();
  }
  MPI_Comm_free(&half);
}

TEST_F(Routing, StagesOnAnIntercommunicator) {
  // Rank 0 faces all the others.
  MPI_Comm group = MPI_COMM_NULL;
  MPI_Comm inter = MPI_COMM_NULL;
  MPI_Comm_split(comm, rank == 0 ? 0 : 1, rank, &group);
  MPI_Intercomm_create(group, 0, comm, rank == 0 ? 1 : 0, 0, &inter);
  const int many = size - 1;
  const int others_sum = size * (size + 1) / 2 - 1;
  const Buffer<int> input(Memory::device, size_t{kLarge} * many, rank + 1);
  const auto expect_result = [&](const auto& call, const auto& value_of_block) {
    const Buffer<int> output(Memory::device, size_t{kLarge} * many, -1);
    call(output.data());
    std::vector<int> expected(output.count());
    for (int i = 0; i < output.count(); ++i) expected[i] = value_of_block(i / kLarge);
    EXPECT_TRUE(same(output.get(), expected));
    EXPECT_THAT(last_route(), testing::Not(StartsWith("engine")));
  };
  const auto only_first = [](int value) {
    return [=](int block) { return block == 0 ? value : -1; };
  };
  const auto from_each_peer = [&](int block) {
    return rank == 0 ? block + 2 : block == 0 ? 1 : -1;
  };
  const int* in = input.data();
  const int lone_root = rank == 0 ? MPI_ROOT : 0;
  const int root_among_many = rank == 0 ? 0 : rank == 1 ? MPI_ROOT : MPI_PROC_NULL;

  expect_result([&](int* out) { MPI_Allreduce(in, out, kLarge, MPI_INT, MPI_SUM, inter); },
                only_first(rank == 0 ? others_sum : 1));
  EXPECT_EQ(last_route(), "stage: intercommunicator");
  expect_result([&](int* out) { MPI_Allgather(in, kLarge, MPI_INT, out, kLarge, MPI_INT, inter); },
                from_each_peer);
  expect_result([&](int* out) { MPI_Alltoall(in, kLarge, MPI_INT, out, kLarge, MPI_INT, inter); },
                from_each_peer);
  expect_result(
      [&](int* out) { MPI_Gather(in, kLarge, MPI_INT, out, kLarge, MPI_INT, lone_root, inter); },
      [&](int block) { return rank == 0 ? block + 2 : -1; });
  expect_result(
      [&](int* out) { MPI_Scatter(in, kLarge, MPI_INT, out, kLarge, MPI_INT, lone_root, inter); },
      only_first(rank == 0 ? -1 : 1));
  expect_result(
      [&](int* out) { MPI_Reduce(in, out, kLarge, MPI_INT, MPI_SUM, root_among_many, inter); },
      only_first(rank == 1 ? 1 : -1));
  expect_result(
      [&](int* out) {
        MPI_Bcast(rank == 1 ? input.data() : out, kLarge, MPI_INT, root_among_many, inter);
      },
      only_first(rank == 0 ? 2 : -1));
  expect_result(
      [&](int* out) {
        MPI_Reduce_scatter_block(in, out, rank == 0 ? kLarge * many : kLarge, MPI_INT, MPI_SUM,
                                 inter);
      },
      [&](int block) { return rank == 0    ? others_sum
                              : block == 0 ? 1
                                           : -1; });
  MPI_Comm_free(&inter);
  MPI_Comm_free(&group);
}

TEST_F(Routing, FollowsAbsoluteAddressesIntoAnyMemory) {
  for (const Memory second_kind : {Memory::device, Memory::host}) {
    for (const int count : {5, kLarge}) {
      const Buffer<int> first(Memory::device, count, rank == 0 ? 4 : 0);
      const Buffer<double> second(second_kind, count, rank == 0 ? 2.5 : 0);
      std::array<MPI_Aint, 2> addresses{};
      MPI_Get_address(first.data(), &addresses[0]);
      MPI_Get_address(second.data(), &addresses[1]);
      const std::array lengths = {count, count};
      const std::array<MPI_Datatype, 2> members = {MPI_INT, MPI_DOUBLE};
      MPI_Datatype both = MPI_DATATYPE_NULL;
      MPI_Type_create_struct(2, lengths.data(), addresses.data(), members.data(), &both);
      MPI_Type_commit(&both);
      MPI_Bcast(MPI_BOTTOM, 1, both, 0, comm);
      MPI_Type_free(&both);
      EXPECT_THAT(last_route(), StartsWith(count == 5 ? "stage" : "engine"));
      EXPECT_TRUE(same(first.get(), std::vector(count, 4)));
      EXPECT_TRUE(same(second.get(), std::vector(count, 2.5)));
    }
  }
}

TEST_F(Routing, ReducesNumbersThatAGpuCouldNotLoad) {
  const std::vector<double> ones(kLarge, 1);
  std::vector<double> result(kLarge);
  RawBuffer buffer(Memory::device, 4 + kLarge * sizeof(double));
  const size_t offset = rank == 1 ? 4 : 0;
  buffer.write(offset, ones.data(), kLarge * sizeof(double));
  MPI_Allreduce(MPI_IN_PLACE, buffer.address() + offset, kLarge, MPI_DOUBLE, MPI_SUM, comm);
  EXPECT_THAT(last_route(), EndsWith("over pinned: misaligned buffer"));
  buffer.read(offset, result.data(), kLarge * sizeof(double));
  EXPECT_TRUE(same(result, std::vector<double>(kLarge, size)));
}

TEST_F(Routing, LeavesBadArgumentsToMpi) {
  arm();
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  const Buffer<int> buffer(Memory::device, kLarge);
  int* data = buffer.data();
  const auto error_class = [](int code) {
    int result = 0;
    MPI_Error_class(code, &result);
    return result;
  };
  EXPECT_EQ(error_class(MPI_Bcast(data, -1, MPI_INT, 0, comm)), MPI_ERR_COUNT);
  EXPECT_EQ(error_class(MPI_Bcast(data, kLarge, MPI_DATATYPE_NULL, 0, comm)), MPI_ERR_TYPE);
  EXPECT_EQ(error_class(MPI_Bcast(data, kLarge, MPI_INT, size, comm)), MPI_ERR_ROOT);
  EXPECT_EQ(error_class(MPI_Bcast(data, kLarge, MPI_INT, 0, MPI_COMM_NULL)), MPI_ERR_COMM);
  EXPECT_EQ(error_class(MPI_Allreduce(MPI_IN_PLACE, data, kLarge, MPI_INT, MPI_OP_NULL, comm)),
            MPI_ERR_OP);
  EXPECT_EQ(error_class(MPI_Allreduce(MPI_IN_PLACE, data, kLarge, MPI_INT, MPI_MINLOC, comm)),
            MPI_ERR_OP);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
  arm();
}

// Both go wrong if a wait for Convoy's own exchanges lets the MPI underneath stand still.
using Progress = MpiTest;

TEST_F(Progress, KeepsAnEarlierSendMoving) {
  std::vector<char> message(64 * kMiB, static_cast<char>(rank == 0));
  const int bytes = static_cast<int>(message.size());
  // Before and after arming.
  for (int call = 0; call < 2; ++call) {
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0) MPI_Isend(message.data(), bytes, MPI_CHAR, 1, 0, comm, &request);
    if (rank == 1) MPI_Recv(message.data(), bytes, MPI_CHAR, 0, 0, comm, MPI_STATUS_IGNORE);
    arm();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  EXPECT_EQ(message.back(), rank < 2);
}

TEST_F(Progress, LetsThreadsUseCommunicatorsInAnyOrder) {
  std::array<MPI_Comm, 2> copies{};
  for (MPI_Comm& copy : copies) MPI_Comm_dup(comm, &copy);
  const auto work = [](MPI_Comm copy) {
    for (int call = 0; call < 10; ++call) {
      expect_sum(copy, usual_memory());
      EXPECT_ENGINE();
      expect_sum(copy, usual_memory(), 1);
    }
  };
  std::thread first(work, copies[rank % 2]);
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  std::thread second(work, copies[1 - rank % 2]);
  first.join();
  second.join();
  for (MPI_Comm& copy : copies) MPI_Comm_free(&copy);
}

using Timeout = MpiTest;

TEST_F(Timeout, EndsAWaitForARankThatNeverComes) {
  arm();
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  const Buffer<int> buffer(usual_memory(), kLarge);
  const auto add = [&] {
    return MPI_Allreduce(MPI_IN_PLACE, buffer.data(), kLarge, MPI_INT, MPI_SUM, comm);
  };
  if (rank == 0) {
    EXPECT_EQ(add(), MPI_ERR_OTHER);
  }
  MPI_Barrier(comm);
  EXPECT_EQ(add(), MPI_ERR_OTHER);
}

}  // namespace
}  // namespace test
