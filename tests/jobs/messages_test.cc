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
    // With it, Open MPI 4.1 writes past the end of a receive that is too short.
    each.set("OMPI_MCA_btl_vader_single_copy_mechanism=none");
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

TEST_P(Pulling, GivesRandomMessagesAsOnTheHost) {
  expect_same_as_on_the_host(job(GetParam().name == "mpich" ? 2 : 3));
}
TEST_P(Pulling, GivesThemSoWithThreads) {
  expect_same_as_on_the_host(job().set("TEST_THREADS=1").set("TEST_MESSAGES=400"));
}
TEST_P(Pulling, GivesThemSoOnOneGpu) {
  expect_same_as_on_the_host(job().set("CUDA_VISIBLE_DEVICES=0").set("TEST_SEED=2"));
}
TEST_P(Pulling, GivesThemSoWithoutIpc) {
  NEEDS_EMULATOR();
  expect_same_as_on_the_host(job().set("EMULATOR_REFUSE=ipc").set("TEST_SEED=3"));
}
TEST_P(Pulling, GivesThemSoOnTwoNodes) {
  if (run({source("scripts/on-nodes"), "2", "true"}).status != 0)
    GTEST_SKIP() << "needs namespaces";
  // Over TCP, Open MPI 4.1 cannot truncate a large message.
  expect_same_as_on_the_host(
      (GetParam().name == "mpich" ? job(2).on_nodes("01") : job(3).on_nodes("001"))
          .set("TEST_TRUNCATES=0")
          .set("TEST_SEED=4")
          .set("TEST_MESSAGES=200"));
}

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
      .set("TEST_REASON=the outbox is full")
      .passes("NotPulled.FromThe*");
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
