// The device executor and the staging kernel, on GPUs that make life hard for them.
#include <filesystem>
#include <fstream>
#include <regex>

#include "config.h"
#include "tests/jobs/job.h"

namespace test {
namespace {

Job with_short_rounds(int ranks) {
  return Job(ranks).set("CONVOY_THRESHOLD=64").set("CONVOY_SCRATCH=4M");
}

TEST(Flags, CarryRandomCalls) {
  NEEDS_GPU();
  with_short_rounds(3).passes("Flags.CarryRandomCalls");
  Job(2).passes("Flags.CarrySmall*:Flags.Outlast*");
}

TEST(Flags, CarryCallsBetweenThreadsOnOneGpu) {
  NEEDS_GPU();
  const Finished finished = Job(1).run_program({built("tests/bin/gpu"), "--gtest_filter=-Large*"});
  EXPECT_EQ(finished.status, 0) << finished.output;
  EXPECT_THAT(finished.output, HasSubstr(" 0 failed, 0 skipped"));
}

// CONVOY_TEST_CALLS makes it longer.
TEST(Flags, SurviveParkingAtRandom) {
  NEEDS_EMULATOR();
  const char* calls = std::getenv("CONVOY_TEST_CALLS");
  const Finished finished = with_short_rounds(3)
                                .set("EMULATOR_MODE=impatient")
                                .set("TEST_PARKS=1")
                                .set(text("TEST_CALLS=", calls != nullptr ? calls : "1500"))
                                .run_tests("Flags.CarryRandomCalls");
  EXPECT_EQ(finished.status, 0);
  std::cout << finished.output;
  Job(2).set("EMULATOR_MODE=impatient").passes("Flags.CarrySmall*");
}

TEST(Flags, NeedOnlyOneResidentBlock) {
  NEEDS_EMULATOR();
  with_short_rounds(2).set("EMULATOR_MODE=busy").passes("Flags.CarryRandomCalls");
}

// As if the driver's word on MPS were wrong.
TEST(Flags, GetAlongOnAGpuThatRunsOneProcessAtATime) {
  NEEDS_EMULATED_CUDA();
  const ScratchFolder folder;
  with_short_rounds(3)
      .set("TEST_GPUS=1")
      .set("CUDA_VISIBLE_DEVICES=0")
      .set("EMULATOR_MODE=mps")
      .set("EMULATOR_SLICES=" + folder / "turn")
      .set("TEST_CALLS=100")
      .passes("Flags.CarryRandomCalls");
}

TEST(Flags, AddNoDeadlock) {
  NEEDS_GPU();
  Job job(2);
  job.set("TEST_THREADS=1").passes("Flags.GetPast*");
  if (!on_real_gpu()) job.set("EMULATOR_MODE=free-waits").passes("Flags.LetAFree*");
}

TEST(Flags, TimeOut) {
  NEEDS_EMULATOR();
  const ScratchFolder folder;
  Job(2)
      .set_on(1, "EMULATOR_SLICES=" + folder / "turn")
      .passes_saying("Flags.TimeOut*", {"MPI_Allreduce: nothing has moved for 1 s"});
}

TEST(Flags, WorkOnRocm) {
  if (!has_gpu_tests(true) || on_real_gpu()) GTEST_SKIP() << "needs the emulator of HIP";
  with_short_rounds(3)
      .set("TEST_VENDOR=rocm")
      .set("EMULATOR_MODE=impatient")
      .passes("Flags.CarryRandomCalls");
}

TEST(Flags, AreLeftByAllIfOneRankTurnsThemOff) {
  NEEDS_GPU();
  Job(3)
      .set_on(1, "CONVOY_DEVICE_FLAGS=0")
      .set("TEST_LINK=gpu: host-driven by choice")
      .passes("Collectives.*:Forms.RunOn*");
}

TEST(Flags, AreLeftByAllIfTheirTrialFails) {
  NEEDS_EMULATOR();
  for (const auto& [loss, notice] :
       {std::pair("flags", "did not finish"), {"acquires", "gave wrong bytes"}}) {
    Job(3)
        .set_on(1, text("EMULATOR_LOSE=", loss))
        .set("TEST_LINK=gpu: host-driven, as flags failed their trial")
        .passes_with_notice("Collectives.RunOnTheEngine",
                            text("a trial of flags between GPUs ", notice));
  }
}

TEST(Flags, NeedEveryFence) {
  NEEDS_EMULATOR();
  const auto run_without = [](const std::string& fence, bool is_acquire) {
    Job job = with_short_rounds(2).set("CONVOY_TIMEOUT=1").set("TEST_CALLS=100");
    const std::string file = fence.substr(0, fence.find('.'));
    const bool is_for_messages = file == "matcher" || file == "copier" || file == "message_block";
    if (is_for_messages) job = Job(2).set("CONVOY_TIMEOUT=1");
    // A stale load needs a message that passes through its buffer more than once.
    const char* messages =
        file == "copier" && is_acquire ? "Queued.MessagesHaveAnySize" : "RandomQueues.*";
    return job.set("EMULATOR_WITHOUT=" + fence)
        .run_tests(is_for_messages      ? messages
                   : file == "enqueued" ? "HeldStream.LeavesNothing*"
                                        : "Flags.Carry*");
  };
  ASSERT_EQ(run_without("nothing", false).status, 0);
  const std::regex fence(R"(Gpu::(barrier|acquire|release)\()");
  int fences = 0;
  for (const auto& file : std::filesystem::directory_iterator(source("gpu/kernels"))) {
    std::ifstream lines(file.path());
    int number = 1;
    for (std::string line; std::getline(lines, line); ++number) {
      if (!std::regex_search(line, fence)) continue;
      const std::string site = text(file.path().filename().string(), ":", number);
      // Some barriers guard the addresses and indices in shared memory, which starts as 0xcd.
      const char* wild_access =
          line.find("barrier") == std::string::npos ? "" : "|access at 0xcdcd|Segmentation fault";
      EXPECT_THAT(run_without(site, line.find("acquire") != std::string::npos).output,
                  ContainsRegex(text("gave wrong bytes|element [0-9]+ of [0-9]+ is", wild_access)))
          << site << line;
      ++fences;
    }
  }
  EXPECT_GT(fences, 0);
}

}  // namespace
}  // namespace test
