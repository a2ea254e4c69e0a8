// convoy-bench, as its users run it.
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "config.h"
#include "tests/jobs/job.h"

namespace test {
namespace {

using testing::Not;

// A PMPI tool that spoils a result, or holds up every route that lacks a word.
constexpr const char* kMeddler = R"(
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
const char* convoy_last_route(void);
int MPI_Allreduce(const void* in, void* out, int n, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
  static int calls;
  const int result = PMPI_Allreduce(in, out, n, type, op, comm);
  if (getenv("SPOIL") && ++calls == atoi(getenv("SPOIL"))) ((float*)out)[n - 1] += 1;
  if (getenv("FAVOUR") && !strstr(convoy_last_route(), getenv("FAVOUR"))) usleep(20000);
  return result;
}
)";

class Bench : public testing::Test {
 protected:
  using Row = std::map<std::string, std::string>;

  std::string path(const std::string& name) const { return folder_ / name; }

  std::string contents(const std::string& name) const {
    return text(std::ifstream(path(name)).rdbuf());
  }

  // In the arguments, @name is a file in the test's folder.
  Finished bench(Job job, const std::string& arguments) const {
    std::vector<std::string> command = {built("bin/convoy-bench")};
    std::istringstream words(arguments);
    for (std::string word; words >> word;) {
      const size_t at = word.find('@');
      command.push_back(at == std::string::npos ? word : word.replace(at, 1, path("")));
    }
    // Open MPI would wait for two seconds after any status but 0.
    if (all_mpis().front().name == "openmpi") {
      job.launch_with({"--mca", "odls_base_sigkill_timeout", "0"});
    }
    return job.run_program(command);
  }

  std::string library_from(const std::string& code) const {
    std::ofstream(path("tool.c")) << code;
    std::string compiler = all_mpis().front().launcher;
    compiler.replace(compiler.rfind("mpirun"), 6, "mpicc");
    const Finished made =
        run({compiler, "-shared", "-fPIC", path("tool.c"), "-o", path("tool.so")});
    EXPECT_EQ(made.status, 0) << made.output;
    return path("tool.so");
  }

  // Of a file whose cells have no commas.
  std::vector<Row> csv_rows(const std::string& name) const {
    std::ifstream file(path(name));
    std::string head;
    std::getline(file, head);
    std::vector<Row> rows;
    for (std::string line; std::getline(file, line);) {
      std::istringstream names(head);
      std::istringstream cells(line);
      Row& row = rows.emplace_back();
      for (std::string field; std::getline(names, field, ',');) {
        std::getline(cells, row[field], ',');
      }
    }
    return rows;
  }

 private:
  ScratchFolder folder_;
};

TEST_F(Bench, ChecksEveryCollectiveAndDerivesItsBandwidths) {
  const Finished finished =
      bench(Job(3).on_host(), "--memory host --sizes 12,96K --rounds 2 --csv @r.csv");
  EXPECT_EQ(finished.status, 0) << finished.output;
  EXPECT_THAT(finished.output, ContainsRegex("\nalltoallw +96 KiB +convoy [^\n]* engine "));
  EXPECT_THAT(finished.output, Not(HasSubstr("[1/")));

  const std::map<std::string, double> factors = {
      {"allreduce", 4.0 / 3}, {"bcast", 1}, {"reduce", 1}, {"scan", 1}, {"exscan", 1}};
  const std::vector<Row> rows = csv_rows("r.csv");
  EXPECT_EQ(rows.size(), 16 * 2 * 2);
  for (const Row& row : rows) {
    const std::string& collective = row.at("collective");
    const auto number = [&](const char* field) { return std::stod(row.at(field)); };
    EXPECT_THAT(row.at("bytes"), testing::AnyOf("12", "98304")) << collective;
    EXPECT_NEAR(number("algbw_gb_s") * number("time_us") * 1e3 / number("bytes"), 1, 1e-4);
    EXPECT_NEAR(number("busbw_gb_s") / number("algbw_gb_s"),
                factors.count(collective) != 0 ? factors.at(collective) : 2.0 / 3, 1e-4)
        << collective;
    EXPECT_LE(number("time_q1_us"), number("time_us"));
    EXPECT_LE(number("time_us"), number("time_q3_us"));
    EXPECT_EQ(row.at("right"), "true");
  }
}

TEST_F(Bench, TakesEveryFormTypeAndMemory) {
  NEEDS_EMULATOR();
  const Finished finished =
      bench(Job(2),
            "--memory all --types all --forms blocking,nonblocking,persistent --sizes 16K "
            "--collectives allreduce,alltoall --rounds 1 --progress --csv @r.csv");
  EXPECT_EQ(finished.status, 0) << finished.output;
  EXPECT_THAT(finished.output, HasSubstr("[192/192] alltoall, 16 KiB, persistent, int64, managed"));
  EXPECT_THAT(finished.output, HasSubstr("with mpi: the MPI underneath is not GPU-aware"));

  std::map<std::string, int> cases;
  for (const Row& row : csv_rows("r.csv")) {
    const bool on_gpu = row.at("memory") == "device" || row.at("memory") == "managed";
    ++cases[text(row.at("contender"), on_gpu ? " on a GPU" : "")];
    EXPECT_EQ(row.at("overlap").empty(), row.at("form") == "blocking");
    if (on_gpu && row.at("contender") == "convoy") {
      EXPECT_THAT(row.at("route"), ContainsRegex("^engine .* over gpu$"));
    }
  }
  // The peers do not add the two half types.
  const std::map<std::string, int> expected = {{"convoy", 96},
                                               {"mpi", 84},
                                               {"convoy on a GPU", 96},
                                               {"copy on a GPU", 84},
                                               {"nccl on a GPU", 84}};
  EXPECT_EQ(cases, expected);
}

TEST_F(Bench, TimesCallsInStreamsAndGraphs) {
  NEEDS_EMULATOR();
  const auto routes_of = [&](const Job& job) {
    const Finished finished = bench(
        job, "--memory host,device --forms all --collectives bcast --sizes 1K --rounds 1 --csv @r");
    EXPECT_EQ(finished.status, 0) << finished.output;
    EXPECT_THAT(finished.output, HasSubstr("queued and graph need memory on a GPU"));
    std::vector<std::string> routes;
    for (const Row& row : csv_rows("r")) {
      if (row.at("form") == "queued" || row.at("form") == "graph")
        routes.push_back(text(row.at("form"), " ", row.at("contender"), " ", row.at("route")));
    }
    return routes;
  };
  EXPECT_THAT(routes_of(Job(2)),
              testing::ElementsAre("queued convoy engine push over gpu: queued", "queued nccl ",
                                   "graph convoy engine push over gpu: queued", "graph nccl "));
  EXPECT_THAT(routes_of(Job(2).set("CUDA_VISIBLE_DEVICES=0")),
              testing::ElementsAre(testing::EndsWith("not queued: ranks share a GPU")));
}

TEST_F(Bench, KeepsTextAsTextInEveryFormat) {
  if (run({"python3", "--version"}).status != 0) GTEST_SKIP() << "needs python3";
  const std::string odd_mpi = library_from(R"(
#include <stdio.h>
int MPI_Get_library_version(char* name, int* length) {
  *length = sprintf(name, "=<b>&\"\\\1");
  return 0;
})");
  const Finished finished = bench(Job(2).on_host().preload(odd_mpi),
                                  "--memory host --collectives bcast --sizes 1K..4K --rounds 1 "
                                  "--csv @r.csv --json @r.json --plot @r.svg");
  EXPECT_EQ(finished.status, 0) << finished.output;
  const Finished read = run({"python3", "-c", R"(
import csv, json, sys, xml.etree.ElementTree as xml
run = json.load(open(sys.argv[1] + ".json"))
print(run["format"], repr(run["mpi"]), [r["bytes"] for r in run["results"]])
print(repr(next(csv.DictReader(open(sys.argv[1] + ".csv")))["mpi"]))
svg = xml.parse(sys.argv[1] + ".svg")
print(svg.find("{*}text").text, len(svg.findall(".//{*}circle")))
)",
                             path("r")});
  EXPECT_EQ(read.output, R"(1 '=<b>&"\\\x01' [1024, 1024, 2048, 2048, 4096, 4096]
'\'=<b>&"\\\x01'
2 ranks on 1 node, over =<b>&"\? 12
)");
}

TEST_F(Bench, FindsOneWrongElementOnOneRank) {
  Job job(2);
  job.on_host().preload(library_from(kMeddler)).set_on(1, "SPOIL=2");
  std::ofstream(path("rules")) << "kept";
  for (const char* mode : {"--rounds 1", "--self-test", "--rounds 5 --tune=@rules"}) {
    const Finished finished =
        bench(job, text("--memory host --collectives allreduce --sizes 64K ", mode));
    EXPECT_EQ(finished.status, 1) << mode;
    EXPECT_THAT(finished.output, HasSubstr("WRONG RESULT"));
    EXPECT_THAT(finished.messages(),
                testing::ElementsAre(HasSubstr(" gave a wrong result for allreduce of 64 KiB")));
  }
  EXPECT_EQ(contents("rules"), "kept");
}

TEST_F(Bench, TunesRulesThatChangeTheRoute) {
  const std::string meddler = library_from(kMeddler);
  for (const auto& [route, winner] : {std::pair{"engine ring", "ring"}, {"pass", "mpi"}}) {
    const Finished tuned =
        // On a busy machine, an MPI that spins would lose more than the meddler takes.
        bench(Job(2)
                  .on_host()
                  .preload(meddler)
                  .set(text("FAVOUR=", route))
                  .set("OMPI_MCA_mpi_yield_when_idle=1"),
              "--memory host --collectives allreduce --sizes 64K,256K --rounds 5 --tune=@rules");
    EXPECT_EQ(tuned.status, 0) << tuned.output;
    EXPECT_THAT(contents("rules"),
                ContainsRegex(text("^(#[^\n]*\n)+version 1\nallreduce, link=host, ranks=2, "
                                   "bytes>=32K, bytes<512K: ",
                                   winner, "  #[^\n]*\n$")));

    const Finished used =
        bench(Job(2).on_host().set("CONVOY_TUNING=" + path("rules")),
              "--memory host --collectives allreduce --sizes 128K,512K --rounds 1");
    EXPECT_THAT(used.output, ContainsRegex(text("128 KiB +convoy [^\n]* ", route)));
    EXPECT_THAT(used.output, Not(ContainsRegex(text("512 KiB +convoy [^\n]* ", route))));
    EXPECT_EQ(used.status, 0);
  }
}

TEST_F(Bench, TunesRulesThatNameALibrary) {
  NEEDS_EMULATED_CUDA();
  const Finished tuned =
      bench(Job(2).preload(library_from(kMeddler)).set("FAVOUR=engine nccl"),
            "--memory device --collectives allreduce --sizes 64K --rounds 5 --tune=@rules");
  EXPECT_EQ(tuned.status, 0) << tuned.output;
  EXPECT_THAT(tuned.messages(), testing::IsEmpty());
  EXPECT_THAT(contents("rules"),
              HasSubstr("\nallreduce, link=gpu, ranks=2, bytes>=32K, bytes<128K: nccl  #"));
  EXPECT_THAT(bench(Job(2).set("CONVOY_TUNING=" + path("rules")),
                    "--memory device --collectives allreduce --sizes 64K --rounds 1")
                  .output,
              ContainsRegex("64 KiB +convoy [^\n]* engine nccl"));
}

TEST_F(Bench, TimesMessages) {
  EXPECT_THAT(bench(Job(2), "--messages --memory host --sizes 8 --rounds 1").output,
              ContainsRegex("\nhalo +8 B +mpi "));
  NEEDS_GPU();
  const Finished finished = bench(Job(3), "--messages --sizes 1K,128K --rounds 1");
  EXPECT_EQ(finished.status, 0) << finished.output;
  for (const char* name : {"ping-pong", "halo", "neighbor_alltoall"}) {
    EXPECT_THAT(finished.output,
                ContainsRegex(text(name, " +128 KiB +convoy [^\n]* engine pull over gpu\n", name,
                                   " +128 KiB +copy ")));
  }
}

TEST_F(Bench, WritesMessagesAsJson) {
  const Finished finished =
      bench(Job(2), "--messages --memory host --sizes 8 --rounds 1 --json @out");
  EXPECT_EQ(finished.status, 0) << finished.output;
  EXPECT_EQ(run({"python3", "-m", "json.tool", path("out")}).status, 0);
  EXPECT_THAT(contents("out"),
              ContainsRegex("\"ping-pong\"[^\n]*\"bytes\": 8, \"contender\": \"mpi\""));
}

TEST_F(Bench, TimesHalos) {
  NEEDS_GPU();
  for (const Mpi& mpi : all_mpis()) {
    Job job(mpi.name == "mpich" ? 2 : 3, mpi);
    const Finished finished =
        job.run_program({built("bin/convoy-bench"), "--halo", "--memory=host,device", "--boxes=1,5",
                         "--rounds=1", "--csv=" + path("out"), "--json=" + path("json")});
    EXPECT_EQ(finished.status, 0) << finished.output;
    EXPECT_THAT(
        finished.output,
        ContainsRegex("device memory, with an interior kernel\n[^\n]*\nhalo_isend +1.3 +convoy "));
    EXPECT_EQ(run({"python3", "-m", "json.tool", path("json")}).status, 0);
    const std::vector<Row> rows = csv_rows("out");
    // Memories, ways, boxes, with the interior or not, and contenders. Then the two in a stream.
    EXPECT_EQ(rows.size(), 2 * 3 * 2 * 2 * 2 + 2 * 2);
    for (const Row& row : rows) {
      EXPECT_EQ(row.at("bytes"), row.at("box") == "1" ? "208" : "1744");
      EXPECT_EQ(row.at("overlap").empty(), row.at("interior") == "false");
      EXPECT_EQ(row.at("right"), "true");
      if (row.at("form") == "queued" || row.at("form") == "graph") {
        EXPECT_EQ(row.at("route"), "engine: queued");
        EXPECT_EQ(row.at("launches"), row.at("form") == "queued" ? "1" : "");
      } else if (row.at("contender") == "convoy" && row.at("memory") == "device") {
        EXPECT_THAT(std::stod(row.at("launches")), testing::AllOf(testing::Ge(2), testing::Lt(26)));
      } else {
        EXPECT_EQ(row.at("launches"), "");
      }
    }
  }
}

TEST_F(Bench, NoticesAHaloFromTheWrongSide) {
  const std::string swapper = library_from(R"(
#include <mpi.h>
int MPI_Isend(const void* data, int n, MPI_Datatype type, int to, int tag, MPI_Comm comm, MPI_Request* request) {
  return PMPI_Isend(data, n, type, to, 25 - tag, comm, request);
})");
  const Finished finished =
      bench(Job(1).preload(swapper), "--halo --memory host --boxes 2 --rounds 1");
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.output, HasSubstr("convoy gave a wrong result for halo_isend of 2^3"));
}

TEST_F(Bench, SelfTestPassesOnEveryFastPath) {
  NEEDS_EMULATOR();
  const Finished finished = bench(Job(3), "--self-test --sizes 1K,96K");
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.output,
              ContainsRegex("\nallreduce +stage: small +engine [a-z]+ over gpu\n"));
  EXPECT_THAT(finished.output,
              HasSubstr("No fast path is missing.\nAll 96 cases gave the right result."));
}

TEST_F(Bench, SelfTestSaysWhatToChange) {
  NEEDS_EMULATOR();
  for (const auto& [setting, advice] :
       {std::pair{"EMULATOR_REFUSE=ipc", "\n- IPC refused [^\n]*CUDA_VISIBLE_DEVICES"},
        {"CUDA_VISIBLE_DEVICES=", "\n- No GPU was found "},
        {"CONVOY_DISABLE=1", "\n- CONVOY_DISABLE is set"}}) {
    const Finished finished =
        bench(Job(2).set(setting), "--self-test --collectives allreduce --sizes 96K");
    EXPECT_EQ(finished.status, 0) << setting;
    EXPECT_THAT(finished.output, ContainsRegex(advice));
  }
}

TEST_F(Bench, IsServedByLinkingAlone) {
  const Finished finished = bench(Job(2).on_host().set(text("LD_PRELOAD=", sanitizer())),
                                  "--memory host --collectives allreduce --sizes 1M --rounds 1");
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.output, ContainsRegex("engine [a-z]+ over host"));
}

TEST_F(Bench, NamesABadArgumentBeforeItMeasures) {
  for (const auto& [arguments, message] :
       {std::pair{"--sizes big", "--sizes: 'big' is not a size"},
        {"--types float128", "--types: 'float128' is not one of float32, "},
        {"--json @none/r.json", "none/r.json': No such file or directory"},
        {"--csv @r --plot @./r", "two outputs would go to "},
        {"--halo --boxes 32,513", "'513' is not from 1 to 512"},
        {"--halo --sizes 1M", "--halo takes --boxes"},
        {"--boxes 8", "--boxes goes only with --halo"},
        {"--memory host --tune=@rules", "only with CONVOY_HOST=1"}}) {
    const Finished finished = bench(Job(2), arguments);
    EXPECT_EQ(finished.status, 2) << arguments;
    EXPECT_THAT(finished.messages(), testing::ElementsAre(HasSubstr(message)));
    EXPECT_THAT(finished.output, Not(HasSubstr("Medians")));
  }
  EXPECT_TRUE(std::filesystem::is_empty(path("")));
}

}  // namespace
}  // namespace test
