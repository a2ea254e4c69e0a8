// Starts the tests of windows in device memory.
#include "config.h"
#include "tests/jobs/job.h"

namespace test {
namespace {

constexpr const char* kAllTargets = "RandomWindows.*:Windows.*:PassiveTargets.*";

class Windows : public testing::TestWithParam<Mpi> {
 protected:
  // MPICH spins, which makes it slow with more ranks than cores.
  static int ranks() { return GetParam().name == "mpich" ? 2 : 3; }
  // An MPI over a UCX with CUDA would pin its window in a way that the emulator forbids to Convoy.
  static Job job(int count = ranks()) {
    return Job(count, GetParam()).set("UCX_TLS=self,sm,tcp").set("EMULATOR_EXPORT_UNIT=1");
  }
  // Debian's settings leave Open MPI no windows over TCP.
  static Job on_nodes(int count = ranks()) {
    return job(count).on_nodes(count == 2 ? "01" : "001").set("OMPI_MCA_osc=^ucx,rdma");
  }
};

TEST_P(Windows, WorkWithinANode) {
  NEEDS_GPU();
  job().passes(kAllTargets);
  job(2).set("TEST_THREADS=1").passes("ThreadedWindows.*");
  job(2).passes_saying(
      "WindowErrors.*",
      {"MPI_Put: the access at displacement 4 reaches outside the window of 16 bytes of rank 1",
       "MPI_Accumulate: the op does not suit MPI_FLOAT"});
}

TEST_P(Windows, TakeFewLaunches) {
  NEEDS_EMULATOR();
  job(2).passes("WindowCounts.*OnTheHost*");
  job(2).passes("WindowCounts.*-*OnTheHost*");
}

TEST_P(Windows, WorkBetweenNodes) {
  NEEDS_GPU();
  on_nodes()
      .set("TEST_ROUTE=engine request over pinned: the target is on another node")
      .passes(kAllTargets);
}

// Open MPI refuses pairs with padding.
TEST_P(Windows, AreActiveTargetsWhereOnlyMpiLinksTheNodes) {
  NEEDS_GPU();
  on_nodes(2)
      .set("CONVOY_NETWORK=mpi")
      .set("TEST_ACTIVE_TARGETS=1")
      .set("TEST_ROUTE=stage: the MPI is not GPU-aware")
      .passes_saying("RandomWindows.*:Windows.*:ShadowedWindows.*-*Padding",
                     {"Synchronise with fences"});
}

TEST_P(Windows, WorkOnASharedGpuAndWithoutIpc) {
  NEEDS_EMULATOR();
  if (GetParam().name != all_mpis()[0].name) GTEST_SKIP() << "one MPI is enough";
  job(2).set("CUDA_VISIBLE_DEVICES=0").passes(kAllTargets);
  job(2)
      .set("EMULATOR_REFUSE=ipc")
      .set_on(1, "EMULATOR_REFUSE=ipc,pin")
      .set("TEST_ROUTE=engine request over pinned: IPC refused")
      .passes_saying("RandomWindows.*", {"IpcOpenMemHandle"});
  job(2)
      .set("TEST_MEMORY=pool")
      .set("TEST_ROUTE=engine request over pinned: the window's memory cannot be shared")
      .passes("RandomWindows.*");
}

TEST_P(Windows, FailIfAPeerDies) {
  NEEDS_EMULATOR();
  if (GetParam().name != "openmpi") GTEST_SKIP() << "needs Open MPI";
  for (const char* wait : {"TEST_FENCE=0", "TEST_FENCE=1"}) {
    job(2).set(wait).says_after_a_death(
        "WindowsOfTheDead.*",
        {"the process of rank 1 of this communicator has ended", "the survivor got its error"});
    on_nodes(2).set(wait).says_after_a_death(
        "WindowsOfTheDead.*", {"the connection to rank 1", "the survivor got its error"});
  }
}

INSTANTIATE_TEST_SUITE_P(Every, Windows, testing::ValuesIn(all_mpis()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace test
