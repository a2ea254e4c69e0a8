// What users keep from a release. Each file of tests/samples was written by the one that began its
// version of the format. scripts/check-bundle holds the bundle to its sample.
#include "tests/jobs/job.h"

namespace test {
namespace {

std::string sample(const char* name) { return source(text("tests/samples/", name)); }

// A program that reads the sample must find the same members, of the same types, and version.
void expect_shape_of(const char* name, const std::string& file) {
  const Finished compared = run({"python3", "-c", R"(
import json, sys
def shape(value, path=""):
    if isinstance(value, dict):
        return {part for key, member in value.items() for part in shape(member, f"{path}/{key}")}
    if isinstance(value, list):
        return {part for member in value for part in shape(member, path)}
    if path in ("/format", "/version"):
        return {(path, value)}
    return {(path, "number" if type(value) in (int, float) else type(value).__name__)}
old, new = (shape(json.load(open(file))) for file in sys.argv[1:])
print("lost:", old - new)
)",
                                 sample(name), file});
  EXPECT_EQ(compared.output, "lost: set()\n") << name;
}

TEST(Formats, OfReportsAndBenchmarksKeepTheirMembers) {
  const ScratchFolder folder;
  const Finished finished =
      Job(2)
          .on_host()
          .set("CONVOY_REPORT_FILE=" + folder / "report")
          .run_program({built("bin/convoy-bench"), "--memory=host", "--collectives=allreduce",
                        "--sizes=8,64K", "--rounds=1", "--json=" + folder / "benchmark"});
  EXPECT_EQ(finished.status, 0) << finished.output;
  expect_shape_of("report-1.json", folder / "report");
  expect_shape_of("benchmark-1.json", folder / "benchmark");
}

TEST(Formats, OfTuningFilesStillLoad) {
  const Finished finished =
      Job(2)
          .on_host()
          .set("CONVOY_TUNING=" + sample("tuning-1.txt"))
          .run_program({built("bin/convoy-bench"), "--memory=host", "--collectives=allreduce",
                        "--sizes=64K", "--rounds=1"});
  EXPECT_EQ(finished.status, 0) << finished.output;
  EXPECT_THAT(finished.output, HasSubstr("engine ring"));
}

}  // namespace
}  // namespace test
