// Convoy as Open MPI's coll component, and convoy-run.
#include <filesystem>
#include <fstream>

#include "config.h"
#include "tests/jobs/job.h"

namespace test {
namespace {

class Component : public testing::Test {
 protected:
  void SetUp() override {
    if (!CONVOY_HAVE_COMPONENT) GTEST_SKIP() << "built without the component";
    std::filesystem::create_symlink(built("lib/.libs/mca_coll_convoy.so"),
                                    folder / "mca_coll_convoy.so");
    std::filesystem::create_symlink(built("lib/.libs/libconvoy-openmpi.so"),
                                    folder / "libconvoy-openmpi.so");
    const std::string own = run({ompi_info(), "--parsable", "--path", "pkglibdir"}).output;
    path = text("OMPI_MCA_mca_base_component_path=", folder / "", ":",
                own.substr(own.find('/'), own.find('\n') - own.find('/')));
  }

  static std::string ompi_info() {
    const std::string launcher = OPENMPI_RUN;
    return launcher.substr(0, launcher.rfind("mpirun")) + "ompi_info";
  }
  Job with_preload(int ranks) const {
    Job job(ranks, {"openmpi", OPENMPI_RUN});
    if (!has_gpu_tests()) job.on_host();
    return job.set(path);
  }
  Job alone(int ranks) const { return with_preload(ranks).set("LD_PRELOAD=" + sanitizer()); }

  const ScratchFolder folder;
  std::string path;
};

TEST_F(Component, PassesTheCollectiveTestsAloneAndWithThePreload) {
  // Open MPI returns from empty calls before any component sees them.
  const std::string tests =
      "Collectives.*:Forms.*:Ops.On*:Routing.*:Random.*:Neighbours.*-*.ArePipelined:*.GoToMpi*";
  // A component sees no constructor, and so cannot arm early.
  has_gpu_tests() ? alone(3).passes_with_notice(tests, "on GPU buffers are being staged")
                  : alone(3).passes(tests);

  with_preload(3).passes("Collectives.RunOnTheEngine:Forms.*");
}

TEST_F(Component, ServesReduceLocalAndSeesCommunicatorsOut) {
  alone(3).passes("Freeing.*");
  NEEDS_GPU();
  alone(2).set("OMPI_MCA_op=").passes("SameAnswer.*");
}

TEST_F(Component, ServesThreadsAndEndsCleanly) {
  alone(2).set("TEST_THREADS=1").passes("Progress.*");
  // Open MPI lets any thread finish a request, so only the report can tell the route.
  const Finished finished = alone(2)
                                .set("TEST_THREADS=1")
                                .set("TEST_ANY_ROUTE=1")
                                .set("CONVOY_REPORT=1")
                                .run_tests("ThreadedRequests.*");
  EXPECT_EQ(finished.status, 0) << finished.output;
  EXPECT_THAT(finished.output, ContainsRegex("\niallreduce [^\n]* engine "));
  NEEDS_GPU();
  alone(2).passes("Lifecycle.CollectiveComesFromADestructorOfSelf");
}

TEST_F(Component, OnOneRankGetsMessagesFromAPreloadedOne) {
  NEEDS_GPU();
  with_preload(2).set_on(1, "LD_PRELOAD=" + sanitizer()).passes("RanksThatDiffer.*");
}

TEST_F(Component, HasTheSameCounts) {
  NEEDS_EMULATOR();
  const std::string expected =
      Job(2, {"openmpi", OPENMPI_RUN}).never_parking().run_tests("Cost.Of16MiB*").output;
  EXPECT_THAT(expected, HasSubstr("allreduce: 1 launches, 0 copies, 0 waits, 32 MiB"));
  EXPECT_EQ(alone(2).never_parking().run_tests("Cost.Of16MiB*").output, expected);
  EXPECT_EQ(with_preload(2).never_parking().run_tests("Cost.Of16MiB*").output, expected);
}

TEST_F(Component, TakesMcaParameters) {
  EXPECT_THAT(
      run({"env", path, ompi_info(), "--param", "coll", "convoy"}).output,
      ContainsRegex("MCA coll: convoy .*\"coll_convoy_threshold\" .current value: \"16K\""));
  const Finished finished = alone(2)
                                .set("TEST_MEMORY=host")
                                .set("OMPI_MCA_coll_convoy_host=yes")
                                .set("OMPI_MCA_coll_convoy_algorithm=ring")
                                .set("OMPI_MCA_coll_convoy_report=0")
                                .set("CONVOY_REPORT=1")
                                .run_tests("Plain.*");
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.output, ContainsRegex("\nallreduce +2 +3 +3 MiB [^\n]* engine +ring"));
  alone(2)
      .on_host()
      .set("OMPI_MCA_coll_convoy_priority=-1")
      .set("TEST_ROUTE=Convoy is not")
      .passes("Plain.*");
}

TEST_F(Component, RaisesEachErrorOnce) {
  alone(2).on_host().set("CONVOY_CHECK=1").passes_saying("Handler.*", {"rank 1 has the root 1"});
}

Finished convoy_run(std::vector<std::string> words,
                    const std::vector<std::string>& variables = {}) {
  words.insert(words.begin(), built("bin/convoy-run"));
  words.insert(words.begin(), variables.begin(), variables.end());
  words.insert(words.begin(), "env");
  return run(words);
}

TEST(Run, PreloadsAndKeepsWhatWasThere) {
  const std::string shim = built("lib/.libs/libconvoy.so");
  EXPECT_EQ(convoy_run({"printenv", "LD_PRELOAD"}, {"LD_PRELOAD=libm.so.6"}).output,
            "libm.so.6:" + shim + "\n");
  EXPECT_EQ(convoy_run({built("bin/convoy-run"), "printenv", "LD_PRELOAD"}).output, shim + "\n");
  EXPECT_EQ(
      convoy_run({"--log=no", "--threshold", "1 MiB", "--check", "--", "sh", "-c",
                  R"(echo "$CONVOY_LOG,$CONVOY_THRESHOLD,$CONVOY_CHECK,$0"; exit 3)", "--host $x"})
          .output,
      "no,1 MiB,1,--host $x\n");
  const Finished finished =
      Job(2)
          .set("LD_PRELOAD=")
          .set("TEST_MEMORY=host")
          .run_program({built("bin/convoy-run"), "--host",
                        built("tests/bin/ranks-" + all_mpis()[0].name), "--gtest_filter=Plain.*"});
  EXPECT_EQ(finished.status, 0) << finished.output;
}

TEST(Run, NamesWhatIsWrong) {
  for (const auto& [words, status, message] :
       std::vector<std::tuple<std::vector<std::string>, int, std::string>>{
           {{"--reprot", "true"}, 2, "'--reprot' is not an option; did you mean --report?"},
           {{"--timeout"}, 2, "--timeout: a value is missing"},
           {{"--host"}, 2, "no program was named"},
           {{"/no/such/program"}, 127, "cannot run '/no/such/program': No such file"}}) {
    const Finished finished = convoy_run(words);
    EXPECT_EQ(finished.status, status);
    EXPECT_THAT(finished.output, HasSubstr(message));
  }
}

TEST(Run, GivesEachRankAnotherGpuNearItsCpus) {
  NEEDS_EMULATED_CUDA();
  if (!CONVOY_HAVE_HWLOC || run({"taskset", "-c", "1", "true"}).status != 0)
    GTEST_SKIP() << "needs hwloc and CPU 1";
  // There, CPU 1 is beside GPUs 4 to 7. Each convoy-run is the child of the one before.
  std::vector<std::string> words = {"taskset",
                                    "-c",
                                    "1",
                                    "env",
                                    "CONVOY_TOPOLOGY=" + source("tests/topologies/pcie8.xml"),
                                    "LD_LIBRARY_PATH=" + built("tests/lib/.libs"),
                                    "CUDA_VISIBLE_DEVICES=1,5,6"};
  for (int rank = 0; rank < 4; ++rank) {
    words.insert(words.end(),
                 {built("bin/convoy-run"), "--nearest-gpu", "sh", "-c",
                  R"(printenv CUDA_VISIBLE_DEVICES; CUDA_VISIBLE_DEVICES=1,5,6 "$0" "$@")"});
  }
  words.emplace_back("true");
  EXPECT_EQ(run(words).output, "5,6,1\n6,1,5\n1,5,6\n5,6,1\n");
}

}  // namespace
}  // namespace test
