// Local reductions, the queries, and the calls that Convoy refuses.
#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>

#include "tests/mpi/trial.h"

namespace test {
namespace {

using OtherCalls = MpiTest;

TEST_F(OtherCalls, ReduceLocally) {
  struct Case {
    Memory in;
    Memory in_out;
    MPI_Op op;
    const char* route;
  };
  for (const Case& c :
       {Case{Memory::device, Memory::pool, MPI_SUM, "engine"},
        Case{Memory::host, Memory::device, MPI_SUM, "stage: mixed memory"},
        Case{Memory::device, Memory::host, MPI_SUM, "stage: mixed memory"},
        Case{Memory::device, Memory::device, users_sum(), "stage: user-defined op"}}) {
    const Buffer<int> in(c.in, {1, 2, 3, 4});
    const Buffer<int> in_out(c.in_out, {10, 20, 30, 40});
    MPI_Reduce_local(in.data(), in_out.data(), 3, MPI_INT, c.op);
    call_by_name("MPI_Reduce_local_c", in.data(), in_out.data(), MPI_Count{2}, MPI_INT, c.op);
    EXPECT_EQ(last_route(), c.route);
    EXPECT_THAT(in_out.get(), testing::ElementsAre(12, 24, 33, 40));
    EXPECT_THAT(in.get(), testing::ElementsAre(1, 2, 3, 4));
  }
}

// It needs no MPI_Init, and the launcher says in TEST_ANSWER what to expect.
TEST(Query, SaysWhetherDeviceMessagesWork) {
  const int expected = env_number("TEST_ANSWER", 1);
  const int for_rocm = expected * CONVOY_HAVE_ROCM;
  if (expected == 1) {
    EXPECT_EQ(call_by_name("MPIX_Query_cuda_support"), 1);
  }
  start_mpi();
  EXPECT_EQ(call_by_name("MPIX_Query_cuda_support"), expected);
  EXPECT_EQ(call_by_name("MPIX_Query_rocm_support"), for_rocm);
  EXPECT_EQ(call_by_name("MPIX_Query_hip_support"), for_rocm);
  EXPECT_EQ(call_by_name("MPIX_Query_ze_support"), expected);
  for (const int kind : {0, 1, 2}) {  // CUDA, Level Zero and HIP
    int supported = -1;
    EXPECT_EQ(call_by_name("MPIX_GPU_query_support", kind, &supported), MPI_SUCCESS);
    EXPECT_EQ(supported, kind == 2 ? for_rocm : expected);
  }
  if (expected == 0) return;
  const Buffer<int> sent(Memory::device, 1, 42);
  const Buffer<int> received(Memory::device, 1);
  MPI_Sendrecv(sent.data(), 1, MPI_INT, 0, 0, received.data(), 1, MPI_INT, 0, 0, MPI_COMM_SELF,
               MPI_STATUS_IGNORE);
  EXPECT_EQ(received.get()[0], 42);
}

using Refusals = MpiTest;

TEST_F(Refusals, OfWhatDoesNotFit) {
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  const Buffer<int> values(Memory::device, 8);
  int position = 1;
  EXPECT_EQ(MPI_Pack(values.data(), 4, MPI_INT, values.data() + 4, 16, &position, comm),
            MPI_ERR_TRUNCATE);
  EXPECT_EQ(position, 1);
  if (mpi_has("PMPI_Bcast_c")) GTEST_SKIP() << "needs an MPI without large counts";
  EXPECT_EQ(error_class(call_by_name("MPI_Bcast_c", values.data(), (MPI_Count{1} << 32) + 1,
                                     MPI_BYTE, 0, comm)),
            MPI_ERR_COUNT);
}

using Symbols = MpiTest;

TEST_F(Symbols, AreNullForFunctionsThatCannotWork) {
  for (const char* name :
       {"MPI_Isendrecv", "MPI_Isendrecv_replace_c", "PMPI_Isendrecv", "MPI_Psend_init",
        "MPI_Precv_init", "MPI_Request_get_status_all", "MPI_Request_get_status_any",
        "MPI_Request_get_status_some", "MPI_Comm_create_from_group"}) {
    EXPECT_EQ(dlsym(RTLD_DEFAULT, name) != nullptr, mpi_has(name)) << name;
  }
  for (const char* name : {"MPI_Allreduce_c", "MPI_Allreduce_init_c", "MPIX_Barrier_init"}) {
    EXPECT_NE(dlsym(RTLD_DEFAULT, name), nullptr) << name;
  }
}

using PlainSymbols = MpiTest;

// The launcher keeps the shim from changing its symbols.
TEST_F(PlainSymbols, GiveAnErrorForAFunctionThatTheMpiLacks) {
  const char* name = "MPI_Request_get_status_all";
  const auto function =
      reinterpret_cast<int (*)(int, MPI_Request*, int*, MPI_Status*)>(dlsym(RTLD_DEFAULT, name));
  ASSERT_NE(function, nullptr);
  for (MPI_Comm each : {MPI_COMM_WORLD, MPI_COMM_SELF})
    MPI_Comm_set_errhandler(each, MPI_ERRORS_RETURN);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Status status{};
  int done = 0;
  int kind = MPI_SUCCESS;
  MPI_Error_class(function(1, &request, &done, &status), &kind);
  EXPECT_EQ(kind, mpi_has(name) ? MPI_SUCCESS : MPI_ERR_UNSUPPORTED_OPERATION);
  expect_sum(comm, Memory::host);
}

using ManyNames = MpiTest;

// The launcher reads the report.
TEST_F(ManyNames, EachGetARow) {
  int value = 0;
  for (int i = 0; i < 3000; ++i) {
    MPI_Comm_set_name(comm, text(i % 2 == 0 ? "all " : text("rank ", rank, " "), i).c_str());
    MPI_Bcast(&value, 1, MPI_INT, 0, comm);
  }
}

}  // namespace
}  // namespace test
