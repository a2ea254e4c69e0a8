// Getting into the process and out again, and what Convoy prints.
#include <filesystem>
#include <fstream>
#include <set>

#include "config.h"
#include "tests/jobs/job.h"

namespace test {
namespace {

const std::string kShim = built("lib/.libs/libconvoy.so");

class Lifecycle : public testing::TestWithParam<const char*> {};

TEST_P(Lifecycle, EndsCleanly) {
  NEEDS_GPU();
  const std::string name = GetParam();
  if (name == "HostProgramNeverStartsADriverThatIsLoaded" ||
      name == "OnlyTheProgramMakesAContext") {
    NEEDS_EMULATOR();
  }
  const std::set<std::string> before = shared_memory_now();
  for (const Mpi& mpi : all_mpis()) {
    const Finished finished = Job(2, mpi).run_tests("Lifecycle." + name);
    EXPECT_EQ(finished.status, 0) << mpi.name;
    EXPECT_EQ(finished.output, "") << mpi.name;
  }
  EXPECT_THAT(shared_memory_now(), testing::IsSubsetOf(before));
}

INSTANTIATE_TEST_SUITE_P(
    Every, Lifecycle,
    testing::Values("HostProgramNeverLoadsTheDriver", "HostProgramNeverStartsADriverThatIsLoaded",
                    "HostRankAmongGpuRanksNeverLoadsTheDriver", "DriverIsLoadedAfterHostCalls",
                    "OnlyTheProgramMakesAContext", "InteriorPointerIsFromBeforeInit",
                    "GpuIsResetInMidRunAndBeforeFinalize", "FinalizeComesFromAnExitHandler",
                    "CollectiveComesFromADestructorOfSelf", "FreedReceivesEndInFinalize"),
    [](const auto& info) { return info.param; });

TEST(Preload, NeedsOnlyLibc) {
  const Finished finished = run({"readelf", "--dynamic", kShim});
  ASSERT_THAT(finished.output, HasSubstr("libc.so"));
  EXPECT_THAT(finished.output, testing::Not(ContainsRegex("NEEDED.*(mpi|stdc|gcc|cuda|uc[ps])")));
}

TEST(Preload, GoesUnnoticedInOtherPrograms) {
  for (const char* binding : {"LD_BIND_NOW=", "LD_BIND_NOW=1"}) {
    const Finished finished =
        run({"env", "LD_PRELOAD=" + kShim, binding, "CONVOY_HOST=nonsense", "sh", "-c",
             "/bin/true && grep -c libconvoy- /proc/self/maps; echo done"});
    EXPECT_EQ(finished.output, "0\ndone\n");
    const Finished launched =
        run({"env", "LD_PRELOAD=" + kShim, binding, "CONVOY_HOST=1", "TEST_MEMORY=host",
             source("scripts/local-mpirun"), all_mpis()[0].launcher, "-n", "2",
             built("tests/bin/ranks-" + all_mpis()[0].name), "--gtest_filter=Plain.*"});
    EXPECT_EQ(launched.status, 0) << launched.output;
  }
}

constexpr const char* kOneCallOnEngine = "\nallreduce +2 +1 +1 MiB +[0-9.]+  engine +bcube +host\n";

TEST(Preload, FindsAnMpiThatWasOpenedLocally) {
  const Finished finished =
      Job(2)
          .on_host()
          .set("CONVOY_REPORT=1")
          .run_program({built("tests/bin/plugin-host"), built("tests/lib/.libs/plugin.so")});
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.output, ContainsRegex(kOneCallOnEngine));
}

TEST(Preload, SeesEachFortranBindingOnce) {
  for (const Mpi& mpi : all_mpis()) {
    std::string compiler = mpi.launcher;
    compiler.replace(compiler.rfind("mpirun"), 6, "mpif90");
    if (run({compiler, "--version"}).status != 0) GTEST_SKIP() << "needs " << compiler;
    for (const int binding : {1, 2, 3}) {
      const std::string program = built(text("tests/bin/bindings-", mpi.name, "-", binding));
      const Finished made = run({compiler, text("-DBINDING=", binding),
                                 source("tests/programs/bindings.F90"), "-o", program});
      ASSERT_EQ(made.status, 0) << made.output;
      const Finished finished = Job(2, mpi).on_host().set("CONVOY_REPORT=1").run_program({program});
      EXPECT_EQ(finished.status, 0) << program;
      EXPECT_THAT(finished.output, ContainsRegex(kOneCallOnEngine)) << program;
      for (const char* call : {"iallreduce", "ialltoallw"}) {
        EXPECT_THAT(finished.output,
                    ContainsRegex(text("\n", call, " +2 +1 +1 MiB [^\n]* engine ")))
            << program;
      }
      std::filesystem::remove(program);
    }
  }
}

TEST(Preload, WorksBesideAToolInEitherOrder) {
  const std::string tool = built("tests/lib/.libs/counting_tool.so");
  for (const std::string& both : {text(kShim, " ", tool), text(tool, " ", kShim)}) {
    const Finished finished = Job(2).on_host().set("LD_PRELOAD=" + both).run_tests("Plain.*");
    EXPECT_EQ(finished.status, 0);
    EXPECT_EQ(finished.output, "the tool saw 4 allreduces\nthe tool saw 4 allreduces\n");
  }
}

TEST(Preload, PassesEverythingOnWithoutACore) {
  const std::string alone = built("tests/lib/libconvoy-alone.so");
  std::filesystem::copy_file(kShim, alone, std::filesystem::copy_options::overwrite_existing);
  const Finished finished =
      Job(1).on_host().set("LD_PRELOAD=" + alone).set("TEST_ROUTE=").run_tests("Plain.*");
  std::filesystem::remove(alone);
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.messages(), testing::ElementsAre(HasSubstr("passing every call to MPI")));
}

TEST(Report, ListsRoutesAndReasons) {
  NEEDS_GPU();
  const Finished finished =
      Job(2).set_on(1, "CONVOY_REPORT=yes").set_on(0, "TEST_MEMORY=host").run_tests("Plain.*");
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.output,
              testing::MatchesRegex(
                  "Convoy report for 2 ranks.*\n"
                  "call +ranks +calls +bytes +seconds +route +algorithm +link +reason\n"
                  "-- communicator 'a .plain.*', world ranks 0-1\n"
                  "allreduce +1 +1 +4 B +[0-9.]+  pass +- +- +small\n"
                  "allreduce +1 +1 +4 B +[0-9.]+  stage +- +- +small\n"
                  "allreduce +2 +3 +3 MiB +[0-9.]+  engine +bcube +pinned +mixed memory\n"));
}

TEST(Settings, CanTurnConvoyOff) {
  Job(2).on_host().set("CONVOY_DISABLE=1").set("TEST_ROUTE=pass").passes("Plain.*");
}

void expect_refusal(const Job& job, const std::string& message) {
  const Finished finished = job.run_tests("Plain.*");
  EXPECT_EQ(finished.status, 1) << finished.output;
  EXPECT_THAT(finished.messages(), testing::ElementsAre(HasSubstr(message)));
}

TEST(Settings, EndTheJobWithOneMessageWhenBad) {
  expect_refusal(Job(3).set("CONVOY_HOST=maybe"), "[rank 0]: CONVOY_HOST: 'maybe' is not one of");
  expect_refusal(Job(3).set_on(2, "CONVOY_ALGORITHM=rign"),
                 "[rank 2]: CONVOY_ALGORITHM: in the rule 'rign'");
}

TEST(Settings, MustNotDifferBetweenRanks) {
  expect_refusal(Job(3).set_on(1, "CONVOY_DISABLE=1"), "CONVOY_DISABLE differs between ranks");
  expect_refusal(Job(3).set_on(1, "CONVOY_THRESHOLD=1M"), "CONVOY_THRESHOLD differs between ranks");
  Job(2).on_host().set_on(1, "CONVOY_HOST=On").set_on(1, "CONVOY_SCRATCH=1M").passes("Plain.*");
}

TEST(Handshake, NoticesARankWithoutConvoy) {
  expect_refusal(Job(2).set("CONVOY_TIMEOUT=1").set_on(1, "LD_PRELOAD="),
                 "launched without Convoy");
}

TEST(Example, TrainsOnTheEngine) {
  Job job(4);
  job.set("CONVOY_REPORT=1");
  // It is written for CUDA.
  const bool on_gpu = CONVOY_HAVE_CUDA && !on_rocm();
  if (!on_gpu) job.on_host();
  const Finished finished = job.run_program({built("bin/train"), on_gpu ? "gpu" : "host"});
  EXPECT_EQ(finished.status, 0) << finished.output;
  EXPECT_THAT(finished.output, ContainsRegex("\nallreduce +4 +20 .* engine +bcube"));
}

TEST(Example, ReducesFromPython) {
  if (!CONVOY_HAVE_CUDA || on_rocm()) GTEST_SKIP() << "needs CUDA";
  // The system's own, which is the one that its mpi4py is for.
  const std::string python = "/usr/bin/python3";
  if (all_mpis()[0].name != "openmpi" || run({python, "-c", "import mpi4py"}).status != 0) {
    GTEST_SKIP() << "needs python3-mpi4py and Open MPI";
  }
  const Finished finished =
      Job(3).set("CONVOY_REPORT=1").run_program({python, source("examples/reduce.py")});
  EXPECT_EQ(finished.status, 0) << finished.output;
  EXPECT_THAT(finished.output, ContainsRegex("\niallreduce +3 +1 [^\n]* engine +bcube +gpu"));
  if (on_real_gpu()) return;
  const Finished replayed = Job(3)
                                .set("CONVOY_REPORT=1")
                                .set("PYTHONDONTWRITEBYTECODE=1")
                                .run_program({python, source("examples/enqueue.py")});
  EXPECT_EQ(replayed.status, 0) << replayed.output;
  EXPECT_THAT(replayed.output, ContainsRegex("\nallreduce +3 +1 [^\n]* gpu +queued"));
}

}  // namespace
}  // namespace test
