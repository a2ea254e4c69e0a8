// What a new user meets: other MPIs, programs with only nonblocking calls, rules, and the report.
#include <fstream>

#include "config.h"
#include "tests/jobs/job.h"

namespace test {
namespace {

TEST(NonblockingOnly, ReachesTheEngineWithoutASetting) {
  NEEDS_GPU();
  for (const char* name : {"Serves*", "GivesWay*", "IsForFew*", "Follows*", "LeavesAHost*"})
    Job(3).passes(text("EarlyArming.", name));
  Job(2, all_mpis().back()).passes("EarlyArming.GivesWay*");
  if (run({source("scripts/on-nodes"), "2", "true"}).status == 0 && CONVOY_HAVE_UCX) {
    Job(3).on_nodes("001").set("TEST_STARTS_DRIVER=1").passes("EarlyArming.Serves*");
    // MPICH loads UCX for itself.
    if (all_mpis()[0].name == "openmpi") Job(2).on_nodes("01").passes("EarlyArming.CostsNo*");
  }
}

TEST(NonblockingOnly, GetsOneLineWhereItCannot) {
  NEEDS_GPU();
  Job(3).passes_with_notice("TooLateToArm.*",
                            "are being staged. Set CONVOY_ARM=1, or call MPI_Barrier");
}

TEST(Report, OpensWithWhatStayedOnTheGpusAndThreeRemedies) {
  NEEDS_GPU();
  const ScratchFolder folder;
  const Finished finished = Job(2)
                                .set("CONVOY_REPORT=1")
                                .set("CONVOY_REPORT_FILE=" + folder / "report")
                                .run_tests("FourCausesOfStaging.*");
  EXPECT_THAT(finished.output,
              ContainsRegex("Convoy report for 2 ranks.\nStayed on the GPUs: 50% of 8.0 MiB in "
                            "device buffers, and [^\n]*\n(Waited for [^\n]*\n[^\n]*\n)?"
                            "(Staged, [^\n]*% of the bytes [^\n]*\n  [A-Z][^\n]*\n){3}Below"));
  EXPECT_THAT(finished.output, ContainsRegex("25% of the bytes [^\n]*: mixed memory.\n  Keep all"));
  const char* check = R"(
import json, sys
summary = json.load(open(sys.argv[1]))["summary"]
assert (summary["device"]["calls"], summary["device"]["bytes"]) == (10, 2**23 + 16), summary
assert summary["on_gpus"]["bytes"] == 2**22, summary
times = [cause["seconds"] for cause in summary["causes"] if cause["remedy"]]
assert len(times) == 3 and times == sorted(times, reverse=True), summary
)";
  const Finished checked = run({"python3", "-c", check, folder / "report"});
  EXPECT_EQ(checked.status, 0) << checked.output;
}

// Runs Python on the `report` of those tests, with its `rows` by call and reason.
void expect_of_report(Job job, const std::string& tests, const std::string& checks) {
  const ScratchFolder folder;
  job.set("CONVOY_REPORT_FILE=" + folder / "report").passes(tests);
  const Finished checked = run({"python3", "-c", R"(
import json, sys
report = json.load(open(sys.argv[1]))
print(report)
summary = report["summary"]
rows = {(row["call"], row["reason"]): row for row in report["rows"]}
)" + checks,
                                folder / "report"});
  EXPECT_EQ(checked.status, 0) << checked.output;
}

TEST(Report, CountsTheTimeOfWaitsAndTheBytesThatWereSent) {
  NEEDS_GPU();
  expect_of_report(Job(2), "Reported.Messages", R"(
assert (summary["on_gpus"]["bytes"], summary["device"]["bytes"]) == (2**22, 2**22 + 16)
assert [rows[call, None]["bytes"] for call in ("MPI_Irecv", "MPI_Isend", "MPI_Sendrecv")] == [2**20] * 3
assert rows["MPI_Irecv", "small"]["bytes"] == 8
assert rows["MPI_Irecv", "small"]["seconds"] < 0.5
)");
  expect_of_report(Job(2), "Reported.FromTheHost", R"(
assert (summary["on_gpus"]["bytes"], summary["device"]["bytes"]) == (0, 2**20)
)");
}

TEST(Report, ShowsTheWaitForTheProgramsOwnWork) {
  NEEDS_EMULATOR();
  const auto report_with = [](const char* stream) {
    return Job(2).set("CONVOY_REPORT=1").set(stream).run_tests("Reported.Behind*").output;
  };
  EXPECT_THAT(report_with("CONVOY_STREAM=default"),
              ContainsRegex("own work on its GPUs: 0.[1-9][^\n]*\n[^\n]*--stream none"));
  EXPECT_THAT(report_with("CONVOY_STREAM=none"),
              AllOf(HasSubstr("Stayed on the GPUs: 100%"), Not(HasSubstr("own work"))));
}

TEST(Report, HasRowsForMessagesThatAGpuAwareMpiMoves) {
  NEEDS_EMULATED_CUDA();
  expect_of_report(Job(2).set("CONVOY_MPI_AWARE=yes"), "Reported.ByAnAwareMpi", R"(
assert rows["MPI_Isend", "the MPI is GPU-aware"]["bytes"] == 2**20
assert rows["MPI_Irecv", "the MPI is GPU-aware"]["route"] == "pass"
)");
}

TEST(Report, SaysSoIfNoDataWasOnAGpu) {
  EXPECT_THAT(Job(2).on_host().set("CONVOY_REPORT=1").run_tests("Learning.ReducesHalves*").output,
              HasSubstr("Convoy moved no data that was on a GPU."));
}

TEST(Rules, ThatCannotRunAreNamedWithTheirLine) {
  const ScratchFolder folder;
  std::ofstream(folder / "rules") << "version 1\nranks==9: bcube(3x3)\n\nallreduce: bcube(3x3)\n";
  Job(2)
      .on_host()
      .set("CONVOY_TUNING=" + folder / "rules")
      .passes_with_notice(
          "Collectives.RunOnTheEngine",
          "the rule 'allreduce: bcube.3x3.' .'.*rules', line 4. is skipped, since .* on 2 ranks");
}

// The program's own call of MPI_Barrier, which the strange MPI answers with its handle's upper
// bits.
Finished call_a_strange_mpi(const char* abi, const char* rank, const char* order = "shim first") {
  const std::string mpi = built("tests/lib/.libs/strange_mpi.so");
  const std::string shim = built("lib/.libs/libconvoy.so");
  return run({"env", text("TEST_ABI=", abi), text("PMI_RANK=", rank), "LD_DEBUG=files",
              text("LD_PRELOAD=", sanitizer(), " ",
                   order == std::string("shim first") ? shim + " " + mpi : mpi + " " + shim),
              "/usr/bin/python3", "-c",
              "import ctypes as c; print('it gave', c.CDLL(None).MPI_Barrier(c.c_long(7 << 40)))"});
}

TEST(Shim, LeavesAnMpiThatNoCoreServesUntouched) {
  const Finished first = call_a_strange_mpi("2", "0");
  EXPECT_THAT(first.output, HasSubstr("it gave 7"));
  EXPECT_THAT(first.messages(),
              testing::ElementsAre(HasSubstr("passing every call to MPI unchanged")));
  EXPECT_THAT(call_a_strange_mpi("2", "1").messages(), testing::IsEmpty());
}

TEST(Shim, PrefersTheStandardAbiToALibrarysOwnSymbols) {
  const std::string output = call_a_strange_mpi("1", "0").output;
  EXPECT_THAT(output, HasSubstr("libconvoy-abi.so"));
  EXPECT_THAT(output, testing::Not(HasSubstr("libconvoy-openmpi.so")));
}

TEST(Shim, SaysSoIfTheMpiComesFirst) {
  EXPECT_THAT(call_a_strange_mpi("1", "0", "MPI first").messages(),
              testing::ElementsAre(HasSubstr("Link Convoy first")));
}

TEST(SelfTest, TestsTheMpiThatLaunchedIt) {
  for (const Mpi& mpi : all_mpis()) {
    const Finished finished =
        Job(2, mpi)
            .set("LD_PRELOAD=" + sanitizer())
            .run_program({built("bin/convoy-bench"), "--self-test", "--sizes=64K"});
    EXPECT_EQ(finished.status, 0) << finished.output;
    EXPECT_THAT(finished.output,
                HasSubstr(mpi.name == "mpich" ? "2 ranks on 1 node, over MPICH"
                                              : "2 ranks on 1 node, over Open MPI"));
  }
}

TEST(SelfTest, FailsIfItsMpiDoesNotUnderstandTheLauncher) {
  const Finished finished = run({source("scripts/local-mpirun"), "env", "PMI_SIZE=2",
                                 built("bin/convoy-bench"), "--self-test"});
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.output, HasSubstr("2 processes were launched, but its MPI sees only one"));
}

TEST(Tools, GiveTheirVersion) {
  for (const char* tool : {"convoy-info", "convoy-run", "convoy-bench"}) {
    EXPECT_THAT(
        run({source("scripts/local-mpirun"), built(text("bin/", tool)), "--version"}).output,
        testing::EndsWith(" " PACKAGE_VERSION "\n"));
  }
}

}  // namespace
}  // namespace test
