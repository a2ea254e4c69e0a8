// Whatever a program does with its communicators, requests and probes, the header that stands for a
// message is never taken for the message. Rank 0 sends from its GPU.
#include <malloc.h>

#include <chrono>
#include <thread>

#include "tests/mpi/message.h"

namespace test {
namespace {

using testing::Each;

constexpr int kInts = 65536;

class Headers : public MpiTest {
 protected:
  Headers() { use_own_gpu(); }

  void expect_message(MPI_Comm among, Memory to = Memory::device, bool is_sent = false) const {
    const Buffer<int> values(rank == 0 ? Memory::device : to, kInts, rank == 0 ? 7 : -1);
    MPI_Status status{};
    if (rank == 0 && !is_sent) MPI_Send(values.data(), kInts, MPI_INT, 1, 0, among);
    if (rank == 0) return;
    MPI_Recv(values.data(), kInts, MPI_INT, 0, 0, among, &status);
    EXPECT_EQ(ints_in(status), kInts);
    EXPECT_THAT(values.get(), Each(7));
  }
};

TEST_F(Headers, AreSeenWhereOneRankAloneMakesAnAssertion) {
  for (const char* key : {"mpi_assert_exact_length", "mpi_assert_allow_overtaking"}) {
    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    if (rank == 1) MPI_Info_set(info, key, "true");
    std::array<MPI_Comm, 2> made{};
    MPI_Comm_dup_with_info(comm, info, made.data());
    MPI_Comm_dup(comm, &made[1]);
    MPI_Comm_set_info(made[1], info);
    for (MPI_Comm& each : made) {
      for (const Memory to : {Memory::device, Memory::host}) expect_message(each, to);
      MPI_Comm_free(&each);
    }
    MPI_Info_free(&info);
  }
}

TEST_F(Headers, AreSeenAfterAnAssertionThatCameLater) {
  const Buffer<int> values(Memory::device, kInts, 7);
  std::vector<MPI_Request> requests(2, MPI_REQUEST_NULL);
  if (rank == 0) {
    MPI_Isend(values.data(), kInts, MPI_INT, 1, 0, comm, requests.data());
    EXPECT_EQ(last_route(), "engine pull over gpu");
    MPI_Send_init(values.data(), kInts, MPI_INT, 1, 0, comm, &requests[1]);
  }
  set_hint(comm, "mpi_assert_allow_overtaking", "true");
  if (rank == 0) MPI_Start(&requests[1]);
  for (int message = 0; message < 2; ++message) expect_message(comm, Memory::device, true);
  complete(requests, Completion::wait_all);
  if (rank == 0) MPI_Request_free(&requests[1]);
}

// The launcher gives the ranks different settings, or different ways into Convoy.
using RanksThatDiffer = Headers;

TEST_F(RanksThatDiffer, GetTheirMessagesOnTheHost) { expect_message(MPI_COMM_WORLD, Memory::host); }

TEST_F(Headers, AreSeenInTheDestructorOfAnAttribute) {
  const auto receive = [](MPI_Comm dying, int, void*, void*) -> int {
    const Buffer<int> values(Memory::device, kInts, -1);
    MPI_Recv(values.data(), kInts, MPI_INT, 0, 0, dying, MPI_STATUS_IGNORE);
    EXPECT_THAT(values.get(), Each(7));
    return MPI_SUCCESS;
  };
  int key = MPI_KEYVAL_INVALID;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, receive, &key, nullptr);
  // MPICH puts the destructor off while a request is left.
  for (const bool has_request : {false, true}) {
    MPI_Comm made = MPI_COMM_NULL;
    MPI_Comm_dup(comm, &made);
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 1) MPI_Comm_set_attr(made, key, nullptr);
    if (rank == 1 && has_request) MPI_Recv_init(nullptr, 0, MPI_INT, 0, 1, made, &request);
    if (rank == 0) expect_message(made);
    MPI_Comm_free(&made);
    if (request != MPI_REQUEST_NULL) MPI_Request_free(&request);
  }
  MPI_Comm_free_keyval(&key);
}

TEST_F(Headers, AndStagedDataReachAFreedReceiveBeforeAnyLaterNews) {
  MPI_Win window = MPI_WIN_NULL;
  void* exposed = nullptr;
  MPI_Win_allocate(1, 1, MPI_INFO_NULL, comm, static_cast<void*>(&exposed), &window);
  int word = 0;
  const std::array<std::function<void()>, 4> news = {
      [&] { MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, comm); },
      [&] { MPI_Bcast(&word, 1, MPI_INT, 0, comm); }, [&] { MPI_Win_fence(0, window); },
      [&] {
        rank == 0 ? MPI_Send(&word, 1, MPI_INT, 1, 1, comm)
                  : MPI_Probe(0, 1, comm, MPI_STATUS_IGNORE);
      }};
  for (const auto& [to, ints] :
       {std::pair(Memory::host, kInts), {Memory::device, kInts}, {Memory::device, 4}}) {
    for (size_t way = 0; way < news.size(); ++way) {
      const Buffer<int> values(rank == 0 ? Memory::device : to, ints, rank == 0 ? 7 : -1);
      MPI_Request request = MPI_REQUEST_NULL;
      if (rank == 0) MPI_Ssend(values.data(), ints, MPI_INT, 1, 0, comm);
      if (rank == 1) MPI_Irecv(values.data(), ints, MPI_INT, 0, 0, comm, &request);
      if (rank == 1) MPI_Request_free(&request);
      news[way]();
      EXPECT_THAT(values.get(), Each(7)) << name(to) << ints << " by way " << way;
    }
    if (rank == 1) MPI_Recv(&word, 1, MPI_INT, 0, 1, comm, MPI_STATUS_IGNORE);
  }
  MPI_Win_free(&window);
}

TEST_F(Headers, FitAHostBufferWhoseTypeIsFreedMeanwhile) {
  const Buffer<int> values(rank == 0 ? Memory::device : Memory::host, size_t{2} * kInts,
                           rank == 0 ? 7 : -1);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_vector(kInts, 1, 2, MPI_INT, &type);
  MPI_Type_commit(&type);
  if (rank == 1) MPI_Irecv(values.data(), 1, type, 0, 0, comm, &request);
  MPI_Type_free(&type);
  EXPECT_EQ(type, MPI_DATATYPE_NULL);
  MPI_Barrier(comm);
  if (rank == 0) MPI_Send(values.data(), kInts, MPI_INT, 1, 0, comm);
  complete(request);
  const std::vector<int> got = values.get();
  for (int i = 0; i < 2 * kInts && rank == 1; ++i) ASSERT_EQ(got[i], i % 2 == 0 ? 7 : -1);
}

TEST_F(Headers, AndStagedDataFitHostStructsOfMixedTypes) {
  struct Particle {
    int number;
    double mass;
  };
  const std::array lengths = {1, 1};
  const std::array<MPI_Aint, 2> places = {offsetof(Particle, number), offsetof(Particle, mass)};
  const std::array<MPI_Datatype, 2> parts = {MPI_INT, MPI_DOUBLE};
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_struct(2, lengths.data(), places.data(), parts.data(), &type);
  MPI_Type_commit(&type);
  const int peer = 1 - rank;
  const int weight = 1;
  MPI_Comm pair = MPI_COMM_NULL;
  MPI_Dist_graph_create_adjacent(comm, 1, &peer, &weight, 1, &peer, &weight, MPI_INFO_NULL, 0,
                                 &pair);
  // The last of these finds the communicator armed.
  for (const int count : {1000, 8000, 5000}) {
    std::vector<Particle> particles(count);
    for (int i = 0; i < count; ++i) particles[i] = {i, i + 0.1};
    const Buffer<Particle> sent(Memory::device, particles);
    for (const bool is_collective : {false, true}) {
      std::vector<Particle> got(count);
      is_collective ? MPI_Neighbor_alltoall(sent.data(), count, type, got.data(), count, type, pair)
                    : MPI_Sendrecv(sent.data(), count, type, peer, 0, got.data(), count, type, peer,
                                   0, comm, MPI_STATUS_IGNORE);
      for (int i = 0; i < count; ++i)
        ASSERT_EQ(std::pair(got[i].number, got[i].mass), std::pair(i, i + 0.1));
    }
  }
  MPI_Comm_free(&pair);
  MPI_Type_free(&type);
}

// Behind a receive that cannot end until its sender calls MPI again.
TEST_F(Headers, AreProbedWithoutWaitingForAnotherRank) {
  using namespace std::chrono_literals;
  constexpr int kLong = 1 << 20;
  MPI_Datatype gaps = MPI_DATATYPE_NULL;
  MPI_Type_vector(kLong, 1, 2, MPI_INT, &gaps);
  MPI_Type_commit(&gaps);
  std::vector<int> host(size_t{2} * kLong);
  const Buffer<int> values(Memory::device, size_t{2} * kInts, rank);
  // Both ends wait for a word in shared memory, and so outside MPI.
  MPI_Win window = MPI_WIN_NULL;
  std::atomic<int>* step = nullptr;
  MPI_Aint bytes = 0;
  int unit = 0;
  MPI_Win_allocate_shared(sizeof(int), 1, MPI_INFO_NULL, comm, static_cast<void*>(&step), &window);
  MPI_Win_shared_query(window, 0, &bytes, &unit, static_cast<void*>(&step));
  *step = 0;
  std::vector<MPI_Request> requests(3, MPI_REQUEST_NULL);
  if (rank == 1) MPI_Irecv(host.data(), 1, gaps, 0, 0, comm, requests.data());
  MPI_Barrier(comm);
  const auto await_step = [&](int wanted) {
    for (int naps = 0; *step < wanted && naps < 10000; ++naps) std::this_thread::sleep_for(1ms);
    EXPECT_EQ(*step, wanted);
  };
  if (rank == 0) {
    MPI_Isend(host.data(), 1, gaps, 1, 0, comm, requests.data());
    for (const int i : {1, 2})
      MPI_Isend(values.data(), kInts + i, MPI_INT, 1, 0, comm, &requests[i]);
    *step = 1;
    await_step(2);
  } else {
    await_step(1);
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status{};
    status.MPI_ERROR = MPI_ERR_DIMS;
    int found = 0;
    for (int look = 0; look < 100 && found == 0; ++look)
      MPI_Improbe(0, 0, comm, &found, &message, &status);
    *step = 2;
    for (const int i : {1, 2}) {
      if (i == 2 || found == 0) MPI_Mprobe(0, 0, comm, &message, &status);
      EXPECT_EQ(ints_in(status), kInts + i);
      EXPECT_EQ(status.MPI_ERROR, MPI_ERR_DIMS);
      MPI_Mrecv(values.data(), values.count(), MPI_INT, &message, MPI_STATUS_IGNORE);
    }
  }
  complete(requests, Completion::wait_all);
  MPI_Win_free(&window);
  MPI_Type_free(&gaps);
}

// MPICH has about 260,000.
TEST_F(Headers, CostAHostReceiveNoSecondRequest) {
  constexpr int kReceives = 140000;
  std::vector<char> room(4096);
  std::vector<MPI_Request> requests(kReceives);
  for (MPI_Request& request : requests)
    MPI_Irecv(room.data(), 4096, MPI_CHAR, rank, 0, comm, &request);
  for (int i = 0; i < kReceives; ++i) MPI_Send(room.data(), 0, MPI_CHAR, rank, 0, comm);
  EXPECT_EQ(MPI_Waitall(kReceives, requests.data(), MPI_STATUSES_IGNORE), MPI_SUCCESS);
}

TEST_F(Headers, KeepNothingForEachTag) {
  std::vector<char> sent(3360);
  std::vector<char> received(sent.size());
  size_t before = 0;
  for (int tag = 0; tag < 20000; ++tag) {
    if (tag == 100) before = mallinfo2().uordblks;
    MPI_Sendrecv(sent.data(), 3360, MPI_CHAR, rank, tag, received.data(), 3360, MPI_CHAR, rank, tag,
                 comm, MPI_STATUS_IGNORE);
  }
  EXPECT_LT(mallinfo2().uordblks, before + 100000);
}

// The launcher asks for threads.
using HeadersAmongThreads = Headers;

TEST_F(HeadersAmongThreads, GoWithTheMatchedProbeThatFoundThem) {
  constexpr int kRounds = 200;
  const std::array lengths = {kInts / 4, 840, kInts / 2, 0};
  if (rank == 0) {
    const Buffer<int> large(Memory::device, kInts, 7);
    const std::vector<int> small(840, 7);
    for (int round = 0; round < kRounds; ++round) {
      std::vector<MPI_Request> requests(lengths.size());
      for (size_t i = 0; i < lengths.size(); ++i)
        MPI_Isend(i % 2 == 0 ? large.data() : small.data(), lengths[i], MPI_INT, 1, round, comm,
                  &requests[i]);
      complete(requests, Completion::wait_all);
    }
    return;
  }
  std::atomic<int64_t> ints = 0;
  const auto serve = [&] {
    for (int round = 0; round < kRounds; ++round) {
      MPI_Message message = MPI_MESSAGE_NULL;
      MPI_Status status{};
      MPI_Mprobe(0, MPI_ANY_TAG, comm, &message, &status);
      std::vector<int> got(ints_in(status));
      MPI_Mrecv(got.data(), ints_in(status), MPI_INT, &message, &status);
      EXPECT_TRUE(same(got, std::vector(ints_in(status), 7)));
      ints += ints_in(status);
    }
  };
  std::array<std::thread, 4> threads;
  for (std::thread& thread : threads) thread = std::thread(serve);
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(ints, int64_t{kRounds} * (kInts / 4 + 840 + kInts / 2));
}

}  // namespace
}  // namespace test
