// Starts the tests of tests/mpi on various numbers of ranks, GPUs and kinds of trouble.
#include "config.h"
#include "tests/jobs/job.h"

namespace test {
namespace {

constexpr const char* kEveryCollective = "Collectives.*:MemoryKinds.*-*.ArePipelined";
constexpr const char* kOnEngine = "Collectives.RunOnTheEngine:Collectives.TakeDerived*";

// Puts the ranks on the first so many GPUs.
Job on_gpus(int ranks, int gpus) {
  Job job(ranks);
  job.set(text("TEST_GPUS=", gpus));
  if (on_real_gpu()) return job;
  job.set("CUDA_VISIBLE_DEVICES=0,1,2,3,4,5,6,7");
  if (ranks > gpus) job.set("TEST_LINK=gpu: host-driven, as ranks share a GPU");
  return job;
}

class Ranks : public testing::TestWithParam<int> {};

TEST_P(Ranks, OnTheirOwnGpus) {
  NEEDS_GPU();
  Job(GetParam()).passes(kEveryCollective);
}

TEST_P(Ranks, OnOneGpu) {
  NEEDS_GPU();
  // Without peer access, IPC works only if they really are on one.
  on_gpus(GetParam(), 1).set("EMULATOR_REFUSE=peer").passes(kEveryCollective);
}

TEST_P(Ranks, WithoutIpc) {
  NEEDS_EMULATOR();
  Job job(GetParam());
  job.set("EMULATOR_REFUSE=ipc");
  if (GetParam() == 1) return job.passes(kEveryCollective);
  job.set("TEST_LINK=pinned: IPC refused").passes_with_notice(kEveryCollective, "IpcOpenMemHandle");
}

TEST_P(Ranks, OnTheHost) { Job(GetParam()).on_host().passes("Collectives.*"); }

INSTANTIATE_TEST_SUITE_P(Every, Ranks, testing::Values(1, 2, 3, 4, 6, 8),
                         testing::PrintToStringParamName());

TEST(Engine, PipelinesThroughLittleScratch) {
  NEEDS_GPU();
  Job(4).set("CONVOY_SCRATCH=4M").passes("Collectives.ArePipelined");
  if (on_real_gpu()) return;  // where the ranks may lack flags because they share one
  Job(4)
      .set("CONVOY_SCRATCH=2M")
      .set("TEST_LINK=gpu: host-driven, for lack of memory for flags")
      .passes("Collectives.ArePipelined");
}

TEST(Engine, PipelinesThroughPinnedMemory) {
  NEEDS_EMULATOR();
  Job(3)
      .set("CONVOY_SCRATCH=2M")
      .set("EMULATOR_REFUSE=peer")
      .set_on(1, "EMULATOR_REFUSE=peer,pin")
      .set("TEST_LINK=pinned: IPC refused")
      .passes_with_notice("Collectives.ArePipelined",
                          "PEER_ACCESS_UNSUPPORTED|PeerAccessUnsupported");
}

TEST(Engine, TakesTinyMessagesWhenAsked) {
  Job(3).on_host().set("CONVOY_THRESHOLD=0").passes("TinyCollectives.*");
  NEEDS_GPU();
  Job(4).set("CONVOY_THRESHOLD=0").passes("TinyCollectives.*");
}

TEST(Engine, RunsThreeRanksOnTwoGpus) {
  NEEDS_GPU();
  on_gpus(3, 2).passes(kOnEngine);
}

TEST(Engine, UsesTheAlgorithmThatIsForced) {
  const std::string symmetric =
      "allreduce reduce_scatter reduce_scatter_block allgather allgatherv";
  for (const auto& [rule, collectives] : std::vector<std::pair<std::string, std::string>>{
           {"bcube(2x3)", symmetric},
           {"ring", symmetric},
           {"onestep", "allreduce reduce scan exscan"},
           {"push", symmetric + " bcast reduce alltoallv gather scatter scan exscan"},
           {"twoshot", "allreduce"},
           {"tree(1)", "bcast reduce"},
           {"tree", "bcast reduce"},
           {"spread", "bcast reduce"},
           {"pairwise(2)", "alltoall alltoallv gather scatterv"},
           {"scan", "scan exscan"}}) {
    SCOPED_TRACE(rule);
    Job job(6);
    job.set("CONVOY_ALGORITHM=" + rule).set("TEST_FORCED=" + collectives).set("CONVOY_SCRATCH=4M");
    if (has_gpu_tests()) job.passes("ForcedAlgorithm.*");
    job.on_host().passes("ForcedAlgorithm.*");
  }
}

Job with_zero_copy(int ranks) {
  return Job(ranks).set("CONVOY_ZERO_COPY=1").set("EMULATOR_SHARE_ANY=1");
}

TEST(ZeroCopy, WorksOnTheProgramsBuffers) {
  NEEDS_GPU();
  with_zero_copy(3).passes("Direct.*:ZeroCopy.*:Device.*:Random.*:Learning.ReducesHalvesOn*");
  with_zero_copy(2).set("CONVOY_MAPPINGS=1").passes("SmallCache.*");
  with_zero_copy(2).passes("Lifecycle.GpuIsReset*");
  if (CONVOY_HAVE_HIP_HEADER && !on_real_gpu())
    with_zero_copy(2).set("TEST_VENDOR=rocm").passes("Direct.*:ZeroCopy.*");
}

TEST(SingleCopy, WorksOnTheHostUnlessItIsForbidden) {
  Job job(3);
  job.on_host().set("CONVOY_ALGORITHM=direct");
  job.passes("Direct.*:Ops.OnReal*:Ops.OnPairs:Learning.ReducesHalvesOn*:Random.*");
  job.set("OMPI_MCA_btl_vader_single_copy_mechanism=none").passes("Forbidden.*");
}

TEST(SingleCopy, IsTriedWithoutChangingASum) { Job(5).on_host().passes("HostSums.*"); }

TEST(Counts, OfRoundTripsAreFewOnEightGpus) {
  NEEDS_EMULATOR();
  Job(8).host_driven().passes("RoundTrips.*");
  with_zero_copy(8).never_parking().passes("RoundTrips.*");
}

TEST(Engine, HandlesOver4GiB) {
  NEEDS_GPU();
  Job(2).passes("Huge.*");
}

TEST(Engine, GivesUpAtTheTimeout) {
  const Finished finished = Job(2).on_host().set("CONVOY_TIMEOUT=2").run_tests("Timeout.*");
  EXPECT_EQ(finished.status, 0) << finished.output;
  EXPECT_THAT(finished.output, HasSubstr("[rank 0]: MPI_Allreduce: nothing has moved for 2 s"));
}

TEST(Counts, MeetTheirBounds) {
  NEEDS_EMULATOR();
  const Finished finished = Job(4).never_parking().run_tests("Cost.*:OneLaunch.*-*1GiB");
  EXPECT_EQ(finished.status, 0);
  std::cout << finished.output;
  Job(8).never_parking().passes("OneLaunch.Sums*");
  Job(4).host_driven().passes("Cost.*");
  Job(32).host_driven().passes("Cost.OfASparse*");
}

TEST(Counts, AreTheSameAt1GiB) {
  NEEDS_EMULATOR();
  Job(2).never_parking().passes("OneLaunch.Serves1GiB");
}

TEST(Counts, StayFlatOverManyCommunicators) {
  NEEDS_EMULATOR();
  Job(2).passes("Scratch.IsRecycled*");
  const Finished capped = Job(2).set("CONVOY_SCRATCH=24M").run_tests("Scratch.StaysUnderItsCap");
  EXPECT_EQ(capped.status, 0) << capped.output;
  EXPECT_THAT(capped.messages(), testing::Each(HasSubstr("CONVOY_SCRATCH")));
}

struct Refusal {
  const char* what;
  const char* link;
  const char* notice;
};

void PrintTo(const Refusal& refusal, std::ostream* out) { *out << refusal.what; }

class OneRankIsRefused : public testing::TestWithParam<Refusal> {};

TEST_P(OneRankIsRefused, AndAllStepDownWithOneMessage) {
  NEEDS_EMULATOR();
  const auto [what, link, notice] = GetParam();
  const Finished finished =
      Job(3)
          .set_on(1, text("EMULATOR_REFUSE=", what))
          .set(text("TEST_LINK=pinned: ", link))
          .run_tests(text(kOnEngine, ":Collectives.GoToMpi*:Ops.OnPairs:Ops.Stop*"));
  EXPECT_EQ(finished.status, 0) << finished.output;
  std::vector<testing::Matcher<std::string>> expected = {
      ContainsRegex(text("\\[rank 1\\]: .*", notice))};
  // The portable PTX is tried next, and announced since that takes long.
  if (what == std::string("image") && CONVOY_HAVE_PORTABLE_PTX && !on_rocm())
    expected.insert(expected.begin(), HasSubstr("the driver must compile"));
  EXPECT_THAT(finished.messages(), testing::ElementsAreArray(expected));
}

INSTANTIATE_TEST_SUITE_P(
    Every, OneRankIsRefused,
    testing::Values(Refusal{"ipc", "IPC refused", "IpcOpenMemHandle"},
                    Refusal{"export", "no device scratch", "IpcGetMemHandle"},
                    Refusal{"alloc", "no device scratch", "(OUT_OF_MEMORY|OutOfMemory)"},
                    Refusal{"image", "kernels did not load", "(NO_BINARY_FOR_GPU|NoBinaryForGpu)"},
                    Refusal{"ipc,pin", "IPC refused", "IpcOpenMemHandle"}),
    [](const auto& info) { return text(info.index); });

TEST(Trouble, EachRankSeesOnlyItsOwnGpu) {
  NEEDS_EMULATOR();
  Job job(4);
  for (int rank = 0; rank < 4; ++rank) job.set_on(rank, text("CUDA_VISIBLE_DEVICES=", rank));
  job.set("EMULATOR_REFUSE=ipc")
      .set("TEST_LINK=pinned: IPC refused")
      .passes_with_notice(kOnEngine, "on another GPU.*Let every rank see all GPUs");
}

TEST(Trouble, DriverOrGpuIsOlderThanTheToolkit) {
  NEEDS_EMULATED_CUDA();
  if (!CONVOY_HAVE_PORTABLE_PTX) GTEST_SKIP() << "built without portable PTX";
  Job(3)
      .set_on(0, "EMULATOR_DRIVER=11")
      .set_on(1, "EMULATOR_DRIVER=12")
      .set_on(2, "EMULATOR_ARCHITECTURE=60")
      .passes_saying(kOnEngine, {"[rank 2]: the driver must compile Convoy's kernels for sm_60"});
}

TEST(Trouble, GpuIsNewerThanTheToolkit) {
  NEEDS_EMULATED_CUDA();
  Job(2)
      .set_on(1, "EMULATOR_ARCHITECTURE=200")
      .passes_with_notice(kOnEngine, "rank 1.: the driver must compile .*CUDA_ARCHS=200");
}

TEST(Trouble, GpuMemoryIsShort) {
  NEEDS_EMULATOR();
  Job job(2);
  job.set(text("EMULATOR_MEMORY=", 256 << 20));
  job.passes("SmallGpu.GetsItsMemoryBack*");
  job.passes_with_notice("SmallGpu.IsServed*", "(OUT_OF_MEMORY|OutOfMemory)");
}

TEST(Trouble, GpuFaultsInMidCall) {
  NEEDS_EMULATOR();
  for (const Job& job : {Job(3), Job(3).host_driven()}) {
    const Finished finished = job.run_tests("Fault.*");
    EXPECT_EQ(finished.status, 0) << finished.output;
    EXPECT_THAT(
        finished.output,
        ContainsRegex(
            "rank 1.: MPI_Allreduce: .*(CUDA_ERROR_ILLEGAL_ADDRESS|hipErrorIllegalAddress)"));
    EXPECT_THAT(finished.output,
                HasSubstr("[rank 2]: MPI_Allreduce: rank 1 of this communicator failed"));
  }
}

class EachMpi : public testing::TestWithParam<Mpi> {};

TEST_P(EachMpi, OnTheHost) {
  Job(3, GetParam()).on_host().passes(text(kOnEngine, ":Collectives.TakeEveryC*:Ops.*"));
}

TEST_P(EachMpi, OnGpus) {
  NEEDS_GPU();
  Job(3, GetParam()).passes(text(kOnEngine, ":Collectives.TakeEveryC*:Ops.*:Routing.*:Device.*"));
}

TEST_P(EachMpi, Stages) {
  NEEDS_GPU();
  Job job(3, GetParam());
  job.set("CONVOY_THRESHOLD=1G").set_on(1, "EMULATOR_REFUSE=pin").passes("StagedCollectives.*");
}

TEST_P(EachMpi, KeepsProgress) {
  Job job(2, GetParam());
  job.set("TEST_THREADS=1")
      .set("OMPI_MCA_btl_vader_single_copy_mechanism=none")
      .set("OMPI_MCA_smsc=^cma,xpmem,knem")
      .set("UCX_TLS=self,posix,sysv");
  if (!has_gpu_tests()) job.on_host();
  job.passes("Progress.*");
}

INSTANTIATE_TEST_SUITE_P(Every, EachMpi, testing::ValuesIn(all_mpis()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace test
