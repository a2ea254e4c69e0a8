// Starts the tests of tests/mpi for everything beyond blocking collectives, on each MPI.
#include "config.h"
#include "tests/jobs/job.h"

namespace test {
namespace {

class Calls : public testing::TestWithParam<Mpi> {
 protected:
  // MPICH spins, which makes it slow with more ranks than cores.
  static Job job() { return {GetParam().name == "mpich" ? 2 : 3, GetParam()}; }
};

TEST_P(Calls, InEveryFormOnTheHost) { job().on_host().passes("Forms.*:Requests.*"); }

TEST_P(Calls, InEveryFormOnGpus) {
  NEEDS_GPU();
  job().passes("Forms.*:Requests.*");
}

TEST_P(Calls, DrawnAtRandom) {
  job().on_host().passes("Random.*");
  NEEDS_GPU();
  job().passes("Random.*");
}

TEST_P(Calls, BetweenTwoRanksNeighboursAndAlone) {
  NEEDS_GPU();
  Job(3, GetParam()).passes("Messages.*:Neighbours.*:OtherCalls.*");
}

// An MPI over a UCX with CUDA would pin its window in a way that the emulator forbids to Convoy.
TEST_P(Calls, OnFilesAndWindowsAndOtherRareOnes) {
  NEEDS_GPU();
  Job two = Job(2, GetParam()).set("UCX_TLS=self,sm,tcp");
  two.passes("Files.*:OneSided.*:Partitioned.*:ExternalPacking.*:AttachedBuffers.*");
  NEEDS_EMULATED_CUDA();
  two.passes("KindsInInfos.*");
  two.set("CONVOY_ADVERTISE=0").set("TEST_ANSWER=0").passes("KindsInInfos.List*");
}

TEST_P(Calls, FromThreads) {
  job().set("TEST_THREADS=1").on_host().passes("ThreadedRequests.*");
  NEEDS_GPU();
  job().set("TEST_THREADS=1").passes("ThreadedRequests.*:Torch.*");
}

TEST_P(Calls, OnCommunicatorsArmedAtCreation) {
  job().on_host().set("CONVOY_ARM=1").passes("ArmedAtCreation.*");
}

TEST_P(Calls, ThatFailNameThemselves) {
  job().on_host().passes_saying(
      "RequestErrors.*",
      {"MPI_Iallreduce: the ranks' arguments do not match", "cannot be cancelled"});
  job()
      .on_host()
      .set("CONVOY_TIMEOUT=1")
      .passes_saying("RequestTimeout.*", {"[rank 0]: MPI_Iallreduce: nothing has moved for 1 s"});
  NEEDS_GPU();
  job().passes_saying("Refusals.*", {"MPI_Pack: 16 bytes at position 1 do not fit"});
}

TEST_P(Calls, ThatAskAboutCudaGetATrueAnswer) {
  NEEDS_GPU();
  Job(1, GetParam()).passes("Query.*");
  for (const char* setting : {"CONVOY_ADVERTISE=0", "CONVOY_DISABLE=1"}) {
    Job(1, GetParam()).set(setting).set("TEST_ANSWER=0").passes("Query.*");
  }
}

TEST_P(Calls, InSessions) {
  NEEDS_GPU();
  if (GetParam().name != "mpich") GTEST_SKIP() << "needs an MPI that is sure to have sessions";
  for (const char* name :
       {"GetTheFastRoutes*", "MayBeFollowed*", "MayEndBefore*", "List*", "Stage*"})
    Job(3, GetParam()).passes(text("Sessions.", name));
}

INSTANTIATE_TEST_SUITE_P(Every, Calls, testing::ValuesIn(all_mpis()),
                         testing::PrintToStringParamName());

TEST(Forms, WorkWithoutIpcAndOnOneRank) {
  NEEDS_EMULATOR();
  Job(1).passes("Forms.*");
  Job(4)
      .set("EMULATOR_REFUSE=ipc")
      .set_on(1, "EMULATOR_REFUSE=ipc,pin")
      .set("TEST_LINK=pinned: IPC refused")
      .passes_with_notice("Forms.*", "IpcOpenMemHandle");
}

TEST(Forms, DoNotWaitForLaterWorkOnTheGpu) {
  NEEDS_EMULATOR();
  Job(2).passes("Overlap.*");
}

TEST(Messages, PassToAnMpiThatIsGpuAware) {
  NEEDS_GPU();
  if (all_mpis()[0].name != "openmpi") GTEST_SKIP() << "needs Open MPI";
  Job(2).preload(built("tests/lib/.libs/aware_mpi.so")).passes("AwareMpi.*");
}

TEST(Messages, MayBeOver4GiB) {
  NEEDS_GPU();
  Job(2).passes("HugeMessage.*");
}

TEST(Spawn, Works) {
  NEEDS_GPU();
  if (all_mpis()[0].name != "openmpi") GTEST_SKIP() << "needs Open MPI";
  // Open MPI connects two worlds by TCP alone.
  Job(2)
      .launch_with({"--mca", "btl", "^ofi,openib,usnic,uct", "--mca", "btl_tcp_if_include", "lo",
                    "--mca", "osc", "^ucx,rdma"})
      .passes("Spawn.*");
}

TEST(Memory, IsFlatOver100000Calls) {
  NEEDS_EMULATOR();
  Job(2).set("CONVOY_THRESHOLD=1K").passes("Footprint.*");
}

}  // namespace
}  // namespace test
