#include "gpu/kernels/halves.h"

#include <gtest/gtest.h>

#include "tests/unit/half_reference.h"
#include "tests/unit/proving.h"

namespace convoy {
namespace {

// Every number, the tie between it and the next, and the floats on either side of that.
template <class Half>
void expect_exact_conversions(const test::HalfFormat& format) {
  for (int bits = 0; bits <= 0xffff; ++bits) {
    const double value = format.value(static_cast<uint16_t>(bits));
    const float widened = Half{static_cast<uint16_t>(bits)}.widen();
    ASSERT_TRUE(std::isnan(value) ? std::isnan(widened) : widened == value) << bits;
    ASSERT_EQ(Half::narrow(widened).bits, std::isnan(value) ? 0x7fff : bits);
    if (!std::isfinite(value)) continue;
    const double next = format.value(static_cast<uint16_t>(bits + 1));
    const double step =
        std::isfinite(next) ? next - value : value - format.value(static_cast<uint16_t>(bits - 1));
    const auto tie = static_cast<float>(value + step / 2);
    ASSERT_EQ(Half::narrow(tie).bits, bits + bits % 2);
    ASSERT_EQ(format.round(tie), bits + bits % 2);
    ASSERT_EQ(Half::narrow(std::nextafter(tie, 0.0F)).bits, bits);
    ASSERT_EQ(Half::narrow(std::nextafter(tie, tie * INFINITY)).bits, bits + 1);
  }
}

TEST(Halves, ConvertExactly) {
  expect_exact_conversions<gpu::type::f16>(test::kFloat16);
  expect_exact_conversions<gpu::type::bf16>(test::kBfloat16);
  EXPECT_EQ(test::kFloat16.value(0x4380), 3.75);
  EXPECT_EQ(test::kBfloat16.value(0x4070), 3.75);
  EXPECT_EQ(gpu::type::f16::narrow(1e30F).bits, 0x7c00);
}

// Else the engine would round a partial sum.
TEST(Halves, StayNarrowOnlyInSchedulesThatCombineAtOnce) {
  for (const char* words : {"bcube", "bcube(2)", "bcube(2x3)", "ring", "onestep", "twoshot", "tree",
                            "tree(8)", "spread"}) {
    const coll::Choice choice = coll::parse_choice(words);
    for (const auto collective : {coll::Collective::allreduce, coll::Collective::reduce}) {
      for (const int ranks : {2, 3, 6}) {
        if (!serves(choice, collective, ranks, coll::Shape::mesh)) continue;
        const auto problems = problems_of(coll::small_scenario(collective, ranks, 4096));
        if (!combines_at_once(choice, *problems[0].cluster)) continue;
        for (const coll::Schedule& schedule : plan_all(problems, choice)) {
          for (const coll::Piece& piece : schedule.pieces) {
            ASSERT_TRUE(piece.sources == 1 || piece.sources == unsigned(ranks)) << words << ranks;
          }
        }
      }
    }
  }
}

}  // namespace
}  // namespace convoy
