// The info keys convoy_stream and convoy_enqueue.
#include "config.h"
#include "tests/jobs/job.h"

namespace test {
namespace {

TEST(OwnStream, IsFollowed) {
  NEEDS_EMULATOR();
  for (const Mpi& mpi : all_mpis()) Job(2, mpi).passes("OwnStream.*");
  Job(3).host_driven().passes("OwnStream.*");
}

TEST(OwnStream, MustBeUsable) {
  NEEDS_GPU();
  Job(2).passes_saying("BadStream.*",
                       {"convoy_stream: '12345' is not default, none, or a stream's handle",
                        "no GPU driver of this process knows the stream 0x10",
                        "convoy_enqueue differs between ranks",
                        "MPI_Send: the stream is being captured in a graph"});
}

TEST(Enqueue, GivesTheRightValues) {
  NEEDS_GPU();
  Job(3).set("CONVOY_SCRATCH=8M").passes("Enqueue.*");
  Job(1).passes("Enqueue.Gives*:Enqueue.Replays*");
  Job(2, all_mpis().back()).set("TEST_SEED=2").passes("Enqueue.*");
}

TEST(Connections, AreSharedByAllKindsOfCall) {
  NEEDS_EMULATOR();
  for (const char* name : {"Take*", "Serve*", "Let64*"}) Job(3).passes(text("Connections.", name));
}

TEST(Enqueue, NeverWaits) {
  NEEDS_EMULATOR();
  Job(3).passes("HeldStream.*");
}

TEST(Enqueue, WorksOnRocm) {
  if (!has_gpu_tests(true) || on_real_gpu()) GTEST_SKIP() << "needs the emulator of HIP";
  Job(2)
      .set("TEST_VENDOR=rocm")
      .set("TEST_REPLAYS=1100")
      .passes("OwnStream.*:Enqueue.*:HeldStream.*");
}

TEST(Enqueue, SharesAGpuUnderMps) {
  NEEDS_EMULATED_CUDA();
  Job(2).set("CUDA_VISIBLE_DEVICES=0").set("EMULATOR_MODE=mps").passes("Enqueue.Replays*");
}

TEST(Enqueue, SaysWhyItCannot) {
  NEEDS_EMULATOR();
  const auto expect_reason = [](Job job, const std::string& why) {
    job.set("TEST_WHY=" + why)
        .passes_saying("NotQueued.Calls*", {"this call cannot be queued: " + why});
  };
  expect_reason(Job(2), "user-defined op");
  expect_reason(Job(2).set("CUDA_VISIBLE_DEVICES=0").set("HIP_VISIBLE_DEVICES=0"),
                "ranks share a GPU");
  expect_reason(Job(2).set_on(1, "EMULATOR_REFUSE=ipc"), "IPC refused");
  expect_reason(Job(2).set_on(1, "EMULATOR_LOSE=flags"),
                "host-driven, as flags failed their trial");
  expect_reason(Job(2).set_on(1, "CONVOY_DEVICE_FLAGS=0"), "host-driven by choice");
  expect_reason(Job(2).set("CONVOY_BACKEND=mpi"), "another back end is chosen");
  Job(2).passes_saying("NotQueued.Host*", {"this call cannot be queued: mixed memory"});
}

TEST(Enqueue, ReportsAFailure) {
  NEEDS_EMULATOR();
  Job(3).passes_saying(
      "FailingQueue.TimesOut*:FailingQueue.IsReported*",
      {"nothing has moved for 1 s (convoy_timeout); the stream of rank 1 has not come to it",
       "MPI_Comm_free: a queued call has failed"});
  if (all_mpis()[0].name != "openmpi") return;
  Job(2).says_after_a_death(
      "FailingQueue.Outlives*",
      {"the process of rank 1 of this communicator has ended", "rank 0 has its error"});
}

TEST(QueueAll, GivesTheRightValues) {
  NEEDS_GPU();
  Job(3).passes("Queued.*:RandomQueues.*");
  Job(1).passes("Queued.*:RandomQueues.*");
  Job(2, all_mpis().back())
      .set("CONVOY_SCRATCH=16M")
      .set("TEST_SEED=2")
      .passes("Queued.*:RandomQueues.*");
}

TEST(QueueAll, NeverWaits) {
  NEEDS_EMULATOR();
  Job(4).passes("QueuedHalo.*");
}

TEST(QueueAll, WorksOnRocm) {
  if (!has_gpu_tests(true) || on_real_gpu()) GTEST_SKIP() << "needs the emulator of HIP";
  Job(2).set("TEST_VENDOR=rocm").set("TEST_SEED=3").passes("RandomQueues.*:QueuedHalo.IsOne*");
}

TEST(QueueAll, NamesARuleThatIsBroken) {
  NEEDS_GPU();
  Job(2).passes_saying(
      "QueueRules.*",
      {"MPI_Irecv: with convoy_enqueue=all, a receive must name its source and its tag",
       "the data of a message must be in the memory of the stream's GPU", "no probe can see them",
       "at most 256 sends and receives", "only MPI_Wait and MPI_Waitall",
       "started before the capture"});
}

TEST(QueueAll, ReportsAFailure) {
  NEEDS_EMULATOR();
  Job(3).passes_saying(
      "FailingMessages.*",
      {"a receive from rank 2 with tag 3 is shorter than its message",
       "it waits for a receive from rank 2 with tag 7", "a graph ran while messages"});
  if (all_mpis()[0].name != "openmpi") return;
  Job(2).says_after_a_death("DeadPeer.*", {"the process of rank 1", "rank 0 has its error"});
}

// scripts/check-abi runs it over an MPICH that has them.
TEST(QueueAll, HidesMpichsNamesWhereTheMpiLacksThem) {
  NEEDS_GPU();
  for (const Mpi& mpi : all_mpis()) Job(2, mpi).passes("MpichStreams.*");
}

TEST(Example, ReplaysASolver) {
  NEEDS_EMULATED_CUDA();
  const auto expect_output = [](const Job& job, const std::vector<std::string>& command,
                                const char* pattern) {
    const Finished finished = job.run_program(command);
    EXPECT_EQ(finished.status, 0) << finished.output;
    EXPECT_THAT(finished.output, ContainsRegex(pattern));
  };
  const std::vector<std::string> cg = {built("bin/cg"), "gpu"};
  expect_output(Job(4), cg, "replayed from a graph .*; 0 ranks differ");
  expect_output(Job(2).set("CUDA_VISIBLE_DEVICES=0"), cg, "without a graph .*; 0 ranks differ");
  expect_output(Job(3).set("CONVOY_REPORT=1"), {built("bin/enqueue")},
                "\nallreduce +3 +1 [^\n]* gpu +queued");
}

}  // namespace
}  // namespace test
