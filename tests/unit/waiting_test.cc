#include <gtest/gtest.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "gpu/ccl/communicator.h"

namespace {
thread_local int yields = 0;
}

extern "C" int sched_yield() noexcept {
  ++yields;
  return static_cast<int>(syscall(SYS_sched_yield));
}

namespace convoy::gpu::ccl {
namespace {

// As if its thread shared the caller's core.
TEST(Waiting, ForALibrarysThreadYieldsAtOnce) {
  static int polls = 0;
  polls = yields = 0;
  Library library;
  library.CommInitRankConfig = [](Handle*, int, NcclId, int, NcclConfig*) { return kInProgress; };
  library.CommGetAsyncError = [](Handle, int* state) {
    ++polls;
    *state = yields > 0 ? 0 : kInProgress;
    return 0;
  };
  Waiter waiter;
  Communicator(library, nullptr, {}, 0, 1).settle(waiter);
  EXPECT_EQ(polls, 2);
}

}  // namespace
}  // namespace convoy::gpu::ccl
