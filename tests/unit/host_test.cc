#include <dlfcn.h>
#include <gtest/gtest.h>

#include <random>

#include "base/library.h"
#include "base/library_watch.h"
#include "gpu/host/host_queue.h"

namespace convoy::gpu {
namespace {

// The jobs check the fastest loops against plain C++; this holds the others to the same bits.
TEST(HostLoops, AgreeOnEveryInstructionSet) {
  std::mt19937 random(1);
  for (int k = 0; k < kKernels; ++k) {
    constexpr size_t kBytes = 128 * 3 + 48;
    // At odd addresses, and with the top exponent bit clear so that no float is a NaN.
    std::vector<char> start(1 + 5 * kBytes);
    for (char& byte : start)
      byte = static_cast<char>(random() & 0xbfU & (random() % 4 == 0 ? 0 : ~0U));
    std::vector<char> first_result;
    for (const HostLoop* loops : usable_host_loops()) {
      std::vector<char> memory = start;
      Work work{static_cast<Kernel>(k), {{kBytes, 0, 3, 2}}, {}};
      for (size_t i = 0; i < 5; ++i) work.operands.push_back({&memory[1 + i * kBytes]});
      HostQueue(loops).run(work);
      ASSERT_NE(memory, start);
      if (first_result.empty()) first_result = memory;
      ASSERT_EQ(memory, first_result) << traits(work.kernel).name;
    }
  }
}

TEST(HostLoops, GiveTheSameResultPastTheCaches) {
  constexpr size_t kBytes = 8 * kKiB + 48;
  std::vector<char> start(5 * kBytes + 8);
  for (size_t i = 0; i < start.size(); ++i) start[i] = static_cast<char>(i % 61);
  for (int k = 0; k < kKernels; ++k) {
    for (const HostLoop* loops : usable_host_loops()) {
      for (const size_t offset : {0, 8}) {
        HostQueue queue(loops);
        const auto result_with = [&](Reuse reuse) {
          std::vector<char> memory = start;
          Work work{static_cast<Kernel>(k), {{kBytes, 0, 3, 2}}, {}};
          for (size_t i = 0; i < 5; ++i) work.operands.push_back({&memory[offset + i * kBytes]});
          work.operands[3].reuse = work.operands[4].reuse = reuse;
          queue.run(work);
          return memory;
        };
        const std::vector<char> expected = result_with(Reuse::soon);
        ASSERT_NE(expected, start);
        ASSERT_EQ(result_with(Reuse::late), expected) << k;
      }
    }
  }
}

TEST(LibraryWatch, ChangesWithEveryLoadEvenAfterAnUnload) {
  const LibraryWatch proven;
  const LibraryWatch unproven("a library that does not exist");
  EXPECT_TRUE(proven.reads_the_loader());
  EXPECT_FALSE(unproven.reads_the_loader());
  for (const LibraryWatch* watch : {&proven, &unproven}) {
    uint64_t stamp = watch->stamp();
    EXPECT_EQ(watch->stamp(), stamp);
    for (int i = 0; i < 3; ++i) {
      void* library = dlopen("libBrokenLocale.so.1", RTLD_LAZY);
      ASSERT_NE(library, nullptr);
      EXPECT_NE(watch->stamp(), stamp);
      stamp = watch->stamp();
      dlclose(library);
    }
  }
}

TEST(Environment, GainsAnEntryButKeepsTheUsersAndTheOldList) {
  char** before = environ;
  const char* first = before[0];
  add_to_environment("TEST_ADDED=first");
  add_to_environment("TEST_ADDED=second");
  EXPECT_STREQ(std::getenv("TEST_ADDED"), "first");
  EXPECT_NE(environ, before);
  EXPECT_EQ(before[0], first);
}

}  // namespace
}  // namespace convoy::gpu
