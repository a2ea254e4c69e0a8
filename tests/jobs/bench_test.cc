// convoy-bench, as its users run it.
#include "config.h"
#include "tests/jobs/job.h"

namespace test {
namespace {

TEST(Bench, ChecksEveryCollective) {
  for (const std::string memory : {"host", "device"}) {
    if (memory == "device" && !CONVOY_HAVE_CUDA) continue;
    const Finished finished = Job(3).on_host().run_program(
        {built("bin/convoy-bench"), "--memory", memory, "--sizes", "12,96K", "--rounds", "2"});
    EXPECT_EQ(finished.status, 0) << finished.output;
    EXPECT_THAT(finished.output, ContainsRegex("\nalltoallw +96 KiB .* engine pairwise over "));
  }
}

TEST(Bench, IsServedByLinkingAlone) {
  const Finished finished = Job(2)
                                .on_host()
                                .set(text("LD_PRELOAD=", sanitizer()))
                                .run_program({built("bin/convoy-bench"), "--memory", "host",
                                              "--collectives", "allreduce", "--sizes", "1M"});
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.output, HasSubstr("engine bcube over host"));
}

TEST(Bench, NamesABadArgument) {
  const Finished finished = Job(2).run_program({built("bin/convoy-bench"), "--sizes", "big"});
  EXPECT_EQ(finished.status, 2);
  EXPECT_THAT(finished.messages(), testing::ElementsAre(HasSubstr("--sizes: 'big' is not a size")));
}

}  // namespace
}  // namespace test
