// Programs that start MPI by a session. Each test is a job of its own.
#include <memory>

#include "tests/mpi/trial.h"

namespace test {
namespace {

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5

constexpr const char* kJob = "mpi://WORLD";
constexpr const char* kTooEarly = "stage: no communicator spanned the job when this one was made";

class Session {
 public:
  Session() { MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &handle_); }
  ~Session() {
    for (MPI_Comm& comm : comms_) MPI_Comm_free(&comm);
    EXPECT_EQ(MPI_Session_finalize(&handle_), MPI_SUCCESS);
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // Of all processes in the set but the last few, which get a null one.
  MPI_Comm make(const char* set, int left_out = 0) {
    MPI_Group job = MPI_GROUP_NULL;
    MPI_Group some = MPI_GROUP_NULL;
    int size = 0;
    int rank = 0;
    MPI_Group_from_session_pset(handle_, set, &job);
    MPI_Group_size(job, &size);
    int range[1][3] = {{size - 1 - left_out, 0, -1}};
    MPI_Group_range_incl(job, 1, range, &some);
    MPI_Group_rank(some, &rank);
    if (rank != MPI_UNDEFINED) {
      MPI_Comm_create_from_group(some, set, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL,
                                 &comms_.emplace_back());
    }
    MPI_Group_free(&some);
    MPI_Group_free(&job);
    return rank != MPI_UNDEFINED ? comms_.back() : MPI_COMM_NULL;
  }
  // MPICH 4.0 aborts on any other, until it has made one of the whole job.
  MPI_Comm make_part_first() { return mpi_is_mpich_4_0() ? make("mpi://SELF") : make(kJob, 1); }

 private:
  MPI_Session handle_ = MPI_SESSION_NULL;
  std::vector<MPI_Comm> comms_;
};

void expect_fast_routes(MPI_Comm comm) {
  for (const Form form : kForms) {
    Trial trial{Collective::allreduce, comm};
    trial.variant.form = form;
    trial.run();
    EXPECT_THAT(last_route(), StartsWith("engine"));
  }
  const int rank = rank_in(comm);
  const int previous = (rank + size_of(comm) - 1) % size_of(comm);
  const Buffer<int> sent(Memory::device, kLarge, rank);
  const Buffer<int> received(Memory::device, kLarge, -1);
  MPI_Sendrecv(sent.data(), kLarge, MPI_INT, (rank + 1) % size_of(comm), 0, received.data(), kLarge,
               MPI_INT, previous, 0, comm, MPI_STATUS_IGNORE);
  EXPECT_EQ(last_route(), "engine pull over gpu");
  EXPECT_THAT(received.get(), testing::Each(previous));
}

// MPICH 4.0 gets this wrong, unless Convoy gives it another op.
unsigned largest_in(MPI_Comm comm) {
  unsigned value = rank_in(comm) == 0 ? UINT32_MAX : 1;
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_UNSIGNED, MPI_MAX, comm);
  return value;
}

TEST(Sessions, GetTheFastRoutesOnceACommunicatorSpansTheJob) {
  auto first = std::make_unique<Session>();
  MPI_Comm early = first->make_part_first();
  if (early != MPI_COMM_NULL) largest_in(early);
  MPI_Comm whole = first->make(kJob);
  expect_fast_routes(whole);
  EXPECT_EQ(largest_in(whole), UINT32_MAX);
  if (early != MPI_COMM_NULL) {
    expect_sum(early, Memory::device);
    EXPECT_EQ(last_route(), kTooEarly);
  }
  Session second;
  first.reset();
  if (MPI_Comm part = second.make(kJob, 1); part != MPI_COMM_NULL) expect_fast_routes(part);
}

TEST(Sessions, MayBeFollowedByMpiInit) {
  Session session;
  MPI_Comm whole = session.make(kJob);
  start_mpi();
  expect_fast_routes(MPI_COMM_WORLD);
  MPI_Finalize();
  expect_fast_routes(whole);
}

TEST(Sessions, MayEndBeforeALaterMpiInitDoes) {
  auto session = std::make_unique<Session>();
  session->make(kJob);
  start_mpi();
  session.reset();
  expect_fast_routes(MPI_COMM_WORLD);
}

TEST(Sessions, ListTheKindsOfMemoryThatWereAskedFor) {
  const char* key = "mpi_memory_alloc_kinds";
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, key, "system,cuda:device,stone");
  MPI_Session session = MPI_SESSION_NULL;
  MPI_Session_init(info, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Info_free(&info);
  MPI_Session_get_info(session, &info);
  std::array<char, 256> kinds{};
  int length = kinds.size();
  int found = 0;
  MPI_Info_get_string(info, key, &length, kinds.data(), &found);
  EXPECT_THAT(kinds.data(), testing::AllOf(HasSubstr("system"), HasSubstr(",cuda,cuda:device"),
                                           testing::Not(HasSubstr("stone"))));
  MPI_Info_free(&info);
  MPI_Session_finalize(&session);
}

TEST(Sessions, StageTheirCallsWithoutACommunicatorOfTheJob) {
  Session session;
  expect_sum(session.make("mpi://SELF"), Memory::device);
  EXPECT_EQ(last_route(), kTooEarly);
}

#endif

}  // namespace
}  // namespace test
