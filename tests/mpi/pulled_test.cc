// Messages that go from GPU to GPU.
#include "tests/mpi/pulled.h"

#include <deque>

namespace test {
namespace {

TEST_F(Pulled, From4KiBToMoreThanASendBufferHolds) {
  expect_transfer(comm, 1020, "stage: small", "stage: small");
  for (const int ints : {1032, 300000, 9000000}) expect_pulled(ints);
  if (emulated()) {
    // The first slab, and the datatype's table.
    EXPECT_LE(counts().device_memory, 57 * kMiB);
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
  expect(kBytes, 2, [&] { send_to(peer); });
  expect(0, 1, [&] { send_to(rank); });
  // Such blocks are large enough for a copy each.
  expect(kBytes, 4, [&] {
    MPI_Neighbor_alltoall(sent.address(), kBytes / 2, MPI_BYTE, received.address(), kBytes / 2,
                          MPI_BYTE, ring);
  });
  MPI_Comm_free(&ring);
}

TEST_F(PulledCost, OfALoneMessageIsOneLaunchOrCopyAtEachEnd) {
  const RawBuffer data(Memory::device, 16 * kMiB);
  for (const int bytes : {1, 4095, 4096, 300000, 16 << 20}) {
    emulator::Counts before{};
    for (int round = 0; round < 2; ++round) {
      before = counts();
      rank == 0 ? MPI_Send(data.address(), bytes, MPI_BYTE, 1, 0, comm)
                : MPI_Recv(data.address(), bytes, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
    }
    const emulator::Counts after = counts();
    EXPECT_EQ(after.host_link_bytes - before.host_link_bytes, bytes < 4096 ? bytes : 0);
    // A copy leaves the multiprocessors to the program, and a kernel comes before the program's.
    EXPECT_EQ(after.copies - before.copies, bytes >= 1 << 20 ? 1 : 0);
    EXPECT_EQ(after.launches - before.launches, bytes >= 1 << 20 ? 0 : 1);
    EXPECT_EQ(after.urgent_launches - before.urgent_launches, after.launches - before.launches);
  }
}

TEST_F(PulledCost, OnEachOfARanksGpusIsNothingOnTheHostLink) {
  constexpr int kEach = 1 << 18;
  std::deque<Buffer<int>> out;
  std::deque<Buffer<int>> in;
  const int gpus = gpu().count();
  for (int ordinal = 0; ordinal < gpus; ++ordinal) {
    use_gpu(ordinal);
    out.emplace_back(Memory::device, kEach, 100 * rank + ordinal);
    in.emplace_back(Memory::device, kEach);
    gpu().finish_all();
  }
  // To the peer's GPU of the same number, and to this rank's next.
  for (const auto& [other, shift] : {std::pair(peer, 0), {rank, 1}}) {
    for (int ordinal = 0; ordinal < 2 * gpus; ++ordinal) {
      const int target = (ordinal + shift) % gpus;
      const uint64_t before = counts().host_link_bytes;
      MPI_Sendrecv(out[ordinal % gpus].data(), kEach, MPI_INT, other, 0, in[target].data(), kEach,
                   MPI_INT, other, 0, comm, MPI_STATUS_IGNORE);
      const bool is_refused = other == rank && on_level_zero();
      EXPECT_EQ(last_route(), is_refused ? "stage: no peer access" : kPulled);
      EXPECT_TRUE(is_refused || ordinal < gpus || counts().host_link_bytes == before);
      EXPECT_TRUE(same(in[target].get(), std::vector(kEach, 100 * other + ordinal % gpus)));
    }
  }
  use_own_gpu();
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
    // A cancelled receive must not count as the message before it, whose status MPICH leaves in it.
    for (int word = 0, round = 0; round < 4; ++round) {
      if (rank == 0) MPI_Send(&word, 1, MPI_INT, 1, 0, comm);
      if (rank == 0) continue;
      MPI_Recv(&word, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
      MPI_Irecv(&word, 1, MPI_INT, round % 2 == 0 ? 0 : MPI_ANY_SOURCE, 1, comm, &request);
      MPI_Cancel(&request);
      complete(request);
    }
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

// Such a program is not correct, but works over most MPIs while its messages are short.
TEST_F(Pulled, OrSpilledWhereBothRanksSendFirst) {
  for (const auto& [other, ints] :
       {std::pair(peer, 1000), {rank, 1000}, {rank, 2000}, {peer, 2000}}) {
    Message message(plain, ints);
    message.fill(rank);
    MPI_Send(message.address(), ints, MPI_INT, other, 0, comm);
    const std::string route = last_route();
    message.fill(9);
    MPI_Barrier(comm);
    MPI_Recv(message.address(), ints, MPI_INT, other, 0, comm, MPI_STATUS_IGNORE);
    EXPECT_EQ(route, ints == 1000 ? "stage: small"
                                  : "stage: the receive was posted only after the send had ended");
    EXPECT_TRUE(message.holds(other));
  }
}

TEST_F(Pulled, ThoughTheSendersRequestIsFreed) {
  Message message(plain, kInts);
  if (rank == 0) {
    message.fill(5);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(message.address(), kInts, MPI_INT, 1, 0, comm, &request);
    MPI_Request_free(&request);
  }
  for (int turn = 0; turn < 2; ++turn) MPI_Barrier(comm);
  if (rank == 1) MPI_Recv(message.address(), kInts, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
  EXPECT_EQ(last_route(), kPulled);
  MPI_Barrier(comm);
  EXPECT_TRUE(message.holds(5));
}

TEST_F(Pulled, AreProbedAtTheirOwnLengthsAmongEmptyMessages) {
  std::deque<Buffer<char>> sent;
  std::vector<MPI_Request> requests;
  const std::array lengths = {70000, 80000, 3360, 90000, 100000, 0, 0, 110000};
  for (size_t i = 0; i < lengths.size() && rank == 0; ++i) {
    MPI_Isend(sent.emplace_back(Memory::device, lengths[i], i).data(), lengths[i], MPI_CHAR, 1, 0,
              comm, &requests.emplace_back());
    if (lengths[i] >= 70000) {
      EXPECT_EQ(last_route(), i < 5 ? kPulled : "stage: an empty message is ahead of it");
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
  MPI_Barrier(comm);
  expect_pulled();
}

TEST_F(Pulled, AreProbedBehindReceivesOfEveryKind) {
  for (const int way : {0, 1, 2, 3}) {
    const bool is_persistent = way % 2 == 1;
    const bool is_freed = way >= 2;
    // The first is from the host, so that only MPI can tell whether it has come.
    const std::array lengths = {100, kInts, 2 * kInts};
    std::deque<Buffer<int>> data;
    std::vector<MPI_Request> requests(lengths.size(), MPI_REQUEST_NULL);
    for (size_t i = 0; i < lengths.size(); ++i) {
      data.emplace_back(rank == 0 && i == 0 ? Memory::host : Memory::device, 2 * kInts,
                        rank == 0 ? way : -1);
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
      EXPECT_TRUE(message.holds(5, room));
    }
  }
  // More of them than there are descriptors, and none leaves a trace.
  const Buffer<int> values(Memory::device, size_t{2} * kInts);
  for (int round = 0; round < 1100; ++round) {
    const int ints = kInts + round;
    MPI_Status status{};
    if (rank == 0) MPI_Send(values.data(), ints, MPI_INT, 1, 0, comm);
    if (rank == 0) continue;
    MPI_Probe(0, 0, comm, &status);
    ASSERT_EQ(ints_in(status), ints);
    ASSERT_NE(MPI_Recv(values.data(), round % 2, MPI_INT, 0, 0, comm, &status), MPI_SUCCESS);
  }
  expect_pulled();
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

TEST_F(Pulled, AfterMpiHasRefusedAHeader) {
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  const int* largest_tag = nullptr;
  int found = 0;
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, static_cast<void*>(&largest_tag), &found);
  const Buffer<int> values(Memory::device, kInts);
  for (int round = 0; round < 3 && rank == 0 && *largest_tag < INT32_MAX; ++round)
    EXPECT_NE(MPI_Send(values.data(), kInts, MPI_INT, 1, *largest_tag + 1, comm), MPI_SUCCESS);
  expect_pulled();
}

TEST_F(Pulled, OnEveryKindOfIntracommunicator) {
  std::array<MPI_Comm, 8> made{};
  MPI_Comm_split(comm, 0, rank, made.data());
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm_group(comm, &group);
  MPI_Comm_create_group(comm, group, 0, &made[1]);
  MPI_Comm_create_group(comm, group, 0, &made[2]);
  MPI_Group_free(&group);
  const int periodic = 1;
  MPI_Cart_create(made[1], 1, &size, &periodic, 0, &made[3]);
  std::vector<MPI_Request> requests(2);
  MPI_Comm_idup(comm, &made[4], requests.data());
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  if (rank == 1) MPI_Info_set(info, "mpi_assert_allow_overtaking", "true");
  call_by_name("MPI_Comm_idup_with_info", comm, info, &made[5], &requests[1]);
  MPI_Info_free(&info);
  complete(requests, Completion::test_any);
  MPI_Comm between = MPI_COMM_NULL;
  MPI_Intercomm_create(MPI_COMM_SELF, 0, comm, peer, 0, &between);
  MPI_Intercomm_merge(between, rank, &made[6]);
  MPI_Comm_free(&between);
  MPI_Comm_dup(made[6], &made[7]);

  // All at once and with one tag, so that no two may share a context id.
  std::deque<Buffer<int>> data;
  requests.resize(made.size());
  for (size_t i = 0; i < made.size(); ++i) {
    const size_t which = rank == 0 ? i : made.size() - 1 - i;
    int* own = data.emplace_back(Memory::device, kInts, rank == 0 ? which : -1).data();
    rank == 0 ? MPI_Isend(own, kInts, MPI_INT, 1, 0, made[which], &requests[i])
              : MPI_Irecv(own, kInts, MPI_INT, 0, 0, made[which], &requests[i]);
  }
  for (size_t i = 0; i < made.size(); ++i) {
    complete(requests[i]);
    EXPECT_EQ(last_route(), kPulled) << i;
    EXPECT_THAT(data[i].get(), testing::Each(rank == 0 ? i : made.size() - 1 - i));
  }
  set_hint(made[7], "mpi_assert_exact_length", "true");
  expect_staged(made[7], "the communicator asserts exact lengths or overtaking");
  for (MPI_Comm& each : made) MPI_Comm_free(&each);
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
TEST_F(Pulled, OnTheCommunicatorOfASession) {
  MPI_Session session = MPI_SESSION_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, "convoy", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made);
  expect_transfer(made, kInts, kPulled, kPulled);
  MPI_Comm_free(&made);
  MPI_Group_free(&group);
  MPI_Session_finalize(&session);
}
#endif

TEST_F(Pulled, OrStagedWhenOverAThousandArePending) {
  constexpr int kMessages = 1200;
  constexpr int kEach = 2048;
  std::vector<int> values(size_t{kMessages} * kEach, -1);
  for (size_t i = 0; i < values.size() && rank == 0; ++i) values[i] = static_cast<int>(i);
  const Buffer<int> buffer(Memory::device, values);
  std::vector<MPI_Request> requests(kMessages);
  for (int i = 0; i < kMessages && rank == 0; ++i)
    MPI_Isend(buffer.data() + ptrdiff_t{i} * kEach, kEach, MPI_INT, 1, 0, comm, &requests[i]);
  EXPECT_TRUE(rank == 1 || last_route() == "stage: 1,024 sends are pending");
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

using PulledLater = Pulled;

TEST_F(PulledLater, AnIsendWaitsForNoWorkOfTheGpu) {
  expect_pulled();
  for (const int ints : {2, kInts}) {
    Message message(plain, ints);
    if (rank == 1) {
      MPI_Recv(message.address(), ints, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
      EXPECT_TRUE(message.holds(5));
      continue;
    }
    message.fill(5);
    gpu().finish_all();
    LongKernel kernel;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Isend(message.address(), ints, MPI_INT, 1, 0, comm, &request);
    if (std::getenv("CONVOY_STREAM") == nullptr) {
      for (int look = 0; look < 1000; ++look) {
        int done = 0;
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        ASSERT_EQ(done, 0);
      }
      kernel.end();
    }
    complete(request);
    EXPECT_EQ(last_route(), ints == kInts ? kPulled : "stage: small");
  }
}

}  // namespace
}  // namespace test
