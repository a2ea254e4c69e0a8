// Nonblocking and persistent collectives: their requests, their progress and their arming.
#include <deque>
#include <thread>

#include "tests/mpi/trial.h"

namespace test {
namespace {

using namespace std::chrono_literals;

// An in-place sum of rank + 1.
class Sum {
 public:
  explicit Sum(MPI_Comm comm, int count = kLarge, Memory memory = usual_memory())
      : comm_(comm), ranks_(size_of(comm)), values_(memory, count, rank_in(comm) + 1) {}

  MPI_Request begin(Form form = Form::nonblocking) const {
    MPI_Request request = MPI_REQUEST_NULL;
    EXPECT_EQ(Variant{form}.call("allreduce", &request, MPI_IN_PLACE, values_.data(),
                                 values_.count(), MPI_INT, MPI_SUM, comm_),
              MPI_SUCCESS);
    return request;
  }
  // After so many runs.
  testing::AssertionResult is_right(int runs = 1) const {
    int total = ranks_ * (ranks_ + 1) / 2;
    while (--runs > 0) total *= ranks_;
    return same(values_.get(), std::vector(values_.count(), total));
  }

 private:
  MPI_Comm comm_;
  int ranks_;
  Buffer<int> values_;
};

using Requests = MpiTest;

TEST_F(Requests, OfOneFloatCompleteInEveryWay) {
  for (int how = 0; how < kCompletions; ++how) {
    const Buffer<float> value(usual_memory(), 1, 1);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Iallreduce(MPI_IN_PLACE, value.data(), 1, MPI_FLOAT, MPI_SUM, comm, &request);
    complete(request, completion_number(how));
    EXPECT_EQ(request, MPI_REQUEST_NULL);
    EXPECT_EQ(value.get()[0], size);
  }
}

TEST_F(Requests, OfEveryKindCompleteInOneArray) {
  arm();
  const int next = (rank + 1) % size;
  const int previous = (rank + size - 1) % size;
  for (int how = 0; how < kCompletions; ++how) {
    const std::array<Sum, 4> sums = {Sum(comm), Sum(comm, 3), Sum(comm),
                                     Sum(comm, on_gpu(usual_memory()) ? 3 : kLarge)};
    const Buffer<int> sent(usual_memory(), 5, rank);
    const Buffer<int> received(usual_memory(), 5, -1);
    int on_host = -1;
    std::vector<MPI_Request> requests = {sums[2].begin(Form::persistent),
                                         sums[3].begin(Form::persistent), MPI_REQUEST_NULL};
    MPI_Recv_init(&on_host, 1, MPI_INT, previous, 2, comm, &requests[2]);
    MPI_Startall(3, requests.data());
    const std::vector<MPI_Request> persistent = requests;
    requests.insert(requests.end(), {sums[0].begin(), MPI_REQUEST_NULL, sums[1].begin()});
    MPI_Irecv(received.data(), 5, MPI_INT, MPI_ANY_SOURCE, 1, comm, &requests.emplace_back());
    MPI_Isend(sent.data(), 5, MPI_INT, next, 1, comm, &requests.emplace_back());
    MPI_Isend(&rank, 1, MPI_INT, next, 2, comm, &requests.emplace_back());

    const std::vector<MPI_Status> statuses =
        complete(requests, completion_number(how, completion_number(how) == Completion::test_all));
    for (const Sum& sum : sums) EXPECT_TRUE(sum.is_right()) << how;
    EXPECT_EQ(received.get(), std::vector(5, previous));
    EXPECT_EQ(on_host, previous);
    EXPECT_EQ(statuses[2].MPI_TAG, 2);
    EXPECT_EQ(statuses[6].MPI_SOURCE, previous);
    for (size_t i = 0; i < requests.size(); ++i) {
      EXPECT_EQ(requests[i], i < 3 ? persistent[i] : MPI_REQUEST_NULL);
    }

    // Now all are null or inactive.
    int index = 0;
    MPI_Waitany(static_cast<int>(requests.size()), requests.data(), &index, MPI_STATUS_IGNORE);
    EXPECT_EQ(index, MPI_UNDEFINED);
    for (int i = 0; i < 3; ++i) MPI_Request_free(&requests[i]);
    EXPECT_THAT(requests, testing::Each(MPI_REQUEST_NULL));
  }
}

TEST_F(Requests, StartWithoutWaitingAndStayPendingUntilAllHave) {
  arm();
  const Sum sum(comm);
  std::array<MPI_Request, 2> requests = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
  if (rank == 0) {
    requests[1] = sum.begin();
    int flag = 1;
    int index = 0;
    MPI_Test(&requests[1], &flag, MPI_STATUS_IGNORE);
    EXPECT_EQ(flag, 0);
    MPI_Request_get_status(requests[1], &flag, MPI_STATUS_IGNORE);
    EXPECT_EQ(flag, 0);
    MPI_Testall(2, requests.data(), &flag, MPI_STATUSES_IGNORE);
    EXPECT_EQ(flag, 0);
    MPI_Testany(2, requests.data(), &index, &flag, MPI_STATUS_IGNORE);
    EXPECT_EQ(flag, 0);
    MPI_Testsome(2, requests.data(), &flag, &index, MPI_STATUSES_IGNORE);
    EXPECT_EQ(flag, 0);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank != 0) requests[1] = sum.begin();
  MPI_Waitall(2, requests.data(), MPI_STATUSES_IGNORE);
  EXPECT_ENGINE();
  EXPECT_TRUE(sum.is_right());
}

TEST_F(Requests, AdvanceWhileARankBlocksInMpi) {
  arm();
  const Sum sum(comm);
  MPI_Request request = sum.begin();
  if (rank == 0) MPI_Recv(nullptr, 0, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE);
  complete(request);
  if (rank == 1) MPI_Send(nullptr, 0, MPI_INT, 0, 0, comm);
  EXPECT_ENGINE();
  EXPECT_TRUE(sum.is_right());
}

TEST_F(Requests, Of16MiBFinishDuringASleep) {
  arm();
  const Sum sum(comm, 4 << 20);
  MPI_Request request = sum.begin();
  // Without a call to MPI, and for as long as the slowest machine needs.
  for (int naps = 0; naps < 600 && !sum.is_right(); ++naps) std::this_thread::sleep_for(100ms);
  EXPECT_TRUE(sum.is_right());
  complete(request);
  EXPECT_ENGINE();
}

TEST_F(Requests, StartOnTwoCommunicatorsInEitherOrder) {
  std::array<MPI_Comm, 2> copies{};
  for (MPI_Comm& copy : copies) MPI_Comm_dup(comm, &copy);
  for (const bool armed : {false, true}) {
    const std::array<Sum, 2> sums = {Sum(copies[rank % 2]), Sum(copies[1 - rank % 2])};
    std::vector<MPI_Request> requests = {sums[0].begin(), sums[1].begin()};
    complete(requests, Completion::wait);
    EXPECT_EQ(last_route().rfind("engine", 0) == 0, armed);
    for (const Sum& sum : sums) EXPECT_TRUE(sum.is_right());
    for (MPI_Comm copy : copies) MPI_Barrier(copy);
  }
  for (MPI_Comm& copy : copies) MPI_Comm_free(&copy);
}

TEST_F(Requests, QueueUpAheadOfABlockingCall) {
  arm();
  std::deque<Sum> sums;
  std::vector<MPI_Request> requests(40);
  for (MPI_Request& request : requests) request = sums.emplace_back(comm).begin();
  arm();
  std::reverse(requests.begin(), requests.end());
  complete(requests, Completion::wait);
  for (const Sum& sum : sums) EXPECT_TRUE(sum.is_right());
}

TEST_F(Requests, ArmAtTheNextBlockingCallOfAnySize) {
  expect_sum(comm, Memory::host, 1);  // so that the next one may take the fast path
  for (const bool armed : {false, true}) {
    const Sum sum(comm);
    MPI_Request request = sum.begin();
    expect_sum(comm, rank == 0 ? usual_memory() : Memory::host, 1);
    complete(request);
    EXPECT_EQ(last_route().rfind("engine", 0) == 0, armed);
    EXPECT_TRUE(sum.is_right());
  }
}

TEST_F(Requests, TakeTheEngineWhateverTheirMemory) {
  arm();
  const Sum sum(comm, kLarge, Memory::host);
  MPI_Request request = sum.begin();
  complete(request);
  EXPECT_THAT(last_route(), testing::AllOf(StartsWith("engine"), EndsWith("over host")));
  EXPECT_TRUE(sum.is_right());
}

TEST_F(Requests, ThatPersistStartInAnyOrder) {
  const std::array<Sum, 3> sums = {Sum(comm), Sum(comm), Sum(comm, 2 * kLarge)};
  std::vector<MPI_Request> requests;
  requests.reserve(sums.size());
  for (const Sum& sum : sums) requests.push_back(sum.begin(Form::persistent));
  for (int run = 1; run <= 3; ++run) {
    for (int i = 0; i < 3; ++i) MPI_Start(&requests[(i + rank * run) % 3]);
    complete(requests, Completion::wait);
    EXPECT_ENGINE();
    for (const Sum& sum : sums) EXPECT_TRUE(sum.is_right(run));
  }
  // The last one is left to MPI_Finalize.
  for (int i = 0; i < 2; ++i) MPI_Request_free(&requests[i]);
}

TEST_F(Requests, ThatPersistFitUnderTheCapByTheHundred) {
  std::deque<Sum> sums;
  std::vector<MPI_Request> requests(100);
  for (MPI_Request& request : requests) request = sums.emplace_back(comm).begin(Form::persistent);
  MPI_Startall(static_cast<int>(requests.size()), requests.data());
  for (MPI_Request& request : requests) {
    complete(request);
    EXPECT_ENGINE(kTooManyAtOnce);
    MPI_Request_free(&request);
  }
  for (const Sum& sum : sums) EXPECT_TRUE(sum.is_right());
}

TEST_F(Requests, OutliveTheirDatatypeAndCommunicator) {
  for (const int count : {kLarge, 10}) {
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_Comm_dup(comm, &copy);
    expect_sum(copy, usual_memory());
    MPI_Datatype every_other = MPI_DATATYPE_NULL;
    MPI_Type_vector(count, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&every_other);
    const Buffer<int> values(usual_memory(), size_t{2} * count, rank + 5);
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank == 0) std::this_thread::sleep_for(20ms);
    MPI_Ibcast(values.data(), 1, every_other, 0, copy, &request);
    MPI_Type_free(&every_other);
    // Open MPI's own collectives do not survive this.
    if (count == kLarge) MPI_Comm_free(&copy);
    complete(request);
    EXPECT_THAT(last_route(), HasSubstr(count == kLarge ? "engine" : "small"));
    std::vector<int> expected(values.count(), rank + 5);
    for (int i = 0; i < values.count(); i += 2) expected[i] = 5;
    EXPECT_TRUE(same(values.get(), expected));
    if (copy != MPI_COMM_NULL) MPI_Comm_free(&copy);
  }
}

TEST_F(Requests, CanBeLookedAtInArraysWhereMpiAllows) {
  arm();
  int version = 0;
  int subversion = 0;
  MPI_Get_version(&version, &subversion);
  if (version * 10 + subversion < 41) GTEST_SKIP() << "needs MPI 4.1";
  const std::array<Sum, 2> sums = {Sum(comm), Sum(comm, 3)};
  std::vector<MPI_Request> requests = {sums[0].begin(), sums[1].begin()};
  std::array<MPI_Status, 2> statuses{};
  for (int flag = 0; flag == 0;) {
    call_by_name("MPI_Request_get_status_all", 2, requests.data(), &flag, statuses.data());
  }
  for (const Sum& sum : sums) EXPECT_TRUE(sum.is_right());
  int done = 0;
  std::array<int, 2> indices{};
  call_by_name("MPI_Request_get_status_some", 2, requests.data(), &done, indices.data(),
               statuses.data());
  EXPECT_EQ(done, 2);
  complete(requests, Completion::wait_any);
}

using RequestErrors = MpiTest;

TEST_F(RequestErrors, AreReportedInTheStatusesWhenRanksDisagree) {
  arm();
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  const std::array<Sum, 2> sums = {Sum(comm), Sum(comm, kLarge + rank)};
  std::array<MPI_Request, 2> requests = {sums[0].begin(), sums[1].begin()};
  EXPECT_EQ(MPI_Cancel(requests.data()), MPI_ERR_REQUEST);
  std::array<MPI_Status, 2> statuses{};
  statuses[0].MPI_ERROR = -1;
  EXPECT_EQ(MPI_Waitall(2, requests.data(), statuses.data()), MPI_ERR_IN_STATUS);
  EXPECT_EQ(statuses[0].MPI_ERROR, MPI_SUCCESS);
  EXPECT_EQ(statuses[1].MPI_ERROR, MPI_ERR_OTHER);
  EXPECT_TRUE(sums[0].is_right());
  arm();
}

// The launcher sets CONVOY_TIMEOUT.
using RequestTimeout = MpiTest;

TEST_F(RequestTimeout, EndsAWaitForARankThatNeverStarts) {
  arm();
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  const Sum sum(comm);
  for (const bool turn : {rank == 0, rank != 0}) {
    MPI_Request request = turn ? sum.begin() : MPI_REQUEST_NULL;
    int index = 0;
    EXPECT_EQ(MPI_Waitany(1, &request, &index, MPI_STATUS_IGNORE),
              turn ? MPI_ERR_OTHER : MPI_SUCCESS);
    EXPECT_EQ(request, MPI_REQUEST_NULL);
    MPI_Barrier(MPI_COMM_WORLD);
  }
}

// The launcher sets CONVOY_ARM.
using ArmedAtCreation = MpiTest;

TEST_F(ArmedAtCreation, NeedsNoBlockingCall) {
  std::array<MPI_Comm, 4> all = {MPI_COMM_WORLD, comm};
  const int periodic = 0;
  MPI_Comm_split(comm, 0, -rank, &all[2]);
  MPI_Cart_create(comm, 1, &size, &periodic, 0, &all[3]);
  for (MPI_Comm each : all) {
    const Sum sum(each);
    MPI_Request request = sum.begin();
    complete(request);
    EXPECT_ENGINE();
    EXPECT_TRUE(sum.is_right());
  }
  MPI_Comm_free(&all[2]);
  MPI_Comm_free(&all[3]);
}

using ThreadedRequests = MpiTest;

TEST_F(ThreadedRequests, StartOnACommunicatorEachInAnyOrder) {
  std::array<MPI_Comm, 2> copies{};
  for (MPI_Comm& copy : copies) {
    MPI_Comm_dup(comm, &copy);
    expect_sum(copy, usual_memory());
  }
  const auto work = [](MPI_Comm copy) {
    for (int call = 0; call < 3 * kCompletions; ++call) {
      const std::array<Sum, 2> sums = {Sum(copy), Sum(copy, 1)};
      std::vector<MPI_Request> requests = {sums[0].begin(), sums[1].begin()};
      // Any thread may complete what another has started.
      std::thread([&] {
        complete(requests[0]);
        EXPECT_ENGINE();
      }).join();
      complete(requests, completion_number(call));
      for (const Sum& sum : sums) EXPECT_TRUE(sum.is_right());
    }
  };
  std::thread first(work, copies[rank % 2]);
  std::this_thread::sleep_for(20ms);
  std::thread second(work, copies[1 - rank % 2]);
  first.join();
  second.join();
  for (MPI_Comm& copy : copies) MPI_Comm_free(&copy);
}

}  // namespace
}  // namespace test
