#include <gmock/gmock.h>

#include <cstdlib>

// Ends with the totals on one plain line, for scripts.
int main(int argc, char** argv) {
  setenv("EMULATOR_EXPORT_UNIT", "2097152", 0);
  testing::InitGoogleMock(&argc, argv);
  const int result = RUN_ALL_TESTS();
  const testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  std::printf("%d passed, %d failed, %d skipped\n", tests.successful_test_count(),
              tests.failed_test_count(), tests.skipped_test_count());
  return result;
}
