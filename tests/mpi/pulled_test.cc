// Messages that go from GPU to GPU, from rank 0 to rank 1.
#include <unistd.h>

#include <deque>

#include "tests/mpi/message.h"

namespace test {
namespace {

constexpr const char* kPulled = "engine pull over gpu";

class Pulled : public MpiTest {
 protected:
  static constexpr int kInts = 30000;
  static constexpr int kMarkerBytes = 3360;

  Pulled() { use_own_gpu(); }

  // Both ends must take that route.
  void expect_transfer(MPI_Comm among, int ints, const std::string& route,
                       const std::string& receivers_route, Memory to = Memory::device) const {
    Message message(rank == 0 ? strided : plain, ints, rank == 0 ? Memory::device : to);
    if (rank == 0) message.fill(7);
    MPI_Barrier(comm);
    MPI_Status status{};
    if (rank == 0) MPI_Send(message.address(), message.count(), message.type(), 1, 0, among);
    if (rank == 1) MPI_Recv(message.address(), ints, MPI_INT, 0, 0, among, &status);
    EXPECT_EQ(last_route(), rank == 0 ? route : receivers_route);
    EXPECT_TRUE(message.holds(7));
    EXPECT_EQ(rank == 0 ? ints : ints_in(status), ints);
  }
  void expect_pulled(int ints = kInts) const { expect_transfer(comm, ints, kPulled, kPulled); }
  void expect_staged(MPI_Comm among, const std::string& reason) const {
    expect_transfer(among, kInts, "stage: " + reason, "stage: it was sent from host memory");
  }

  const Shape& plain = shapes()[0];
  const Shape& strided = shape_named("vector");
  int peer = 1 - rank;
};

TEST_F(Pulled, From64KiBToMoreThanTheOutboxHolds) {
  expect_transfer(comm, 16380, "stage: small", "stage: small");
  for (const int ints : {16392, 300000, 9000000}) expect_pulled(ints);
  if (emulated()) {
    // One outbox, and the datatype's table.
    EXPECT_LE(counts().device_memory, 33 * kMiB);
  }
}

TEST_F(Pulled, InEveryModeAndForm) {
  for (const std::string mode : {"send", "ssend", "rsend"}) {
    for (const Form form : kForms) {
      Message sent(strided, kInts);
      const Message received(plain, kInts);
      std::vector<MPI_Request> requests(2, MPI_REQUEST_NULL);
      MPI_Recv_init(received.address(), kInts, MPI_INT, peer, 0, comm, requests.data());
      for (int start = 0; start < 2; ++start) {
        sent.fill(rank + start);
        MPI_Start(requests.data());
        MPI_Barrier(comm);
        if (requests[1] == MPI_REQUEST_NULL)
          call_by_name(Variant{form}.function(mode), sent.address(), sent.count(), sent.type(),
                       peer, 0, comm, &requests[1]);
        if (form == Form::persistent) MPI_Start(&requests[1]);
        for (const int i : {1, 0}) {
          complete(requests[i], start == 0 ? Completion::wait_any : Completion::test);
          EXPECT_EQ(last_route(), kPulled) << mode << i;
        }
        EXPECT_TRUE(received.holds(peer + start));
      }
      for (MPI_Request& request : requests) {
        if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);
      }
    }
  }
}

using PulledCost = Pulled;

TEST_F(PulledCost, OfAWarmExchangeIsOnePassOverTheLink) {
  constexpr int kBytes = 4 * kMiB;
  const RawBuffer sent(Memory::device, kBytes);
  const RawBuffer received(Memory::device, kBytes);
  const int periodic = 1;
  MPI_Comm ring = MPI_COMM_NULL;
  MPI_Cart_create(comm, 1, &size, &periodic, 0, &ring);
  const auto expect = [&](uint64_t peer_bytes, uint64_t launches, const auto& call) {
    for (int warming = 0; warming < 3; ++warming) call();
    MPI_Barrier(comm);
    const emulator::Counts before = counts();
    call();
    const emulator::Counts after = counts();
    EXPECT_EQ(last_route(), kPulled);
    EXPECT_EQ(after.host_link_bytes, before.host_link_bytes);
    EXPECT_EQ(after.opens + after.pinned_memory + after.device_memory,
              before.opens + before.pinned_memory + before.device_memory);
    EXPECT_EQ(after.peer_bytes - before.peer_bytes, peer_bytes);
    EXPECT_EQ(after.launches + after.copies - before.launches - before.copies, launches);
  };
  const auto send_to = [&](int other) {
    MPI_Sendrecv(sent.address(), kBytes, MPI_BYTE, other, 0, received.address(), kBytes, MPI_BYTE,
                 other, 0, comm, MPI_STATUS_IGNORE);
  };
  // Four pieces are packed, and four pulled.
  expect(kBytes, 8, [&] { send_to(peer); });
  expect(0, 1, [&] { send_to(rank); });
  expect(kBytes, 8, [&] {
    MPI_Neighbor_alltoall(sent.address(), kBytes / 2, MPI_BYTE, received.address(), kBytes / 2,
                          MPI_BYTE, ring);
  });
  MPI_Comm_free(&ring);
}

TEST_F(Pulled, ToSelf) {
  Message sent(strided, kInts);
  const Message received(shape_named("subarray"), kInts);
  sent.fill(3);
  MPI_Sendrecv(sent.address(), sent.count(), sent.type(), 0, 0, received.address(),
               received.count(), received.type(), 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  EXPECT_EQ(last_route(), kPulled);
  EXPECT_TRUE(received.holds(3));
}

TEST_F(Pulled, OrSpilledForAHostBuffer) {
  expect_transfer(comm, kInts, "stage: mixed memory", "stage: mixed memory", Memory::host);
}

TEST_F(Pulled, WhileTheReceiverIsInAnotherCall) {
  MPI_Win window = MPI_WIN_NULL;
  void* exposed = nullptr;
  MPI_Win_allocate(1, 1, MPI_INFO_NULL, comm, static_cast<void*>(&exposed), &window);
  // The first finds the receiver without a thread of Convoy's, if this test runs alone.
  for (const Memory to : {Memory::host, Memory::device, Memory::host}) {
    Message message(plain, kInts, rank == 0 ? Memory::device : to);
    if (rank == 0) message.fill(5);
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 1) MPI_Irecv(message.address(), kInts, MPI_INT, 0, 0, comm, &request);
    MPI_Barrier(comm);
    if (rank == 0) MPI_Ssend(message.address(), kInts, MPI_INT, 1, 0, comm);
    MPI_Win_fence(0, window);
    complete(request);
    EXPECT_THAT(last_route(), StartsWith(to == Memory::host ? "stage" : kPulled));
    EXPECT_TRUE(message.holds(5));
  }
  MPI_Win_free(&window);
}

TEST_F(Pulled, OrSpilledForAReceiverThatIsVeryLate) {
  Message message(plain, kInts);
  if (rank == 0) {
    message.fill(5);
    MPI_Send(message.address(), kInts, MPI_INT, 1, 0, comm);
    message.fill(6);
  }
  MPI_Barrier(comm);
  if (rank == 1) MPI_Recv(message.address(), kInts, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
  EXPECT_EQ(last_route(), "stage: the receiver was elsewhere");
  EXPECT_TRUE(message.holds(6 - rank));
}

TEST_F(Pulled, ThoughTheSendersRequestIsFreed) {
  Message message(plain, kInts);
  if (rank == 0) {
    message.fill(5);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(message.address(), kInts, MPI_INT, 1, 0, comm, &request);
    MPI_Request_free(&request);
  }
  // A sender that waited in one of these would spill.
  for (int turn = 0; turn < 2; ++turn) MPI_Barrier(comm);
  if (rank == 1) MPI_Recv(message.address(), kInts, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
  EXPECT_EQ(last_route(), kPulled);
  MPI_Barrier(comm);
  EXPECT_TRUE(message.holds(5));
}

TEST_F(Pulled, AreProbedAtTheirOwnLengthsAmongLookalikes) {
  std::deque<Buffer<char>> sent;
  std::vector<MPI_Request> requests;
  const std::array lengths = {70000, 80000, 90000, 100000, kMarkerBytes, 110000};
  for (size_t i = 0; i < lengths.size() && rank == 0; ++i) {
    MPI_Isend(sent.emplace_back(Memory::device, lengths[i], i).data(), lengths[i], MPI_CHAR, 1, 0,
              comm, &requests.emplace_back());
    if (i + 1 == lengths.size()) {
      EXPECT_EQ(last_route(), "stage: a probe could mistake it for another");
    }
  }
  MPI_Barrier(comm);
  std::deque<Buffer<char>> received;
  std::vector<MPI_Message> matched;
  for (size_t i = 0; i < lengths.size() && rank == 1; ++i) {
    MPI_Status status{};
    i % 2 == 0 ? MPI_Probe(0, 0, comm, &status)
               : MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &matched.emplace_back(), &status);
    int length = 0;
    MPI_Get_count(&status, MPI_CHAR, &length);
    ASSERT_EQ(length, lengths[i]);
    received.emplace_back(Memory::device, length, -1);
    if (i % 2 == 0)
      MPI_Irecv(received[i].data(), length, MPI_CHAR, 0, 0, comm, &requests.emplace_back());
  }
  for (size_t i = matched.size(); i-- > 0;)
    MPI_Imrecv(received[2 * i + 1].data(), lengths[2 * i + 1], MPI_CHAR, &matched[i],
               &requests.emplace_back());
  complete(requests, Completion::wait_all);
  for (size_t i = 0; i < received.size(); ++i)
    EXPECT_TRUE(same(received[i].get(), std::vector<char>(lengths[i], i)));
}

TEST_F(Pulled, AreProbedBehindReceivesOfEveryKind) {
  for (const int way : {0, 1, 2, 3}) {
    const bool is_persistent = way % 2 == 1;
    const bool is_freed = way >= 2;
    // The first has no marker, so that only MPI can tell whether it has come.
    const std::array lengths = {100, kInts, 2 * kInts};
    std::deque<Buffer<int>> data;
    std::vector<MPI_Request> requests(lengths.size(), MPI_REQUEST_NULL);
    for (size_t i = 0; i < lengths.size(); ++i) {
      data.emplace_back(Memory::device, 2 * kInts, rank == 0 ? way : -1);
      if (rank == 0) MPI_Isend(data[i].data(), lengths[i], MPI_INT, 1, way, comm, &requests[i]);
    }
    MPI_Barrier(comm);
    if (rank == 1) {
      call_by_name(is_persistent ? "MPI_Recv_init" : "MPI_Irecv", data[0].data(), kInts, MPI_INT, 0,
                   way, comm, requests.data());
      if (is_persistent) MPI_Start(requests.data());
      if (is_freed) MPI_Request_free(requests.data());
      MPI_Status status{};
      for (size_t i = 1; i < lengths.size(); ++i) {
        MPI_Probe(0, way, comm, &status);
        EXPECT_EQ(ints_in(status), lengths[i]);
        MPI_Recv(data[i].data(), lengths[i], MPI_INT, 0, way, comm, MPI_STATUS_IGNORE);
      }
      int index = 0;
      MPI_Waitany(1, requests.data(), &index, &status);
      EXPECT_EQ(ints_in(status), is_freed ? 0 : lengths[0]);
      EXPECT_EQ(data[0].get()[lengths[0] - 1], way);
      if (requests[0] != MPI_REQUEST_NULL) MPI_Request_free(requests.data());
    }
    complete(requests, Completion::wait_all);
  }
}

TEST_F(Pulled, NotAfterALookalikeOfHostDoubles) {
  std::array<double, kMarkerBytes / sizeof(double)> lookalike{};
  // Once the type is known, a host message takes the shortest way.
  for (const int count : {1, static_cast<int>(lookalike.size())}) {
    expect_pulled();
    if (rank == 0) MPI_Send(lookalike.data(), count, MPI_DOUBLE, 1, 0, comm);
    if (rank == 1) MPI_Recv(lookalike.data(), count, MPI_DOUBLE, 0, 0, comm, MPI_STATUS_IGNORE);
  }
  expect_staged(comm, "a probe could mistake it for another");
}

TEST_F(Pulled, OrSpilledForAHostBufferOfAnyElements) {
  constexpr int kCount = 70000;
  for (MPI_Datatype type : {MPI_SHORT, MPI_DOUBLE, MPI_C_LONG_DOUBLE_COMPLEX, MPI_2INT,
                            MPI_SHORT_INT, MPI_DOUBLE_INT, MPI_LONG_DOUBLE_INT}) {
    MPI_Aint lower = 0;
    MPI_Aint extent = 0;
    int bytes = 0;
    MPI_Type_get_extent(type, &lower, &extent);
    MPI_Type_size(type, &bytes);
    const Buffer<char> data(rank == 0 ? Memory::device : Memory::host, kCount * extent,
                            rank == 0 ? 1 : 0);
    if (rank == 0) MPI_Send(data.data(), kCount, type, 1, 0, comm);
    if (rank == 1) MPI_Recv(data.data(), kCount, type, 0, 0, comm, MPI_STATUS_IGNORE);
    EXPECT_EQ(last_route(), "stage: mixed memory");
    const std::vector<char> held = data.get();
    EXPECT_EQ(std::count(held.begin(), held.end(), 1), kCount * (rank == 0 ? extent : bytes));
  }
}

TEST_F(Pulled, OrTruncatedWithMpisError) {
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);  // MPICH 4.0 raises it there
  for (const Memory to : {Memory::device, Memory::host}) {
    for (const int room : {20000, 900, 100}) {
      Message message(plain, kInts, rank == 0 ? Memory::device : to);
      if (rank == 0) {
        message.fill(5);
        EXPECT_EQ(MPI_Send(message.address(), kInts, MPI_INT, 1, 0, comm), MPI_SUCCESS);
        continue;
      }
      int error = MPI_Recv(message.address(), room, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
      MPI_Error_class(error, &error);
      EXPECT_EQ(error, MPI_ERR_TRUNCATE);
      // With less room than a marker takes, MPI need not show what it was.
      EXPECT_TRUE(room == 100 || message.holds(5, room));
    }
  }
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

TEST_F(Pulled, OnlyOnCommunicatorsThatAllowIt) {
  std::array<MPI_Comm, 3> made{};
  MPI_Comm_split(comm, 0, rank, made.data());
  expect_transfer(made[0], kInts, kPulled, kPulled);
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm_group(comm, &group);
  MPI_Comm_create_group(comm, group, 0, &made[1]);
  MPI_Group_free(&group);
  expect_staged(made[1], "not on this kind of communicator");
  MPI_Comm_dup(comm, &made[2]);
  set_hint(made[2], "mpi_assert_exact_length", "true");
  expect_staged(made[2], "not on this kind of communicator");
  for (MPI_Comm& each : made) MPI_Comm_free(&each);
}

TEST_F(Pulled, OrStagedWhenHundredsArePending) {
  constexpr int kMessages = 600;
  constexpr int kEach = 16384;
  std::vector<int> values(size_t{kMessages} * kEach, -1);
  for (size_t i = 0; i < values.size() && rank == 0; ++i) values[i] = static_cast<int>(i);
  const Buffer<int> buffer(Memory::device, values);
  std::vector<MPI_Request> requests(kMessages);
  for (int i = 0; i < kMessages && rank == 0; ++i)
    MPI_Isend(buffer.data() + ptrdiff_t{i} * kEach, kEach, MPI_INT, 1, 0, comm, &requests[i]);
  EXPECT_TRUE(rank == 1 || last_route() == "stage: the outbox is full");
  MPI_Barrier(comm);
  for (int i = 0; i < kMessages && rank == 1; ++i)
    MPI_Irecv(buffer.data() + ptrdiff_t{i} * kEach, kEach, MPI_INT, 0, 0, comm, &requests[i]);
  complete(requests, Completion::wait_all);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<int>(i);
  EXPECT_TRUE(same(buffer.get(), values));
  expect_pulled();
}

TEST_F(Pulled, AfterEitherEndResetsItsGpu) {
  SKIP_ON_LEVEL_ZERO();
  for (const int resetting : {0, 1}) {
    expect_pulled();
    if (rank == resetting) reset_gpu();
  }
  expect_pulled();
}

// The launcher says in TEST_REASON why they cannot be.
using NotPulled = Pulled;

TEST_F(NotPulled, OnceTheReceiverHasFailedToReachTheSender) {
  const std::string reason = std::getenv("TEST_REASON");
  expect_transfer(comm, kInts, "stage: " + reason, "stage: " + reason);
  expect_staged(comm, reason);
}

TEST_F(NotPulled, FromTheStart) { expect_staged(comm, std::getenv("TEST_REASON")); }

// Rank 1 never loads a driver.
using WithoutADriver = MpiTest;

TEST_F(WithoutADriver, AReceiverStillGetsItsMessages) {
  std::vector<int> values(kLarge);
  for (const int round : {1, 2, 3}) {
    if (rank == 0) {
      const Buffer<int> sent(Memory::device, kLarge, round);
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Isend(sent.data(), kLarge, MPI_INT, 1, 0, comm, &request);
      EXPECT_EQ(last_route(),
                round < 3 ? kPulled : "stage: the peer has received without a GPU driver");
      MPI_Barrier(comm);
      complete(request);
    } else {
      MPI_Barrier(comm);
      MPI_Request request = MPI_REQUEST_NULL;
      round == 1 ? MPI_Recv(values.data(), kLarge, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE)
                 : MPI_Irecv(values.data(), kLarge, MPI_INT, 0, 0, comm, &request);
      complete(request);
      EXPECT_TRUE(same(values, std::vector(kLarge, round)));
    }
    MPI_Barrier(comm);
  }
}

// The launcher has the other rank live on.
using PulledFromTheDead = Pulled;

TEST_F(PulledFromTheDead, IsAnError) {
  expect_pulled();
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  // More than a ring holds, so that each end needs the other to the last.
  const Buffer<int> values(Memory::device, 8 << 20);
  if (rank == env_number("TEST_VICTIM", 0))
    DRIVER_FUNCTION(decltype(&emulator_fault_after), emulator_fault_after)(rank == 0 ? 5 : 1, true);
  EXPECT_EQ(rank == 0
                ? MPI_Send(values.data(), values.count(), MPI_INT, 1, 0, comm)
                : MPI_Recv(values.data(), values.count(), MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE),
            MPI_ERR_OTHER);
  std::puts("the survivor got its error");
  std::fflush(stdout);
  _exit(0);
}

using PulledLater = Pulled;

TEST_F(PulledLater, AnIsendWaitsForNoWorkOfTheGpu) {
  expect_pulled();
  Message message(plain, kInts);
  if (rank == 1) {
    MPI_Recv(message.address(), kInts, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    EXPECT_TRUE(message.holds(5));
    return;
  }
  message.fill(5);
  gpu().finish_all();
  LongKernel kernel;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(message.address(), kInts, MPI_INT, 1, 0, comm, &request);
  if (std::getenv("CONVOY_STREAM") == nullptr) {
    for (int look = 0; look < 1000; ++look) {
      int done = 0;
      MPI_Test(&request, &done, MPI_STATUS_IGNORE);
      ASSERT_EQ(done, 0);
    }
    kernel.end();
  }
  complete(request);
  EXPECT_EQ(last_route(), kPulled);
}

}  // namespace
}  // namespace test
