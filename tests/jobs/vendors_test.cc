// The device tests on AMD GPUs, and through the vendors' libraries.
#include <dlfcn.h>

#include <filesystem>

#include "config.h"
#include "gpu/ccl/library.h"
#include "tests/jobs/job.h"

namespace test {
namespace {

class Rocm : public testing::Test {
 protected:
  void SetUp() override {
    if (!CONVOY_HAVE_HIP_HEADER || on_real_gpu()) GTEST_SKIP() << "needs the emulator of HIP";
  }
  static Job job(int ranks, int version = 6) {
    return Job(ranks).set("TEST_VENDOR=rocm").set(text("EMULATOR_ROCM=", version));
  }
};

TEST_F(Rocm, RunsTheDeviceTests) {
  job(3).passes(text(kCollectiveTests, kOtherDeviceTests, "-*.ArePipelined"));
  job(2).set("CONVOY_SCRATCH=4M").passes("Collectives.ArePipelined:LargeLearning.*");
}

TEST_F(Rocm, MapsWindowsOnlyForZeroCopy) {
  const Job two = job(2).set("UCX_TLS=self,sm,tcp");
  Job(two)
      .set("TEST_ROUTE=engine request over pinned: the window's memory cannot be shared")
      .passes("RandomWindows.*:PassiveTargets.*");
  Job(two).set("CONVOY_ZERO_COPY=1").set("EMULATOR_SHARE_ANY=1").passes("WindowCounts.OfALarge*");
}

TEST_F(Rocm, RunsOnEachVersionAndGpu) {
  for (const auto& [version, target] : {std::pair(5, "gfx90a"), {7, "gfx942"}}) {
    if (std::string(CONVOY_HIP_ARCHS).find(target) == std::string::npos) continue;
    job(3, version)
        .set(text("EMULATOR_TARGET=", target))
        .passes("Collectives.RunOnTheEngine:MemoryKinds.*:Routing.*:Device.*:Query.*");
    job(2, version)
        .set(text("EMULATOR_TARGET=", target))
        .set("TEST_THREADS=1")
        .passes("Flags.ParkAfter*");
  }
}

TEST_F(Rocm, RefusesACaptureBefore53) {
  job(2, 5).passes_saying("OldRocm.*",
                          {"cannot be queued: graphs of Convoy's kernels need ROCm 5.3"});
}

TEST_F(Rocm, HasTheSameCountsAsCuda) {
  const Finished on_rocm = job(4).host_driven().run_tests("Cost.Of16MiB*");
  EXPECT_EQ(on_rocm.status, 0);
  EXPECT_THAT(on_rocm.output, HasSubstr("allreduce: 3 launches, 0 copies, 3 waits, 96 MiB"));
  job(2).never_parking().passes("OneLaunch.*-*1GiB");
  NEEDS_EMULATED_CUDA();
  EXPECT_EQ(on_rocm.output,
            Job(4).host_driven().set("TEST_VENDOR=cuda").run_tests("Cost.Of16MiB*").output);
}

TEST_F(Rocm, StartsAndEndsCleanly) {
  for (const char* name : {"HostProgramNeverStartsADriverThatIsLoaded",
                           "OnlyTheProgramMakesAContext", "GpuIsResetInMidRunAndBeforeFinalize"}) {
    job(2).passes(text("Lifecycle.", name));
  }
}

TEST_F(Rocm, GoesThroughTheHostWithoutACodeObject) {
  job(2, 5)
      .set_on(1, "EMULATOR_TARGET=gfx803")
      .set("TEST_LINK=pinned: kernels did not load")
      .passes_with_notice("Collectives.RunOnTheEngine", "no code object for gfx803.*HIP_ARCHS");
}

TEST_F(Rocm, LeavesNoErrorAfterARefusal) {
  job(2, 6)
      .set("EMULATOR_REFUSE=ipc,pin")
      .set("TEST_LINK=pinned: IPC refused")
      .passes_with_notice("Device.LeavesTheThreads*",
                          "hipIpcOpenMemHandle gave hipErrorInvalidValue");
}

TEST_F(Rocm, SharesACallWithCuda) {
  NEEDS_EMULATED_CUDA();
  job(2)
      .set_on(0, "TEST_VENDOR=cuda")
      .set("TEST_LINK=pinned: IPC refused")
      .passes_with_notice("Collectives.RunOnTheEngine", "another vendor's");
  // As where UCX has loaded both.
  job(2).preload("libcuda.so.1").passes("Collectives.RunOnTheEngine");
}

TEST_F(Rocm, ShowsItsLinks) {
  const auto info = [](const char* variable) {
    return run({"env", "UCX_NET_DEVICES=lo", "CUDA_VISIBLE_DEVICES=", "HIP_VISIBLE_DEVICES=0,1,2",
                variable, "LD_LIBRARY_PATH=" + built("tests/lib/.libs"), built("bin/convoy-info")})
        .output;
  };
  EXPECT_THAT(info("EMULATOR_ROCM=5"), ContainsRegex("ROCm +yes\n.*GPU0 +- +xGMI x1 +xGMI x1\n"));
  EXPECT_THAT(info("EMULATOR_XGMI=pairs"), ContainsRegex("GPU0 +- +xGMI x4 +xGMI x1\n"));
}

TEST(RealLibraries, HipLeavesHostProgramsAlone) {
  if (run({"env", "LD_PRELOAD=libamdhip64.so", "true"}).output != "") GTEST_SKIP() << "needs HIP";
  Job(2).set("LD_LIBRARY_PATH=").preload("libamdhip64.so").passes("RealHip.*");
}

TEST(RealLibraries, NcclHasEveryFunctionThatConvoyDeclares) {
  void* nccl = dlopen("libnccl.so.2", RTLD_LAZY);
  if (nccl == nullptr) nccl = dlopen(CUDA_FOLDER "/lib64/libnccl.so.2", RTLD_LAZY);
  if (nccl == nullptr) GTEST_SKIP() << "needs NCCL";
#define TEST_FIND(call, ...) EXPECT_NE(dlsym(nccl, "nccl" #call), nullptr) << #call;
  CONVOY_CCL_CALLS(TEST_FIND)
  CONVOY_CCL_STREAM_CALLS(TEST_FIND)
#undef TEST_FIND
  const auto describe = reinterpret_cast<const char* (*)(int)>(dlsym(nccl, "ncclGetErrorString"));
  EXPECT_THAT(describe(convoy::gpu::ccl::kInProgress), HasSubstr("in progress"));
}

TEST(RealLibraries, NcclRunsOnTwoGpus) {
  NEEDS_GPU();
  const std::string node = run({built("bin/convoy-info")}).output;
  const std::string library = on_rocm() ? "rccl" : "nccl";
  if (!on_real_gpu() || !testing::Value(node, ContainsRegex(library + " +2\\..*GPU1"))) {
    GTEST_SKIP() << "needs " << library << " and two real GPUs";
  }
  Job(2).set("CONVOY_BACKEND=" + library).passes("Library.*:Ops.OnInt*:Learning.ReducesHalvesOn*");
}

class StandIn : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (!has_gpu_tests(GetParam() == "rccl") || on_real_gpu()) GTEST_SKIP() << "needs the emulator";
  }
  static Job job(int ranks) {
    return Job(ranks)
        .set("CONVOY_BACKEND=" + GetParam())
        .set(GetParam() == "nccl" ? "TEST_VENDOR=cuda" : "TEST_VENDOR=rocm");
  }
};

TEST_P(StandIn, RunsTheDeviceTests) {
  // The library adds in an order of its own, and the options' tests expect the usual back end.
  job(3).passes(text(kCollectiveTests, "Library.*:Random.*-*.ArePipelined:*SameBits*:Options.*"));
}

TEST_P(StandIn, TakesTheCallsThatARuleGivesIt) {
  Job(3)
      .set(GetParam() == "nccl" ? "TEST_VENDOR=cuda" : "TEST_VENDOR=rocm")
      .passes("LibraryByRule.*");
}

INSTANTIATE_TEST_SUITE_P(Every, StandIn, testing::Values("nccl", "rccl"),
                         [](const auto& info) { return info.param; });

class Nccl : public testing::Test {
 protected:
  void SetUp() override { NEEDS_EMULATED_CUDA(); }
  static Job job(int ranks) {
    return Job(ranks).set("TEST_VENDOR=cuda").set("CONVOY_BACKEND=nccl");
  }
};

TEST_F(Nccl, IsUsedWithinItsLimits) {
  job(2).set_on(1, "CONVOY_BACKEND_LIMIT=2").passes("LibraryOnGpus.*");
  job(2).set("TEST_THREADS=1").passes("LibraryWithThreads.*:Progress.*:LibraryReset.*");
  job(3)
      .set("CUDA_VISIBLE_DEVICES=0,1")
      .set("TEST_BECAUSE=needs a GPU for each rank")
      .passes("LibraryRefused.*");
}

TEST_F(Nccl, IsLeftOutByAllIfOneRankCannotStartIt) {
  job(3)
      .set("TEST_BECAUSE=did not start")
      .set_on(1, "EMULATOR_REFUSE=ccl")
      .passes_with_notice("LibraryRefused.*", "rank 1.: cannot use nccl .*emulated system error");
  const ScratchFolder folder;
  std::filesystem::copy_file(built("tests/lib/.libs/aware_mpi.so"), folder / "libnccl.so.2");
  job(2)
      .set("TEST_BECAUSE=did not start")
      .set_on(1, text("LD_LIBRARY_PATH=", folder / "", ":", built("tests/lib/.libs")))
      .passes_with_notice("LibraryRefused.*", "rank 1.: cannot use nccl .libnccl.so.2 lacks");
}

TEST_F(Nccl, FailsOnAllRanksIfItsNetworkDoesOnOne) {
  job(3)
      .set_on(1, "EMULATOR_CCL_CALLS=1")
      .passes_saying("LibraryFailure.*",
                     {"[rank 1]: MPI_Allreduce: ncclCommGetAsyncError gave 'emulated system error'",
                      "[rank 2]: MPI_Allreduce: rank 1 of this communicator failed"});
}

TEST(OneCcl, MayUseMpiItself) {
  Job(2)
      .set("CONVOY_BACKEND=oneccl")
      .set("CONVOY_ARM=1")
      .set("TEST_THREADS=1")
      .set("LD_LIBRARY_PATH=" + built("tests/lib/oneccl/.libs"))
      .passes("LibraryOverMpi.*");
}

// CONVOY_TEST_ONECCL names a folder with Intel's library; docs/backends.md says which files.
TEST(OneCcl, RunsHostCollectives) {
  const char* folder = std::getenv("CONVOY_TEST_ONECCL");
  if (folder == nullptr) GTEST_SKIP() << "needs CONVOY_TEST_ONECCL";
  Job(2)
      .set("CONVOY_BACKEND=oneccl")
      .set("TEST_MEMORY=host")
      .set(text("LD_LIBRARY_PATH=", folder))
      .set("CCL_KVS_IFACE=lo")
      .set("FI_PROVIDER=tcp")
      .passes("Library.*:Ops.OnInt*:Ops.OnReal*:Learning.ReducesHalvesOnTheEngine:Learning.Av*");
}

TEST(Learning, WorksOnEveryRoute) {
  for (const Mpi& mpi : all_mpis()) {
    Job(mpi.name == "mpich" ? 2 : 4, mpi).on_host().passes("Learning.*:Options.*");
  }
  Job(1).on_host().passes("Learning.*");
  Job(2).on_host().set("CONVOY_DISABLE=1").passes("Learning.ReducesHalvesThroughMpi");
  Job(2).on_host().passes_saying(
      "LearningErrors.*", {"MPI_Allreduce: CONVOY_AVG takes only", "dimension 2 is not from 0 to 1",
                           "convoy_reduce_scatter: dimension 1 has size 3, which does not divide"});
  NEEDS_GPU();
  Job(4).passes("Learning.*:Options.*");
  Job(3).set("CONVOY_SCRATCH=4M").passes("LargeLearning.*");
}

TEST(Options, ThatAreBadOrDifferAreNamed) {
  for (const Mpi& mpi : all_mpis()) {
    Job(2, mpi).on_host().passes_saying(
        "BadOptions.*",
        {("[rank 1]: MPI_Comm_set_info: convoy_backend: 'ncl' is not one of convoy, mpi, nccl, "
          "rccl, oneccl [communicator 'solver', world ranks 0-1]"),
         "[rank 0]: MPI_Comm_set_info: rank 1 gave a bad value",
         "convoy_timeout differs between ranks (here it is '6')",
         "convoy_timout is ignored; did you mean convoy_timeout?",
         "MPI_Bcast: convoy_backend differs between ranks"});
  }
}

}  // namespace
}  // namespace test
