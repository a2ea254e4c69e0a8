// The tests in this folder run on every rank of a job, under the preload. tests/jobs starts them.
#pragma once

#include <gmock/gmock.h>
#include <mpi.h>

#include <string>
#include <vector>

#include "base/error.h"
#include "base/numbers.h"
#include "tests/mpi/buffer.h"
#include "tests/mpi/gpu.h"

namespace test {

using convoy::kKiB;
using convoy::kMiB;
using convoy::text;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

// Enough ints or floats for the engine.
constexpr int kLarge = 20000;

void start_mpi();
int rank_in(MPI_Comm comm = MPI_COMM_WORLD);
int size_of(MPI_Comm comm = MPI_COMM_WORLD);
std::string last_route();
// Whether the MPI library itself has a function, whatever the shim exports.
bool mpi_has(const char* function);
bool mpi_is_open_mpi();
bool mpi_is_mpich_4_0();

// What the tests that take any memory use: TEST_MEMORY, or else device memory.
Memory usual_memory();
// What the end of the engine's route must match for that memory: TEST_LINK, or else no detour.
// Between the GPUs of one node, that means that the device executor ran.
std::string usual_link();

// What the whole route must match. If CONVOY_BACKEND names a library, it may have had the call.
// The `excuse` is what the hosts may have driven it for.
std::string usual_route(const std::string& excuse = "");
#define EXPECT_ENGINE(...) \
  EXPECT_THAT(::test::last_route(), testing::MatchesRegex(::test::usual_route(__VA_ARGS__)))
constexpr const char* kTooManyAtOnce = "lack of memory for flags";

// Whether a real machine lacks the GPUs, or the MPS, for all ranks' kernels to run at once. Comes
// after a call on the engine.
bool kernels_take_turns();
#define NEEDS_KERNELS_AT_ONCE() \
  if (::test::kernels_take_turns()) GTEST_SKIP() << "needs a GPU for each rank, or MPS"

int error_class(int error);
// Returns the class of the error.
int set_hint(MPI_Comm comm, const char* key, const char* value);

// Adds rank + 1 over the ranks, and checks the sum.
void expect_sum(MPI_Comm comm, Memory input, Memory output, int count = kLarge);
inline void expect_sum(MPI_Comm comm, Memory memory, int count = kLarge) {
  expect_sum(comm, memory, memory, count);
}

// Names the first difference, where EXPECT_EQ would print the start of both.
template <class T>
testing::AssertionResult same(const std::vector<T>& actual, const std::vector<T>& expected) {
  const auto [got, wanted] =
      std::mismatch(actual.begin(), actual.end(), expected.begin(), expected.end());
  if (got == actual.end() && wanted == expected.end()) return testing::AssertionSuccess();
  if (actual.size() != expected.size()) return testing::AssertionFailure() << "the sizes differ";
  return testing::AssertionFailure()
         << "element " << got - actual.begin() << " of " << actual.size() << " is "
         << testing::PrintToString(*got) << ", not " << testing::PrintToString(*wanted);
}

// Gives each test a communicator that Convoy has not seen.
class MpiTest : public testing::Test {
 protected:
  MpiTest();
  ~MpiTest() override;

  void arm() const;

  MPI_Comm comm = MPI_COMM_NULL;
  int rank = 0;
  int size = 0;
};

}  // namespace test
