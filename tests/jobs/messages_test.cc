// Messages and neighbour collectives from GPU to GPU.
#include "config.h"
#include "tests/jobs/job.h"

namespace test {
namespace {

class Pulling : public testing::TestWithParam<Mpi> {
 protected:
  void SetUp() override { NEEDS_GPU(); }
  // An MPI over a UCX with CUDA would pin its window in a way that the emulator forbids to Convoy.
  static Job job(int ranks = 2) { return Job(ranks, GetParam()).set("UCX_TLS=self,sm,tcp"); }

  // CONVOY_TEST_MESSAGES makes the runs longer.
  static void expect_same_as_on_the_host(Job each) {
    if (const char* messages = std::getenv("CONVOY_TEST_MESSAGES"))
      each.set(text("TEST_MESSAGES=", messages));
    // With single copies, Open MPI writes past the end of a receive that is too short.
    each.set("OMPI_MCA_btl_vader_single_copy_mechanism=none").set("OMPI_MCA_smsc=^cma");
    const auto digest_of = [](const Job& variant) {
      const Finished finished = variant.run_tests("RandomMessages.*");
      EXPECT_EQ(finished.status, 0) << finished.output;
      const size_t start = std::min(finished.output.find("digest "), finished.output.size());
      return finished.output.substr(start, finished.output.find('\n', start) - start);
    };
    const std::string expected =
        digest_of(Job(each).set("TEST_MEMORY=host").set("LD_PRELOAD=" + sanitizer()));
    EXPECT_THAT(expected, HasSubstr("digest"));
    EXPECT_EQ(digest_of(each), expected);
  }
};

TEST_P(Pulling, KeepsMpisMeaning) {
  job().passes("Pulled.WhileThe*");
  job().passes_saying("Pulled.*",
                      {"MPI_Recv: a message of 120000 bytes does not fit a buffer of 80000"});
  job().passes("WithoutADriver.*");
}

TEST_P(Pulling, MovesDataWhileTheRanksAreElsewhere) { job().passes("Meanwhile.*"); }

TEST_P(Pulling, TakesAFewLaunchesForAHalo) {
  NEEDS_EMULATOR();
  job(GetParam().name == "mpich" ? 2 : 4).passes("Halo.*");
}

TEST_P(Pulling, NeverTakesAHeaderForItsMessage) {
  job().passes("Headers.*");
  job().set("TEST_THREADS=1").passes("HeadersAmongThreads.*:Headers.AreSeen*:Headers.And*");
  for (const char* setting : {"CONVOY_MPI_AWARE=yes", "CONVOY_MESSAGES=0", "TEST_THREADS=1"})
    job().set_on(1, setting).passes("RanksThatDiffer.*");
}

TEST_P(Pulling, GivesRandomMessagesAsOnTheHost) {
  expect_same_as_on_the_host(job(GetParam().name == "mpich" ? 2 : 3));
}
TEST_P(Pulling, GivesThemSoWithThreads) {
  expect_same_as_on_the_host(job().set("TEST_THREADS=1").set("TEST_MESSAGES=400"));
}
TEST_P(Pulling, GivesThemSoWhereSettingsDiffer) {
  expect_same_as_on_the_host(job(3)
                                 .set_on(1, "CONVOY_MESSAGES=0")
                                 .set_on(2, "CONVOY_PEER_ACCESS=no")
                                 .set("TEST_SEED=5")
                                 .set("TEST_MESSAGES=300"));
}
TEST_P(Pulling, GivesThemSoOnOneGpu) {
  expect_same_as_on_the_host(job().set("CUDA_VISIBLE_DEVICES=0").set("TEST_SEED=2"));
}
TEST_P(Pulling, GivesThemSoWithoutIpc) {
  NEEDS_EMULATOR();
  expect_same_as_on_the_host(job().set("EMULATOR_REFUSE=ipc").set("TEST_SEED=3"));
}
TEST_P(Pulling, GivesThemSoInLittleScratch) {
  expect_same_as_on_the_host(
      job().set("CONVOY_SCRATCH=4M").set("TEST_SEED=6").set("TEST_MESSAGES=400"));
}

class Linking : public Pulling {
 protected:
  void SetUp() override {
    NEEDS_GPU();
    if (!CONVOY_HAVE_UCX) GTEST_SKIP() << "built without UCX";
    if (run({source("scripts/on-nodes"), "2", "true"}).status != 0)
      GTEST_SKIP() << "needs namespaces";
  }
  static Job pair() { return job(2).on_nodes("01"); }
};

TEST_P(Linking, GivesRandomMessagesAsOnTheHost) {
  // Over TCP, Open MPI 4.1 cannot truncate a large message.
  Job each = GetParam().name == "mpich" ? pair() : job(3).on_nodes("001");
  each.set("TEST_TRUNCATES=0").set("TEST_MESSAGES=400").set("TEST_LINKS=1");
  expect_same_as_on_the_host(Job(each).set("TEST_SEED=4"));
  expect_same_as_on_the_host(each.set("TEST_SEED=7").set("TEST_THREADS=1"));
}

TEST_P(Linking, CarriesLargeMessages) {
  NEEDS_EMULATOR();
  pair().passes("Links.Take*");
  pair().passes_saying("Links.*:Meanwhile.*:HaloOnNodes.*-Links.Take*", {"does not fit a buffer"});
}

TEST_P(Linking, StepsDownToStaging) {
  const char* reason = "TEST_REASON=the peer is on another node, and UCX is not in use";
  pair().set(reason).set("CONVOY_NETWORK=mpi").passes("WithoutALink.Messages*");
  // It starts, and reaches nobody.
  pair()
      .set(reason)
      .set_on(0, "CONVOY_UCX_TLS=self")
      .passes_saying("WithoutALink.Messages*", {"cannot use UCX for messages"});
  const Finished finished = pair().run_tests("WithoutALink.One*");
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.output, Not(ContainsRegex("UCX +WARN")));
}

TEST_P(Linking, FailsIfEitherEndDies) {
  NEEDS_EMULATOR();
  if (GetParam().name != "openmpi") GTEST_SKIP() << "needs Open MPI";
  for (const int victim : {0, 1}) {
    pair()
        .set(text("TEST_VICTIM=", victim))
        .says_after_a_death("PulledFromTheDead.*", {text("the connection to rank ", victim),
                                                    "the survivor got its error"});
  }
}

// CONVOY_TEST_CUDA_UCX names the folder of a UCX that was built with CUDA.
TEST_P(Linking, GivesDeviceMemoryToAUcxThatTakesIt) {
  NEEDS_EMULATED_CUDA();
  const char* folder = std::getenv("CONVOY_TEST_CUDA_UCX");
  if (folder == nullptr || GetParam().name != "openmpi")
    GTEST_SKIP() << "needs CONVOY_TEST_CUDA_UCX, and Open MPI";
  pair()
      .set(text("LD_LIBRARY_PATH=", built("tests/lib/.libs"), ":", folder))
      .set("OMPI_MCA_osc=^ucx")
      .set("CONVOY_UCX_TLS=tcp,cuda_copy")
      .set("CONVOY_GPUDIRECT=yes")
      .set("TEST_DIRECT=1")
      .passes("Links.Carry*:Links.Tell*:Meanwhile.Data*:Meanwhile.Sendrecv*");
}

INSTANTIATE_TEST_SUITE_P(Every, Linking, testing::ValuesIn(all_mpis()),
                         testing::PrintToStringParamName());

TEST_P(Pulling, ServesNeighbours) {
  job(3).set("TEST_BLOCK=16400").passes("Neighbours.*");
  job(2).set("TEST_BLOCK=16400").passes("NeighboursTwice.*");
}

INSTANTIATE_TEST_SUITE_P(Every, Pulling, testing::ValuesIn(all_mpis()),
                         testing::PrintToStringParamName());

TEST(Pulls, CostOnePassOverTheLink) {
  NEEDS_EMULATOR();
  Job(2).passes("PulledCost.*:PulledLater.*");
  Job(2).set("CONVOY_STREAM=none").passes("PulledLater.*");
}

TEST(Pulls, RespectTheDriversAndTheSystemsLimits) {
  NEEDS_EMULATED_CUDA();
  for (const char* name : {"FirstPull.Leaves*", "FirstPull.Reads*"}) Job(2).passes(name);
  Job(2).passes("PulledOnCuda.*:NeverReceived.*");
  Job(2).set("CONVOY_SCRATCH=8M").passes("PulledInLittleScratch.*");
  if (sanitizer().empty()) Job(2).passes("PulledInLittleRoom.*");
}

TEST(Pulls, WorkOnRocm) {
  if (!has_gpu_tests(true) || on_real_gpu()) GTEST_SKIP() << "needs the emulator of HIP";
  Job(2)
      .set("TEST_VENDOR=rocm")
      .passes("PulledCost.*:Pulled.InEvery*:Pulled.OrSpilledForAHost*:Pulled.After*");
}

TEST(Pulls, StepDownToStaging) {
  NEEDS_EMULATOR();
  for (const auto& [setting, reason, notice] :
       {std::tuple("EMULATOR_REFUSE=ipc", "IPC refused", "IpcOpenMemHandle"),
        {"EMULATOR_LOSE=reads", "peer access failed its trial", "gave wrong bytes"}}) {
    Job(2)
        .set(setting)
        .set(text("TEST_REASON=", reason))
        .passes_with_notice("NotPulled.Once*", notice);
  }
  Job(2).set("CONVOY_PEER_ACCESS=no").set("TEST_REASON=no peer access").passes("NotPulled.Once*");
  for (const int rank : {0, 1})
    Job(2)
        .set_on(rank, "CONVOY_MESSAGES=0")
        .set("TEST_REASON=staged by choice")
        .passes("NotPulled.FromThe*");
  Job(2)
      .set("EMULATOR_REFUSE=export")
      .set("TEST_REASON=no device scratch")
      .passes("NotPulled.Once*");
}

TEST(Pulls, FailIfEitherEndDies) {
  NEEDS_EMULATOR();
  if (all_mpis()[0].name != "openmpi") GTEST_SKIP() << "needs Open MPI";
  const std::set<std::string> before = shared_memory_now();
  for (const int victim : {0, 1}) {
    Job(2)
        .set(text("TEST_VICTIM=", victim))
        .says_after_a_death("PulledFromTheDead.*",
                            {text("the process of world rank ", victim, " has ended"),
                             "the survivor got its error"});
  }
  EXPECT_THAT(shared_memory_now(), testing::IsSubsetOf(before));
}

}  // namespace
}  // namespace test
