// Breaks right schedules in one way each, and expects the checker to say how.
#include <gmock/gmock.h>

#include "tests/unit/proving.h"

namespace convoy::coll {
namespace {

using testing::HasSubstr;

class Checker : public testing::Test {
 protected:
  void start(const char* choice, const Scenario& scenario) {
    problems = problems_of(scenario);
    schedules = plan_all(problems, parse_choice(choice));
    ASSERT_EQ(flaw(), "");
  }
  // Four ranks and five rounds.
  void start(const char* choice, Collective collective = Collective::allreduce) {
    start(choice, small_scenario(collective, 4, collective == Collective::allreduce ? 2500 : 600));
  }

  std::string flaw() const { return check(problems, schedules).flaw; }
  Step& step(int rank, int index) { return schedules[rank].steps[index]; }
  Piece& piece(int rank, int index) {
    return schedules[rank].pieces[step(rank, index).pieces.begin];
  }
  Operand* operands(int rank, int index) {
    return &schedules[rank].operands[piece(rank, index).first];
  }

  std::vector<Problem> problems;
  std::vector<Schedule> schedules;
};

TEST_F(Checker, RejectsAMissingWaitEvenWhereItsOwnOrderHidesIt) {
  start("bcube");
  ++step(3, 1).waits.begin;
  EXPECT_THAT(flaw(), HasSubstr("race"));
}

TEST_F(Checker, RejectsReusingALaneTooSoon) {
  start("tree", Collective::bcast);
  step(0, 0).sharers = {};
  EXPECT_THAT(flaw(), HasSubstr("race"));
}

TEST_F(Checker, RejectsLeavingWhileAPeerReads) {
  start("bcube");
  schedules[2].borrowers.clear();
  EXPECT_THAT(flaw(), HasSubstr("rank 2 may leave while its scratch is in use"));
}

TEST_F(Checker, RejectsADeadlock) {
  start("bcube");
  schedules[0].waits[step(0, 1).waits.begin].step = 2;
  EXPECT_THAT(flaw(), HasSubstr("deadlock"));
}

TEST_F(Checker, RejectsAMissingContribution) {
  start("bcube");
  ++piece(1, 1).first;
  --piece(1, 1).sources;
  EXPECT_THAT(flaw(), HasSubstr("wrong contributions"));
}

TEST_F(Checker, RejectsARepeatedContribution) {
  start("bcube");
  operands(1, 1)[0] = operands(1, 1)[1];
  EXPECT_THAT(flaw(), HasSubstr("wrong contributions"));
}

TEST_F(Checker, RejectsDataFromTheWrongPlace) {
  start("pairwise", Collective::alltoall);
  operands(1, 0)[0].index = 2;
  EXPECT_THAT(flaw(), HasSubstr("wrong contributions"));
}

TEST_F(Checker, RejectsAMissingLastByte) {
  start("scan", Collective::scan);
  --piece(3, 0).bytes;
  EXPECT_THAT(flaw(), HasSubstr("wrong contributions at rank 3, block 0, byte 599"));
}

TEST_F(Checker, RejectsRanksThatAddInDifferentOrders) {
  start("onestep");
  std::swap(operands(2, 1)[0], operands(2, 1)[3]);
  EXPECT_THAT(flaw(), HasSubstr("ranks 0 and 2 combine in different orders"));
}

TEST_F(Checker, RejectsOverruns) {
  start("scan", Collective::scan);
  ++piece(3, 0).bytes;
  EXPECT_THAT(flaw(), HasSubstr("outside a block"));
  start("ring");
  operands(0, 0)[1].offset = problems[0].pipeline.lane_bytes - 1;
  EXPECT_THAT(flaw(), HasSubstr("outside the scratch lane"));
}

TEST_F(Checker, RejectsAWriteToTheInput) {
  start("onestep");
  operands(0, 1)[4].space = Space::input;
  EXPECT_THAT(flaw(), HasSubstr("write to the input"));
}

TEST_F(Checker, RejectsAScheduleThatIgnoresInPlaceOverlap) {
  Scenario scenario = small_scenario(Collective::reduce_scatter, 2, 0);
  scenario.bytes = [](int rank, int) { return rank == 0 ? 8 : 100; };
  start("bcube", scenario);
  problems[1].in_place = true;
  EXPECT_THAT(flaw(), HasSubstr("race within a step"));
}

}  // namespace
}  // namespace convoy::coll
