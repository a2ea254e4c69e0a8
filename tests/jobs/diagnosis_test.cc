// What Convoy says of a job that goes wrong, and how it comes through faults.
#include <filesystem>
#include <fstream>

#include "config.h"
#include "tests/jobs/job.h"

namespace test {
namespace {

TEST(Hang, NamesTheRanksThatAreMissing) {
  const Finished finished = Job(3).on_host().set("CONVOY_WARN_AFTER=1").run_tests("SlowRank.*");
  EXPECT_EQ(finished.status, 0) << finished.output;
  const auto warning = [](const char* call, const char* who) {
    return testing::EndsWith(text(call, ": nothing has moved for 1 s; ", who,
                                  " missing; still waiting ",
                                  "[communicator 'solver', world ranks 0-2]"));
  };
  EXPECT_THAT(finished.messages(),
              testing::UnorderedElementsAre(warning("MPI_Allreduce", "rank 2 is"),
                                            warning("MPI_Bcast", "rank 0 is"),
                                            warning("MPI_Ibcast", "ranks 0-1 are")));
}

TEST(Hang, BecomesAnErrorThatSaysWhereTheOthersAre) {
  Job(3).on_host().passes_saying(
      "Deadlock.*",
      {"MPI_Allreduce: nothing has moved for 1 s (convoy_timeout); rank 2 is waiting in MPI_Bcast "
       "(communicator 'pair', world ranks 1-2) instead [communicator 'solver', world ranks 0-2]",
       "[rank 2]: MPI_Bcast: nothing has moved for 2 s (convoy_timeout); rank 0 (world rank 1) is "
       "waiting in MPI_Finalize instead"});
}

TEST(Check, NamesEachKindOfMismatch) {
  Job(3)
      .on_host()
      .set("CONVOY_CHECK=1")
      .passes_saying(
          "Handler.*:Mismatch.*",
          {"MPI_Bcast: CONVOY_CHECK: rank 0 has the root 0, but rank 1 has the root 1",
           "rank 0 has the op MPI_SUM, but rank 1 has the op MPI_MAX",
           "rank 0 gives 80000 bytes of MPI_INT, but rank 1 expects 80000 bytes of MPI_FLOAT",
           "rank 1 calls MPI_Barrier, but rank 0 calls MPI_Allreduce",
           ("[rank 0]: MPI_Alltoallv: CONVOY_CHECK: rank 1 gives 8 bytes of MPI_INT, but rank 2 "
            "expects 4"),
           "MPI_Ibcast: CONVOY_CHECK: rank 0 has the root 2, but rank 1 has the root 1"});
}

TEST(Check, FindsNothingInCorrectPrograms) {
  for (const Mpi& mpi : all_mpis()) {
    Job(mpi.name == "mpich" ? 2 : 3, mpi)
        .on_host()
        .set("CONVOY_CHECK=1")
        .passes("Random.*:Requests.*:Learning.Sca*");
  }
}

TEST(Log, HasALineForEachCall) {
  const Finished finished = Job(2).on_host().set_on(1, "CONVOY_LOG=on").run_tests("Plain.*");
  const auto line = [](const char* bytes, const char* route) {
    return testing::MatchesRegex(text("convoy .rank 1.: MPI_Allreduce: ", bytes, " in [0-9.]+ s, ",
                                      route, " .communicator '.*', world ranks 0-1."));
  };
  const auto large = line("1 MiB", "engine [a-z]+ over host");
  EXPECT_THAT(finished.messages(),
              testing::ElementsAre(large, large, large, line("4 B", "pass: small")));
}

TEST(Report, IsWrittenAsJson) {
  const ScratchFolder folder;
  const std::string file = folder / "a report.json";
  // Left to itself, the host engine tries several ways, and each gets a row.
  Job(2)
      .on_host()
      .set("CONVOY_ALGORITHM=bcube")
      .set("CONVOY_REPORT_FILE=" + file)
      .passes("Plain.*");
  const Finished read = run({"python3", "-c", R"(
import json, sys
report = json.load(open(sys.argv[1], encoding="utf-8"))
print(report["format"], report["version"], report["ranks"])
for row in report["rows"]:
    print(ascii(row["communicator"]), row["world_ranks"], row["call"], row["route"], row["reason"], row["calls"], row["bytes"])
)",
                             file});
  EXPECT_EQ(read.output, R"(convoy-report 1 2
'a "plain"\\\n\xe9\ufffd' 0-1 MPI_Allreduce pass small 1 4
'a "plain"\\\n\xe9\ufffd' 0-1 MPI_Allreduce engine None 3 3145728
)");

  const Finished lost = Job(2).on_host().set("CONVOY_REPORT_FILE=/dev/full").run_tests("Plain.*");
  EXPECT_THAT(lost.output, ContainsRegex("cannot write '/dev/full'.*\nallreduce +2 +3 "));
  const Finished refused = Job(2).set("CONVOY_REPORT_FILE=/no/such/file").run_tests("Plain.*");
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.messages(), testing::ElementsAre(HasSubstr("cannot write '/no/such/file'")));
}

TEST(Profilers, GetARangeForEachCall) {
  const std::string profiler = built("tests/lib/.libs/profiler.so");
  std::vector<Job> jobs = {Job(1).preload(profiler).set("ROCP_TOOL_LIBRARIES=x")};
#ifdef HAVE_NVTX3_NVTOOLSEXT_H
  jobs.push_back(Job(1).set("NVTX_INJECTION64_PATH=" + profiler));
#endif
  for (Job& job : jobs) {
    EXPECT_THAT(job.on_host().run_tests("Plain.*").output,
                testing::MatchesRegex("(range [1-4] is MPI_Allreduce\nrange [1-4] ends\n){4}"));
  }
}

TEST(Settings, ThatAreMisspeltGetASuggestion) {
  Job(3)
      .on_host()
      .set("CONVOY_TRESHOLD=1")
      .set("CONVOY_ROOT=/")
      .set("CONVOY_UCX_TLS=tcp")
      .passes_with_notice("Plain.*",
                          "CONVOY_TRESHOLD is not a setting; did you mean CONVOY_THRESHOLD");
}

TEST(Settings, NeedTheSameTuningOnAllRanks) {
  const ScratchFolder folder;
  std::ofstream(folder / "one") << "version 1\nallreduce: ring\n";
  std::ofstream(folder / "same") << "# a copy\r\nVERSION 1\r\n\r\nAllreduce : RING\r\n";
  std::ofstream(folder / "other") << "version 1\nallreduce: onestep\n";
  Job job(2);
  job.on_host().set("CONVOY_TUNING=" + folder / "one").set("TEST_ROUTE=engine ring");
  job.set_on(1, "CONVOY_TUNING=" + folder / "same").passes("Plain.*");
  const Finished finished = job.set_on(1, "CONVOY_TUNING=" + folder / "other").run_tests("Plain.*");
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.messages(), testing::ElementsAre(HasSubstr("different tuning files")));
}

TEST(Faults, PinnedMemoryRunsOutOnOneRank) {
  NEEDS_EMULATOR();
  Job(3)
      .set_on(1, "EMULATOR_PINNABLE=20000")
      .set("TEST_LINK=gpu: host-driven, for lack of memory for flags")
      .passes("Routing.ArmsWhen*:Routing.Follows*:Collectives.GoToMpi*:Messages.*");
}

TEST(Faults, ARankIsKilledInMidCall) {
  NEEDS_EMULATOR();
  if (all_mpis()[0].name != "openmpi") GTEST_SKIP() << "needs Open MPI";
  const std::set<std::string> before = shared_memory_now();
  for (Job job : {Job(3), Job(3).host_driven()}) {
    job.says_after_a_death("KilledRank.*", {"the process of rank 1 of this communicator has ended",
                                            "rank 0 got its error", "rank 2 got its error"});
  }
  EXPECT_THAT(shared_memory_now(), testing::IsSubsetOf(before));
}

TEST(Faults, TheProgramForks) {
  Job job(2);
  if (!has_gpu_tests()) job.on_host();
  job.passes("Fork.*:SharedMemory.*");
}

// Each rank does `preparation` in namespaces of its own.
class Confined : public testing::Test {
 protected:
  void SetUp() override {
    if (run({"unshare", "-r", "--mount", "--ipc", "true"}).status != 0)
      GTEST_SKIP() << "needs namespaces";
    if (all_mpis()[0].name != "openmpi") GTEST_SKIP() << "needs Open MPI";
  }
  static Finished run_after(Job job, const char* kind, const std::string& preparation,
                            const std::string& filter) {
    // The MPI's own shared memory goes elsewhere.
    job.set("OMPI_MCA_btl_vader_backing_directory=/tmp")
        .set("OMPI_MCA_btl_sm_backing_directory=/tmp");
    job.set("OMPI_MCA_btl_vader_single_copy_mechanism=none").set("OMPI_MCA_osc=^ucx").on_host();
    std::vector<std::string> command = {"unshare",
                                        kind,
                                        "sh",
                                        "-c",
                                        preparation + " && exec \"$0\" \"$1\"",
                                        built("tests/bin/ranks-openmpi"),
                                        "--gtest_filter=" + filter};
    if (geteuid() != 0) command.insert(command.begin() + 1, {"--map-current-user", "--keep-caps"});
    return job.run_program(command);
  }
};

TEST_F(Confined, NeedsNoRoomInDevShm) {
  for (const char* filling : {"true", "fallocate -l 64M /dev/shm/full"}) {
    const Finished finished =
        run_after(Job(2), "--mount", text("mount -t tmpfs -o size=64M none /dev/shm && ", filling),
                  "Plain.*:Collectives.RunOnTheEngine");
    EXPECT_EQ(finished.status, 0);
    EXPECT_EQ(finished.output, "");
  }
}

TEST_F(Confined, StepsDownWithoutSharedMemory) {
  const Finished finished =
      run_after(Job(3).set("TEST_ROUTE=pass: no shared memory"), "--ipc", "true", "Plain.*");
  EXPECT_EQ(finished.status, 0) << finished.output;
  EXPECT_THAT(finished.messages(), testing::ElementsAre(HasSubstr("cannot share memory")));
}

}  // namespace
}  // namespace test
