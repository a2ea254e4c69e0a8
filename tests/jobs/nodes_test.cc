// Starts the tests of tests/mpi on nodes that are made of namespaces, and tries convoy-info.
#include <filesystem>
#include <fstream>

#include "config.h"
#include "tests/jobs/job.h"

namespace test {
namespace {

std::string fixture(const std::string& name) { return source("tests/topologies/" + name + ".xml"); }

class OnNodes : public testing::Test {
 protected:
  void SetUp() override {
    static const Finished attempt = run({source("scripts/on-nodes"), "2", "true"});
    if (attempt.status != 0) GTEST_SKIP() << "cannot make nodes here: " << attempt.output;
    if (!CONVOY_HAVE_UCX) GTEST_SKIP() << "built without UCX";
    if (all_mpis()[0].name != "openmpi") GTEST_SKIP() << "needs Open MPI";
  }

  // Takes each rank's node.
  static Job placed(const std::string& nodes, const Mpi& mpi = all_mpis()[0]) {
    Job job(static_cast<int>(nodes.size()), mpi);
    if (!has_gpu_tests()) job.on_host();
    return job.on_nodes(nodes);
  }
};

class Placement : public OnNodes, public testing::WithParamInterface<const char*> {
 protected:
  static constexpr const char* kBlocking = "Collectives.*:Ops.On*:Routing.*-*.ArePipelined";
};

TEST_P(Placement, OverUcx) {
  placed(GetParam()).passes(text("Forms.RunOnTheEngine:Requests.*:Random.*:", kBlocking));
}

TEST_P(Placement, OverMpi) {
  placed(GetParam()).set("CONVOY_NETWORK=mpi").passes(text("Nodes.ThatAreLinked*:", kBlocking));
}

INSTANTIATE_TEST_SUITE_P(Every, Placement, testing::Values("0011", "00112", "01010"),
                         [](const auto& info) { return info.param; });

TEST_F(OnNodes, PipelineThroughLittleScratch) {
  placed("0102").on_host().set("CONVOY_SCRATCH=1M").passes("Collectives.ArePipelined");
  NEEDS_GPU();
  placed("0011").set("CONVOY_SCRATCH=4M").passes("Collectives.ArePipelined");
  placed("0011")
      .set("CONVOY_SCRATCH=2M")
      .set("TEST_LINK=gpu: host-driven, for lack of memory for flags")
      .passes("Collectives.ArePipelined");
}

TEST_F(OnNodes, KeepPartialSumsOfHalvesAsFloats) {
  placed("0012").passes("Learning.ReducesHalvesOnTheEngine:Learning.Scatters*");
}

TEST_F(OnNodes, SendHalvesAsHalvesIfAsked) {
  placed("0011").passes("Nodes.SendHalves*");
  placed("0011").set("CONVOY_NARROW_SUMS=1").passes("Nodes.SendHalves*");
}

TEST_F(OnNodes, RunTheSchedulesForManyNodes) {
  placed("001122")
      .set("CONVOY_ALGORITHM=butterfly(2)")
      .set("TEST_FORCED=allreduce")
      .passes("ForcedAlgorithm.*");
  for (const char* nodes : {"00112", "01202"}) {
    placed(nodes)
        .set("CONVOY_ALGORITHM=hierarchical(2)")
        .set("TEST_LINK=(gpu|pinned: a rank without data relays)")
        .set("TEST_FORCED=alltoall alltoallv gather gatherv scatter scatterv scan exscan")
        .passes("ForcedAlgorithm.*:Nodes.RelayThrough*");
  }
}

TEST_F(OnNodes, TakeAnyMemory) {
  NEEDS_GPU();
  placed("001").passes("MemoryKinds.*");
}

TEST_F(OnNodes, VoteAlongATreeOfTenNodes) {
  placed("0123456789").on_host().passes("Collectives.RunOnTheEngine");
}

TEST_F(OnNodes, FormARing) {
  placed("01011")
      .set("CONVOY_ALGORITHM=ring")
      .set("TEST_FORCED=allreduce reduce_scatter allgatherv")
      .passes("ForcedAlgorithm.*");
}

TEST_F(OnNodes, ServeThreads) {
  placed("001").set("TEST_THREADS=1").passes("ThreadedRequests.*:Progress.*");
}

TEST_F(OnNodes, SendNoMoreThanTheyMust) {
  for (const char* nodes : {"00001111", "01010101"}) {
    const Finished finished = placed(nodes).run_tests("Nodes.SendNoMoreThan*");
    EXPECT_EQ(finished.status, 0);
    std::cout << nodes << ": " << finished.output;
  }
}

TEST_F(OnNodes, TakeOneLaunchThatNoVoteHoldsUp) {
  NEEDS_EMULATOR();
  placed("0011").never_parking().passes("Nodes.WaitFor*");
  placed("0011").set("TEST_THREADS=1").passes("Nodes.LaunchBefore*");
}

TEST_F(OnNodes, SendNoMoreForQueuedCalls) {
  NEEDS_EMULATOR();
  const Finished finished = placed("0011").run_tests("Nodes.SendNoMoreFor*");
  EXPECT_EQ(finished.status, 0);
  std::cout << finished.output;
}

TEST_F(OnNodes, LeaveSignalHandlersAlone) { placed("01").passes("Nodes.LeaveThePrograms*"); }

TEST_F(OnNodes, StepDownTogetherWhenOneRankLacksUcx) {
  // A library of the right name, without the functions.
  const std::filesystem::path folder = built("tests/lib/not-ucx");
  std::filesystem::create_directories(folder);
  std::filesystem::copy_file(built("tests/lib/.libs/aware_mpi.so"), folder / "libucp.so.0",
                             std::filesystem::copy_options::overwrite_existing);
  const std::string tests = "Nodes.ThatAreLinked*:Collectives.RunOnTheEngine";
  placed("0011")
      .on_host()
      .set("OMPI_MCA_osc=^ucx")
      .set_on(2, text("LD_LIBRARY_PATH=", folder.string()))
      .passes_with_notice(tests, "rank 2.: cannot use UCX .*undefined symbol");
  std::filesystem::remove_all(folder);
  // It starts, and reaches nobody.
  placed("0011")
      .on_host()
      .set("CONVOY_TIMEOUT=2")
      .set_on(0, "CONVOY_UCX_TLS=self")
      .passes_with_notice("Nodes.ThatAreLinked*", "rank 0.: cannot use UCX .*unreachable");
}

TEST_F(OnNodes, StepDownTogetherWhenOneGpuIsRefusedSomething) {
  NEEDS_EMULATOR();
  for (const auto& [refusal, reason] :
       {std::pair("ipc", "IPC refused"), {"pin", "pinning refused"}}) {
    placed("0011")
        .set_on(1, text("EMULATOR_REFUSE=", refusal))
        .set(text("TEST_LINK=pinned: ", reason))
        .passes_with_notice("Collectives.RunOnTheEngine", "rank 1.: cannot");
  }
}

TEST_F(OnNodes, AllHearOfAFaultOnOneGpu) {
  NEEDS_EMULATOR();
  for (const char* network : {"ucx", "mpi"}) {
    const Finished finished =
        placed("0012").set(text("CONVOY_NETWORK=", network)).run_tests("Fault.*");
    EXPECT_EQ(finished.status, 0) << finished.output;
    EXPECT_THAT(finished.output,
                HasSubstr("[rank 3]: MPI_Allreduce: rank 1 of this communicator failed"));
  }
}

TEST_F(OnNodes, GetAnErrorWhenALinkIsCut) {
  const Finished finished = placed("0011")
                                .on_host()
                                .set("UCX_TCP_KEEPIDLE=1s")
                                .set("UCX_TCP_KEEPINTVL=1s")
                                .set("UCX_TCP_KEEPCNT=2")
                                .run_tests("Outage.OfALink*");
  EXPECT_EQ(finished.status, 0) << finished.output;
  EXPECT_THAT(finished.output, ContainsRegex("MPI_Allreduce: the connection to rank . of"));
}

TEST_F(OnNodes, GetTheirTimeoutWhenANodeIsCutOff) {
  placed("0011").on_host().passes_saying("Outage.OfANode*", {"nothing has moved for 1 s"});
}

TEST_F(OnNodes, ReplaceACommunicatorThatHasFailed) {
  for (const char* network : {"CONVOY_NETWORK=ucx", "CONVOY_NETWORK=mpi"}) {
    placed("01").on_host().set(network).passes_saying("Isolation.ANewComm*", {"nothing has moved"});
  }
}

TEST_F(OnNodes, QueueCollectives) {
  NEEDS_GPU();
  placed("001")
      .set("TEST_ROUNDS=25")
      .passes_saying("Enqueue.*", {"cannot run on 3 ranks of several nodes"});
  if (!on_real_gpu())
    placed("011").set("TEST_REPLAYS=1100").passes("HeldStream.LetsARoot*:HeldStream.Holds*");
}

TEST_F(OnNodes, QueueMessages) {
  NEEDS_GPU();
  placed("001").passes("Queued.*:RandomQueues.*");
  placed("01").set("CONVOY_SCRATCH=16M").set("TEST_SEED=4").passes("Queued.*:RandomQueues.*");
  if (!on_real_gpu()) placed("0101").passes("QueuedHalo.*");
}

TEST_F(OnNodes, QueueNothingWithoutUcx) {
  NEEDS_GPU();
  placed("001")
      .set("CONVOY_NETWORK=mpi")
      .set("TEST_WHY=nodes are linked through MPI")
      .passes_saying("NotQueued.Calls*", {"cannot be queued"});
}

TEST_F(OnNodes, EndQueuedKernelsAfterAFailure) {
  NEEDS_EMULATOR();
  placed("001").passes_saying("FailingMessages.*",
                              {"a receive from rank 2 with tag 3 is shorter than its message",
                               "it waits for a receive from rank 2 with tag 7"});
  placed("01").says_after_a_death("DeadPeer.*",
                                  {"the connection to rank 1", "rank 0 has its error"});
}

TEST_F(OnNodes, ReplayASolver) {
  NEEDS_EMULATED_CUDA();
  const Finished finished = placed("0011").run_program({built("bin/cg"), "gpu"});
  EXPECT_EQ(finished.status, 0) << finished.output;
  EXPECT_THAT(finished.output, ContainsRegex("replayed from a graph .*; 0 ranks differ"));
}

TEST_F(OnNodes, SumInOneOrderWhateverScratchIsFree) {
  NEEDS_EMULATOR();
  expect_same_sums_with_less_scratch(placed("00112"));
}

TEST_F(OnNodes, GetAnErrorWhenAPeerIsKilled) {
  placed("001").on_host().says_after_a_death(
      "Outage.OfAPeer*",
      {"the connection to rank 2", "rank 0 got its error", "rank 1 got its error"});
}

TEST_F(OnNodes, PinMemoryForAUcxThatTakesNoDeviceMemory) {
  NEEDS_EMULATED_CUDA();
  placed("0011").set("CONVOY_GPUDIRECT=yes").passes("Nodes.PinMemory*");
}

// CONVOY_TEST_CUDA_UCX names the folder of a UCX that was built with CUDA.
TEST_F(OnNodes, GiveDeviceMemoryToAUcxOverTcpOnlyIfTold) {
  NEEDS_EMULATED_CUDA();
  const char* folder = std::getenv("CONVOY_TEST_CUDA_UCX");
  if (folder == nullptr) GTEST_SKIP() << "needs CONVOY_TEST_CUDA_UCX";
  Job job = placed("0011");
  job.set(text("LD_LIBRARY_PATH=", built("tests/lib/.libs"), ":", folder))
      .set("OMPI_MCA_osc=^ucx")
      // These nodes are one machine, whose GPUs UCX would otherwise link by IPC.
      .set("CONVOY_UCX_TLS=tcp,cuda_copy");
  const Finished finished = job.run_tests("Nodes.PinMemory*");
  EXPECT_EQ(finished.status, 0);
  std::cout << finished.output;
  job.set("CONVOY_GPUDIRECT=yes")
      .set("TEST_DIRECT=1")
      .passes("Nodes.PinMemory*:Collectives.RunOnTheEngine:Forms.RunOnTheEngine");
}

class OverAnAwareMpi : public OnNodes {
 protected:
  void SetUp() override {
    OnNodes::SetUp();
    NEEDS_EMULATED_CUDA();
    if (!CONVOY_HAVE_HWLOC) GTEST_SKIP() << "built without hwloc";
  }

  static Job aware() {
    return placed("0011").preload(built("tests/lib/.libs/gpu_aware_messages.so"));
  }
  static Job directly(Job job) {
    return job.set("TEST_DIRECT=1")
        .set("TEST_LINK=gpu: host-driven, as the network writes to the GPU");
  }
  static Job on_slingshot() {
    return aware().set("CONVOY_TOPOLOGY=" + fixture("xgmi8")).set("CONVOY_PEER_ACCESS=yes");
  }
};

TEST_F(OverAnAwareMpi, DeviceMemoryGoesToAFabricThatUcxDoesNotDrive) {
  directly(on_slingshot()).passes("Nodes.PinMemory*:Collectives.RunOnTheEngine");
  on_slingshot().set("CONVOY_GPUDIRECT=no").passes("Nodes.PinMemory*");
}

TEST_F(OverAnAwareMpi, MemoryIsPinnedWithoutEvidenceOfGpudirect) {
  aware().set("CONVOY_NETWORK=mpi").passes("Nodes.PinMemory*");
  Job on_infiniband = aware().set("CONVOY_TOPOLOGY=" + fixture("nvlink4"));
  on_infiniband.passes("Nodes.PinMemory*");
  directly(on_infiniband.set("EMULATOR_MODE=dmabuf")).passes("Nodes.PinMemory*");
}

TEST_F(OverAnAwareMpi, AllStepDownIfOneCardFailsItsTrial) {
  on_slingshot()
      .set_on(3, "TEST_SPOIL=1")
      .passes_with_notice("Nodes.PinMemory*:Collectives.RunOnTheEngine",
                          "rank 3.: the network cannot move device memory .*spoilt");
}

TEST(Topology, DecidesHowAJobRuns) {
  NEEDS_EMULATOR();
  if (!CONVOY_HAVE_HWLOC) GTEST_SKIP() << "built without hwloc";
  for (const auto& [name, algorithm, launches] :
       {std::tuple("nvswitch8", "bcube", 3), {"pcie8", "bcube", 7}, {"xgmi8", "ring", 15}}) {
    Job job(8);
    job.set("CONVOY_TOPOLOGY=" + fixture(name))
        .set(std::string(name) == "pcie8" ? "CONVOY_PEER_ACCESS=yes" : "CONVOY_PEER_ACCESS=auto")
        .set(text("TEST_ALGORITHM=", algorithm));
    Job(job).never_parking().set("TEST_LAUNCHES=1").passes("Fixture.*");
    job.host_driven().set(text("TEST_LAUNCHES=", launches)).passes("Fixture.*");
  }
}

TEST(Topology, KeepsPeerAccessWithinAPcieSwitch) {
  NEEDS_EMULATOR();
  if (!CONVOY_HAVE_HWLOC) GTEST_SKIP() << "built without hwloc";
  Job job(2);
  job.set("CONVOY_TOPOLOGY=" + fixture("pcie8"));
  job.set("CUDA_VISIBLE_DEVICES=0,1").passes("Collectives.RunOnTheEngine");
  job.set("CUDA_VISIBLE_DEVICES=0,4")
      .set("TEST_LINK=pinned: no peer access")
      .passes_with_notice("Collectives.RunOnTheEngine",
                          "only through a CPU.*CONVOY_PEER_ACCESS=yes");
}

// It gets the emulator, and `setting`.
Finished info(std::vector<std::string> words, const std::string& setting = "CONVOY_HOST=0") {
  words.insert(words.begin(),
               {"env", "UCX_NET_DEVICES=lo", setting, "LD_LIBRARY_PATH=" + built("tests/lib/.libs"),
                built("bin/convoy-info")});
  return run(words);
}

TEST(Info, ShowsBackEndsSettingsAndLinks) {
  NEEDS_EMULATED_CUDA();
  EXPECT_THAT(info({}, "CONVOY_THRESHOLD=1 MiB").output,
              ContainsRegex("CUDA +yes\n.*CONVOY_BACKEND_LIMIT +8\n.*CONVOY_THRESHOLD +1 "
                            "MiB\n.*GPU0 +- +NVLink x1 "));
  EXPECT_THAT(info({}, "EMULATOR_NVLINK=switch").output, ContainsRegex("GPU0 +- +NVSwitch x12 "));
  EXPECT_THAT(info({}, "EMULATOR_NVLINK=pairs").output,
              ContainsRegex("GPU0 +- +NVLink x4 +NVLink x1 "));
  EXPECT_THAT(info({}, "EMULATOR_NVLINK=cgroup").output,
              ContainsRegex("GPU0 +- +NVLink x4 +NVLink x1 "));
  EXPECT_THAT(info({}, "CUDA_VISIBLE_DEVICES=").output, ContainsRegex("CUDA +no: "));
}

TEST(Info, AsksNvmlAboutGpusThatTheDriverHides) {
  NEEDS_EMULATED_CUDA();
  if (!CONVOY_HAVE_HWLOC) GTEST_SKIP() << "built without hwloc";
  // To hwloc, this is the machine itself.
  const Finished finished =
      run({"env", "HWLOC_XMLFILE=" + fixture("pcie8"), "CUDA_VISIBLE_DEVICES=2",
           "EMULATOR_NVLINK=switch", "LD_LIBRARY_PATH=" + built("tests/lib/.libs"),
           built("bin/convoy-info"), "--explain", "allreduce"});
  EXPECT_THAT(finished.output, ContainsRegex("on 8 ranks.*topology +mesh\n"));
}

TEST(Info, DrawsAndExplainsAnotherMachine) {
  if (!CONVOY_HAVE_HWLOC) GTEST_SKIP() << "built without hwloc";
  EXPECT_THAT(info({"--topology", fixture("xgmi8")}).output,
              testing::AllOf(HasSubstr("Slingshot, 4 x 200 Gbit/s (assumed"),
                             testing::Not(HasSubstr("may be missing"))));
  EXPECT_THAT(info({"--topology", fixture("pcie8")}).output, HasSubstr("may be missing"));
  EXPECT_THAT(info({"--topology", fixture("xgmi8"), "--dot"}).output,
              HasSubstr("gpu0 -- gpu6 [label=\"xGMI x2\""));
  EXPECT_THAT(info({"--topology", fixture("pcie8"), "--explain", "Allreduce"}).output,
              ContainsRegex("bcube.2x2x2.\n.*steps per round +7\n.*sockets +32 MiB\n"));
  EXPECT_THAT(info({"--topology", fixture("nvlink4"), "--cluster=2x4", "--size", "16M"}).output,
              ContainsRegex("butterfly\n.*NVLink +96 MiB\n.*network, out +16 MiB\n"
                            "Predicted.*not measured\n +hierarchical +[0-9.]+ us\n +butterfly"));
}

TEST(Info, NamesABadArgument) {
  const auto expect_complaint = [](const std::vector<std::string>& words, const char* complaint) {
    const Finished finished = info(words);
    EXPECT_EQ(finished.status, 2);
    EXPECT_THAT(finished.output, HasSubstr(complaint));
  };
  expect_complaint({"--cluster", "8+0"}, "--cluster: a node takes from 1 to 256 ranks, not 0");
  expect_complaint({"--cluster", "99999999999x8"}, "more than");
  expect_complaint({"--explain"}, "--explain: a value is missing");
  expect_complaint({"--topology", "/no/such/file"}, "cannot read '/no/such/file'");
  if (CONVOY_HAVE_HWLOC) expect_complaint({"--topology", source("README.md")}, "not a topology");
}

}  // namespace
}  // namespace test
