// Where Convoy could be worse than the MPI alone.
#include <filesystem>

#include "config.h"
#include "tests/jobs/job.h"

namespace test {
namespace {

class Edges : public testing::TestWithParam<Mpi> {
 protected:
  static Job job(int ranks = 2) { return {ranks, GetParam()}; }
};

TEST_P(Edges, OfFreeing) {
  job(3).on_host().passes("Freeing.*");
  NEEDS_GPU();
  job(3).passes("Freeing*");
}

TEST_P(Edges, OfAddresses) {
  NEEDS_GPU();
  job().passes("Addresses.*:FreedReceives.*");
  job().set("CONVOY_CHECK=1").passes("Addresses.MayBeNested*");
}

TEST_P(Edges, OfTheMpisOwnFaults) {
  NEEDS_GPU();
  job().set("OMPI_MCA_op=").passes("SameAnswer*");
}

TEST_P(Edges, OfBusyStreams) {
  NEEDS_EMULATED_CUDA();
  job().passes("BusyStreams.*");
  job().passes_saying("StuckStreams.*", {"MPI_Send: nothing has moved for 1 s (convoy_timeout)"});
}

TEST(Pins, ThatWereRefusedAreTriedAgain) {
  NEEDS_EMULATED_CUDA();
  Job(2).set(text("EMULATOR_PINNABLE=", 96 << 20)).passes("RefusedPin.*");
}

TEST_P(Edges, OfErroneousCalls) {
  NEEDS_GPU();
  job().passes_saying("SameError.*", {"MPI_Send: a datatype is not committed",
                                      "MPI_Allreduce: the send and receive buffers are the same"});
}

// With every symbol bound at start-up, an indirect function would make the loader complain.
TEST_P(Edges, OfFunctionsThatTheMpiLacks) {
  const Finished finished = job(1)
                                .set("LD_BIND_NOW=1")
                                .preload(GetParam().name == "mpich" ? "libmpichfort.so.12" : "")
                                .run_tests("Symbols.*");
  EXPECT_EQ(finished.status, 0) << finished.output;
  EXPECT_THAT(finished.output, testing::Not(HasSubstr("IFUNC")));
  job(1).preload(built("tests/lib/.libs/read_only_symbols.so")).passes_saying("PlainSymbols.*", {});
}

TEST_P(Edges, OfStreams) {
  NEEDS_EMULATOR();
  job().passes("Streams.*");
  job().set("CONVOY_STREAM=none").passes("NoStream.*");
}

TEST_P(Edges, OfBeingToldWhetherTheMpiIsAware) {
  NEEDS_GPU();
  job().set("CONVOY_MPI_AWARE=yes").passes("AwareMpi.*");
  if (GetParam().name == "mpich") {
    // Its own query says no.
    return job().set("MPICH_GPU_SUPPORT_ENABLED=1").passes("UnawareMpi.*");
  }
  Job aware = job().preload(built("tests/lib/.libs/aware_mpi.so"));
  Job(aware).set("CONVOY_MPI_AWARE=no").passes("UnawareMpi.*");
  Job(aware).set("TEST_AWARENESS=off").passes("UnawareMpi.*");
}

INSTANTIATE_TEST_SUITE_P(Every, Edges, testing::ValuesIn(all_mpis()),
                         testing::PrintToStringParamName());

constexpr const char* kOwnStream =
    "the call is waiting for the program's own work on the GPU's default stream";

TEST(Streams, ThatAreSlowAreNamedWithTheRemedy) {
  NEEDS_EMULATOR();
  const Finished finished = Job(2).set_on(0, "CONVOY_WARN_AFTER=1").run_tests("SlowStream.*");
  EXPECT_EQ(finished.status, 0) << finished.output;
  const auto warning = [](const char* call) {
    return testing::AllOf(
        HasSubstr(text("[rank 0]: ", call, ": nothing has moved for 1 s; ", kOwnStream)),
        HasSubstr("CONVOY_STREAM=none"));
  };
  EXPECT_THAT(finished.messages(),
              testing::ElementsAre(warning("MPI_Allreduce"), warning("MPI_Sendrecv_replace"),
                                   warning("MPI_Ibcast")));
}

TEST(Streams, ThatAreStuckGiveAnErrorAndDoNoHarmLater) {
  NEEDS_EMULATOR();
  Job(2)
      .set("CONVOY_TIMEOUT=1")
      .passes_saying(
          "StuckStream.*",
          {text("MPI_Send: nothing has moved for 1 s (CONVOY_TIMEOUT); ", kOwnStream),
           text("MPI_Allgather: nothing has moved for 1 s (CONVOY_TIMEOUT); ", kOwnStream)});
}

TEST(Pools, HoldWhatIsNeededAndNoMore) {
  NEEDS_EMULATOR();
  for (const char* name : {"Serve", "Pin", "KeepSmall"}) Job(2).passes(text("Pools.", name, "*"));
  Job(2).set("CONVOY_SCRATCH=4M").passes("Pools.GiveNothing*");
  for (Job job : {Job(2).never_parking(), Job(2).host_driven()}) {
    job.passes("Pools.Keep200*");
    job.set("CONVOY_SCRATCH=128M").passes_saying("Pools.GiveScratchBack*", {});
  }
  // Without room on the GPU, tables lie in pinned memory.
  Job(2).set("CONVOY_SCRATCH=512K").set("CONVOY_THRESHOLD=1G").passes("StagedCollectives.*");
}

TEST(Pools, LetGoAfterAReset) {
  NEEDS_EMULATOR();
  Job(2).passes("Pools.LetGo*");
}

TEST(Sums, HaveOneOrderWhateverScratchIsFree) {
  NEEDS_EMULATOR();
  expect_same_sums_with_less_scratch(Job(3));
  expect_same_sums_with_less_scratch(Job(3).set("CONVOY_ALGORITHM=ring"));
  expect_same_sums_with_less_scratch(Job(4).set("CONVOY_ZERO_COPY=1").set("EMULATOR_SHARE_ANY=1"));
}

TEST(PeerAccess, ThatCorruptsDataFailsItsTrial) {
  NEEDS_EMULATOR();
  for (const char* loss : {"EMULATOR_LOSE=writes", "EMULATOR_LOSE=reads"}) {
    Job(3)
        .set("CONVOY_PEER_ACCESS=yes")
        .set_on(1, loss)
        .set("TEST_LINK=pinned: peer access failed its trial")
        .passes_with_notice("Collectives.RunOnTheEngine:Forms.RunOnTheEngine",
                            "a trial of peer access between GPUs .* gave wrong bytes");
  }
}

TEST(PeerAccess, MayBeForbiddenWithoutHarmToRanksOnOneGpu) {
  NEEDS_EMULATOR();
  Job job(2);
  job.set("CONVOY_PEER_ACCESS=no");
  Job(job).set("TEST_LINK=pinned: no peer access").passes("Collectives.RunOnTheEngine");
  job.set("CUDA_VISIBLE_DEVICES=3")
      .set("TEST_LINK=gpu: host-driven, as ranks share a GPU")
      .passes("Collectives.RunOnTheEngine");
}

TEST(Isolation, HoldsForTimeouts) {
  Job job(2);
  job.on_host();
  job.passes_with_notice("Isolation.ATimeoutIn*", "MPI_Iallreduce: nothing has moved for 1 s");
  job.passes("Isolation.AJobThat*");
  const Finished finished = job.set("CONVOY_WARN_AFTER=1").run_tests("Isolation.Many*");
  EXPECT_EQ(finished.status, 0) << finished.output;
  EXPECT_THAT(finished.messages(),
              testing::ElementsAre(HasSubstr("still waiting"), HasSubstr("(convoy_timeout)")));
}

TEST(Report, OfManyRowsIsMergedUpATree) {
  const ScratchFolder folder;
  Job(5).set("CONVOY_REPORT_FILE=" + folder / "report").passes("ManyNames.*");
  const Finished read = run({"python3", "-c", R"(
import collections, json, sys
print(sorted(collections.Counter(row["ranks"] for row in json.load(open(sys.argv[1]))["rows"]).items()))
)",
                             folder / "report"});
  EXPECT_EQ(read.output, "[(1, 7500), (5, 1500)]\n");
}

class OnRocm : public testing::Test {
 protected:
  void SetUp() override {
    if (!has_gpu_tests(true) || on_real_gpu()) GTEST_SKIP() << "needs the emulator of ROCm";
  }
};

TEST_F(OnRocm, OffloadMemoryIsServedWithAndWithoutHip) {
  for (const char* hip : {"TEST_WITH_HIP=0", "TEST_WITH_HIP=1"}) {
    Job(2).set("TEST_VENDOR=rocm").set(hip).passes("Offload.*");
  }
}

TEST_F(OnRocm, OpenMpi4IsAwareIfItsUcxIs) {
  if (all_mpis()[0].name != "openmpi") GTEST_SKIP() << "needs Open MPI";
  const ScratchFolder folder;
  const std::string aware = built("tests/lib/.libs/aware_mpi.so");
  Job job(2);
  job.set("TEST_VENDOR=rocm").set("TEST_AWARENESS=ucx");
  job.preload(aware).passes("UnawareMpi.*");
  std::filesystem::copy_file(aware, folder / "libuct_rocm.so.0");
  job.preload(folder / "libuct_rocm.so.0").passes("AwareMpi.*");
  job.set("TEST_COMPONENT_VERSION=3").passes("UnawareMpi.*");
}

}  // namespace
}  // namespace test
