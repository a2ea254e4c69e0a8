// Calls that the launcher makes under various settings, to look at what Convoy prints.
#include "tests/mpi/harness.h"

namespace test {
namespace {

using Plain = MpiTest;

TEST_F(Plain, MakesThreeLargeSumsAndASmallOne) {
  // With everything that a report must escape.
  MPI_Comm_set_name(comm, "a \"plain\"\\\n\xc3\xa9\xff");
  for (int call = 0; call < 3; ++call) expect_sum(comm, usual_memory(), 1 << 18);
  const char* route = std::getenv("TEST_ROUTE");
  EXPECT_THAT(last_route(), StartsWith(route == nullptr ? "engine" : route));
  expect_sum(comm, usual_memory(), 1);
}

}  // namespace
}  // namespace test
