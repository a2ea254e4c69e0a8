// The device tests on Intel GPUs, under the real loader and its validation layer.
#include <filesystem>

#include "config.h"
#include "tests/jobs/job.h"

namespace test {
namespace {

class LevelZero : public testing::Test {
 protected:
  void SetUp() override {
    if (!CONVOY_HAVE_ZE_HEADER || on_real_gpu()) GTEST_SKIP() << "needs the emulator of Level Zero";
  }

  // CONVOY_TEST_ZE_LOADER names a folder with another loader than the system's.
  static std::string library_path(const std::string& first = "") {
    const char* loader = std::getenv("CONVOY_TEST_ZE_LOADER");
    return text("LD_LIBRARY_PATH=", first.empty() ? "" : first + ":",
                built("tests/lib/level_zero/.libs:"), built("tests/lib/.libs"),
                loader != nullptr ? text(":", loader) : "");
  }
  static Job job(int ranks) {
    Job made(ranks);
    // The layer's check of handles takes every immediate list for closed. The emulator has its own.
    for (const char* check : {"VALIDATION_LAYER", "PARAMETER_VALIDATION"})
      made.set(text("ZE_ENABLE_", check, "=1"));
    return made.set("TEST_VENDOR=level_zero").set(library_path());
  }
  static std::string info(std::vector<std::string> variables, const char* option) {
    variables.insert(variables.begin(), {"env", "UCX_NET_DEVICES=lo", "CUDA_VISIBLE_DEVICES=",
                                         "HIP_VISIBLE_DEVICES=", library_path()});
    variables.push_back(built("bin/convoy-info"));
    if (*option != '\0') variables.emplace_back(option);
    return run(variables).output;
  }
};

TEST_F(LevelZero, RunsTheDeviceTests) {
  job(3).passes(text(kCollectiveTests, kOtherDeviceTests, "-*.ArePipelined"));
  job(2).set("CONVOY_SCRATCH=4M").passes("Collectives.ArePipelined:LargeLearning.*");
  job(3).set("TEST_THREADS=1").passes("ThreadedRequests.*");
  job(2).set("UCX_TLS=self,sm,tcp").passes("Files.*:OneSided.*");
}

TEST_F(LevelZero, MovesMessagesFromGpuToGpu) {
  job(2).passes("PulledCost.*");
  job(2).passes_saying("Pulled.*", {"does not fit a buffer"});
  job(3).set("TEST_BLOCK=20000").passes("Neighbours.*");
}

TEST_F(LevelZero, ServesWindows) {
  job(2)
      .set("UCX_TLS=self,sm,tcp")
      .set("EMULATOR_EXPORT_UNIT=1")
      .passes("RandomWindows.*:PassiveTargets.*:WindowCounts.OfALarge*");
}

TEST_F(LevelZero, LeavesOtherSharedMemoryWhereItIs) { job(2).passes("SharedUsm.*"); }

TEST_F(LevelZero, OpensHandlesThatStartWithNoDescriptor) {
  if (std::getenv("CONVOY_TEST_ZE_LOADER") == nullptr) GTEST_SKIP() << "needs a recent loader";
  job(2).set("EMULATOR_MODE=opaque-handles").passes("Collectives.RunOnTheEngine");
}

TEST_F(LevelZero, MeetsTheBoundsOnFourTiles) {
  const Finished finished = job(4).run_tests("Cost.*");
  EXPECT_EQ(finished.status, 0) << finished.output;
  EXPECT_THAT(finished.output, HasSubstr("allreduce: 3 launches, 0 copies, 3 waits, 96 MiB"));
}

TEST_F(LevelZero, RunsInEitherHierarchyAndUnderAMask) {
  const char* tests = "Collectives.RunOnTheEngine:MemoryKinds.*";
  job(3).set("ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE").passes(tests);
  job(2).set_on(0, "ZE_AFFINITY_MASK=5").set_on(1, "ZE_AFFINITY_MASK=4").passes(tests);
  job(2)
      .set("ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE")
      .set_on(0, "ZE_AFFINITY_MASK=1.1")
      .set_on(1, "ZE_AFFINITY_MASK=2")
      .passes(tests);
  if (std::getenv("CONVOY_TEST_ZE_LOADER") != nullptr)
    job(2).set("TEST_INIT_DRIVERS=1").passes(tests);
}

TEST_F(LevelZero, TakesAPlainerPathWhereSomethingIsMissing) {
  const char* tests = "Collectives.RunOnTheEngine:MemoryKinds.*";
  job(3).set("EMULATOR_MODE=no-fp64").passes("WithoutFp64.*:Learning.ReducesHalvesOnTheEngine");
  job(2).set("EMULATOR_MODE=old-driver").passes(tests);
  for (const char* mode : {"EMULATOR_MODE=", "EMULATOR_MODE=old-driver"}) {
    job(2)
        .set(mode)
        .set("EMULATOR_REFUSE=ipc")
        .set("TEST_LINK=pinned: IPC refused")
        .passes_with_notice("Collectives.RunOnTheEngine",
                            "zeMemOpenIpcHandle gave ZE_RESULT_ERROR_INVALID_ARG");
  }
  job(2)
      .set_on(1, "EMULATOR_REFUSE=image")
      .set("TEST_LINK=pinned: kernels did not load")
      .passes_with_notice("Collectives.RunOnTheEngine", "MODULE_BUILD_FAILURE");
  job(2).set("CONVOY_ZERO_COPY=1").passes("Collectives.RunOnTheEngine");
}

TEST_F(LevelZero, GivesAnErrorWhereThereIsNoPath) {
  job(2)
      .set("EMULATOR_MODE=private-contexts")
      .passes_saying("PrivateContexts.*", {"hides the program's allocations"});
  job(3).passes_saying("Fault.*", {"ZE_RESULT_ERROR_DEVICE_LOST"});
}

TEST_F(LevelZero, LeavesHostProgramsAlone) {
  job(2).passes("UnusedLoader.*");
  job(2).set("EMULATOR_REFUSE=init").passes("FailedInit.*");
  // With Intel's own driver, if it is installed, which finds no GPU.
  job(2).set("LD_LIBRARY_PATH=").passes("FailedInit.*");
  job(2)
      .set("LD_LIBRARY_PATH=")
      .preload(built("tests/lib/level_zero/.libs/libze_intel_gpu.so.1"))
      .set("TEST_VENDOR=cuda")
      .on_host()
      .passes("Collectives.RunOnTheEngine");
  job(2).passes("Lifecycle.DriverIsLoadedAfterHostCalls");
}

TEST_F(LevelZero, SharesAJobWithOtherVendors) {
  NEEDS_EMULATED_CUDA();
  job(2)
      .set_on(0, "TEST_VENDOR=cuda")
      .set("TEST_LINK=pinned: IPC refused")
      .passes_with_notice("Collectives.RunOnTheEngine", "another vendor's");
  if (run({source("scripts/on-nodes"), "2", "true"}).status != 0)
    GTEST_SKIP() << "cannot make nodes";
  Job mixed = job(5)
                  .on_nodes("00112")
                  .set("TEST_LINK=gpu: host-driven on this kind of GPU")
                  .set_on(2, "TEST_VENDOR=cuda")
                  .set_on(3, "TEST_VENDOR=cuda");
  if (CONVOY_HAVE_HIP_HEADER) mixed.set_on(4, "TEST_VENDOR=rocm");
  mixed.passes("Ops.OnReal*:Learning.ReducesHalvesOnTheEngine");
}

TEST_F(LevelZero, HandsCallsToOneCcl) {
  const ScratchFolder folder;
  for (const char* name : {"libccl.so.2", "libconvoy-sycl.so"})
    std::filesystem::create_symlink(built("tests/lib/.libs/oneccl_on_gpus.so"), folder / name);
  job(2).set(library_path(folder / "")).passes("LibraryByRule.*");
  Job oneccl = job(3).set("CONVOY_BACKEND=oneccl").set(library_path(folder / ""));
  oneccl.passes(
      "Library.*:Ops.OnInt*:Learning.ReducesHalvesOnTheEngine:Learning.Av*:MemoryKinds.*-*."
      "PinnedIsLeftToMpi");
  oneccl.set_on(1, "TEST_HIDE_DEVICE=1")
      .set("TEST_BECAUSE=did not start")
      .passes_with_notice("LibraryRefused.*", "rank 1.: cannot use oneccl .SYCL does not show");
}

TEST_F(LevelZero, ShowsItsTilesAndLinks) {
  EXPECT_THAT(info({"EMULATOR_GPUS=12"}, ""),
              ContainsRegex("Level Zero +yes\n.*GPU11 +0000:60:00/1 .*tile 1\n.*GPU0 +- +MDFI x1 "
                            "+Xe Link x1 +Xe Link x1 "));
  EXPECT_THAT(info({"ZE_FLAT_DEVICE_HIERARCHY=COMPOSITE", "ZE_AFFINITY_MASK=1,3.1"}, ""),
              ContainsRegex("GPUs 3,.*GPU1 +0000:20:00/1 .*GPU2 +0000:40:00/1 "));
  EXPECT_THAT(info({}, "--dot"),
              ContainsRegex("gpu0 -- gpu1 .label=.MDFI.*gpu0 -- gpu2 .label=.Xe Link"));
  EXPECT_THAT(info({"EMULATOR_REFUSE=init"}, ""), ContainsRegex("Level Zero +no: zeInit gave"));
}

}  // namespace
}  // namespace test
