#include <gmock/gmock.h>

#include <random>

#include "mpi/comm/arming_schedule.h"

namespace convoy::mpi {
namespace {

TEST(ArmingSchedule, AsksAtEverRarerCalls) {
  ArmingSchedule schedule(false);
  std::vector<int> questions;
  for (int call = 1; call <= 4096; ++call) {
    EXPECT_FALSE(schedule.take_turn(Form::blocking, false));
    if (!schedule.take_turn(Form::blocking, true)) continue;
    questions.push_back(call);
    schedule.note_question();
  }
  EXPECT_THAT(questions,
              testing::ElementsAre(1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 3072, 4096));
}

TEST(ArmingSchedule, LeavesANonblockingCallsQuestionToAnyBlockingOne) {
  ArmingSchedule schedule(false);
  EXPECT_FALSE(schedule.take_turn(Form::nonblocking, true));
  EXPECT_FALSE(schedule.take_turn_alone(Form::blocking, false));
  EXPECT_TRUE(schedule.take_turn(Form::blocking, false));
}

TEST(ArmingSchedule, KeepsARankOnTheFastPathInStepWithOneInTheRouter) {
  std::mt19937 random(12);
  int passed = 0;
  for (int program = 0; program < 300; ++program) {
    ArmingSchedule routed(program % 7 == 0);
    ArmingSchedule fast = routed;
    std::optional<bool> armed_for_blocking_only;
    for (int call = 0; call < 200; ++call) {
      const Form form = random() % 2 == 0 ? Form::blocking : Form::nonblocking;
      const bool eligible = random() % 3 > 0;
      const bool asks = routed.take_turn(form, eligible);
      const bool votes = eligible && armed_for_blocking_only &&
                         (form == Form::blocking || !*armed_for_blocking_only);
      const bool alone = fast.take_turn_alone(form, eligible);
      ASSERT_EQ(alone, !asks && !votes);
      if (!alone) {
        ASSERT_EQ(fast.take_turn(form, eligible), asks);
      }
      passed += alone ? 1 : 0;
      if (asks && random() % 8 == 0) armed_for_blocking_only = random() % 2 == 0;
      const bool changes_its_back_end = random() % 50 == 0;
      for (ArmingSchedule* schedule : {&routed, &fast}) {
        if (asks) schedule->note_question();
        if (asks && armed_for_blocking_only) schedule->note_armed(*armed_for_blocking_only);
        if (changes_its_back_end) schedule->ask_soon();
      }
    }
  }
  EXPECT_GT(passed, 10000);
}

}  // namespace
}  // namespace convoy::mpi
