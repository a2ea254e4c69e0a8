// Options per communicator.
#include "tests/mpi/trial.h"

namespace test {
namespace {

std::string hint_of(MPI_Comm comm, const char* key) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Comm_get_info(comm, &info);
  std::array<char, MPI_MAX_INFO_VAL + 1> value{};
  int found = 0;
  MPI_Info_get(info, key, MPI_MAX_INFO_VAL, value.data(), &found);
  MPI_Info_free(&info);
  return value.data();
}

using Options = MpiTest;

TEST_F(Options, AreReadBack) {
  EXPECT_EQ(hint_of(comm, "convoy_backend"), "convoy");
  EXPECT_EQ(hint_of(comm, "convoy_algorithm"), "auto");
  set_hint(comm, "convoy_timeout", " 2 Min");
  set_hint(comm, "convoy_high_priority", "YES");
  set_hint(comm, "convoy_algorithm", "Ring");
  EXPECT_EQ(hint_of(comm, "convoy_timeout"), "120");
  EXPECT_EQ(hint_of(comm, "convoy_high_priority"), "true");
  EXPECT_EQ(hint_of(comm, "convoy_algorithm"), "ring");
  EXPECT_EQ(hint_of(MPI_COMM_WORLD, "convoy_timeout"), "0");
}

TEST_F(Options, ComeWithEachConstructorThatTakesAnInfo) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "convoy_algorithm", "allreduce: ring");
  std::array<MPI_Comm, 4> made{};
  MPI_Comm_dup_with_info(comm, info, &made[0]);
  MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, info, &made[1]);
  const int none = 0;
  MPI_Dist_graph_create_adjacent(comm, 0, &none, &none, 0, &none, &none, info, 0, &made[2]);
  MPI_Request request = MPI_REQUEST_NULL;
  call_by_name("MPI_Comm_idup_with_info", comm, info, &made[3], &request);
  complete(request);
  MPI_Info_free(&info);
  for (MPI_Comm& each : made) {
    expect_sum(each, usual_memory());
    EXPECT_THAT(last_route(), StartsWith("engine ring"));
    MPI_Comm_free(&each);
  }
  arm();
  EXPECT_THAT(last_route(), testing::Not(StartsWith("engine ring")));
}

TEST_F(Options, ChangeWhileCallsArePending) {
  arm();
  Trial trial{Collective::allreduce, comm};
  trial.variant.form = Form::nonblocking;
  Pending pending(trial);
  MPI_Request request = pending.start();
  set_hint(comm, "convoy_backend", "mpi");
  expect_sum(comm, usual_memory());
  EXPECT_THAT(last_route(), EndsWith(": left to MPI by choice"));
  complete(request);
  EXPECT_ENGINE();
  pending.check();

  set_hint(comm, "convoy_backend", "convoy");
  set_hint(comm, "convoy_algorithm", "bytes<1M: mpi");
  expect_sum(comm, usual_memory());
  EXPECT_THAT(last_route(), EndsWith(": left to MPI by choice"));
  // This one cannot be.
  trial.run();
  EXPECT_ENGINE();
}

TEST_F(Options, GiveAStreamOfHighPriority) {
  if (!on_gpu(usual_memory()) || !emulated()) GTEST_SKIP() << "needs the emulator";
  arm();
  const uint64_t before = counts().urgent_launches;
  set_hint(comm, "convoy_high_priority", "true");
  const uint64_t launches = counts().launches;
  arm();
  EXPECT_GT(counts().launches, launches);
  EXPECT_EQ(counts().urgent_launches - before, counts().launches - launches);
  const uint64_t urgent = counts().urgent_launches;
  set_hint(comm, "convoy_high_priority", "false");
  arm();
  EXPECT_EQ(counts().urgent_launches, urgent);
}

using BadOptions = MpiTest;

TEST_F(BadOptions, AreAnErrorOnEveryRankAndChangeNothing) {
  MPI_Comm_set_name(comm, "solver");
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  EXPECT_EQ(set_hint(comm, "convoy_backend", rank == 1 ? "ncl" : "mpi"), MPI_ERR_INFO_VALUE);
  EXPECT_EQ(set_hint(comm, "convoy_timeout", rank == 1 ? "5" : "6"), MPI_ERR_INFO_VALUE);
  EXPECT_EQ(set_hint(comm, rank == 1 ? "convoy_algorithm" : "other", "ring"), MPI_ERR_INFO_VALUE);
  EXPECT_EQ(set_hint(comm, "convoy_timout", "5"), MPI_SUCCESS);
  EXPECT_EQ(hint_of(comm, "convoy_backend"), "convoy");
  arm();

  // A nonblocking constructor cannot compare them, so the first call does.
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  if (rank == 1) MPI_Info_set(info, "convoy_backend", "mpi");
  MPI_Comm copy = MPI_COMM_NULL;
  EXPECT_EQ(MPI_Comm_dup_with_info(comm, info, &copy), MPI_ERR_INFO_VALUE);
  EXPECT_EQ(copy, MPI_COMM_NULL);
  MPI_Request request = MPI_REQUEST_NULL;
  call_by_name("MPI_Comm_idup_with_info", comm, info, &copy, &request);
  complete(request);
  const Buffer<int> values(usual_memory(), kLarge);
  EXPECT_EQ(MPI_Bcast(values.data(), kLarge, MPI_INT, 0, copy), MPI_ERR_INFO_VALUE);
  expect_sum(copy, usual_memory());
  MPI_Comm_free(&copy);
  MPI_Info_free(&info);
}

}  // namespace
}  // namespace test
