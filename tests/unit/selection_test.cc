#include "coll/selection.h"

#include <gmock/gmock.h>

#include <map>

#include "base/error.h"
#include "base/numbers.h"

namespace convoy::coll {
namespace {

using C = Collective;

Facts on_one_node(C collective, uint64_t bytes, int ranks, Link link) {
  static std::map<int, Cluster> clusters;
  return {collective, bytes,
          &clusters.try_emplace(ranks, Cluster::in_blocks({ranks})).first->second, link};
}

TEST(Selection, HasAnAnswerForEveryCall) {
  const Selection selection("");
  for (size_t c = 0; c < kCollectives.size(); ++c) {
    for (const int ranks : {1, 2, 3, 8, 17, 256}) {
      for (const uint64_t bytes : {uint64_t{0}, 64 * kKiB, 5 * kGiB}) {
        for (const Link link : {Link::gpu, Link::pinned, Link::host}) {
          const Facts facts = on_one_node(static_cast<C>(c), bytes, ranks, link);
          EXPECT_TRUE(serves(selection.choose(facts), facts.collective, ranks, Shape::mesh));
        }
      }
    }
  }
}

TEST(Selection, TakesTheFirstRuleThatMatchesAndCanServe) {
  const Selection selection(
      " MPI_Allreduce , Bytes >= 1 MiB, bytes<4m : RING ;; allgather, link=host: bcube(2 x 3)\r\n"
      "ranks=5: tree(3)");
  const auto chosen = [&](C collective, uint64_t bytes, int ranks, Link link = Link::host) {
    return selection.choose(on_one_node(collective, bytes, ranks, link));
  };
  EXPECT_EQ(chosen(C::allreduce, kMiB, 4), parse_choice("ring"));
  EXPECT_EQ(chosen(C::allreduce, kMiB - 1, 4), parse_choice("bcube(4)"));
  EXPECT_EQ(chosen(C::allreduce, 4 * kMiB, 4), parse_choice("bcube(4)"));
  EXPECT_EQ(chosen(C::allgatherv, kMiB, 6), parse_choice("bcube(2x3)"));
  EXPECT_EQ(chosen(C::allgather, kMiB, 6, Link::gpu), parse_choice("bcube(6)"));
  EXPECT_EQ(chosen(C::allgather, kMiB, 12), parse_choice("bcube(12)"));
  EXPECT_EQ(chosen(C::bcast, kMiB, 5), parse_choice("tree(3)"));
  EXPECT_EQ(chosen(C::alltoall, kMiB, 5), parse_choice("pairwise"));
}

TEST(Selection, HandsOverOnlyToTheFirstLibraryNamedAndOnlyIfItMay) {
  EXPECT_EQ(Selection("ring").library(), std::nullopt);
  Selection selection("bytes>=1M: nccl; rccl; ring");
  const auto chosen = [&](C collective, uint64_t bytes, bool may_hand_over) {
    Facts facts = on_one_node(collective, bytes, 4, Link::gpu);
    facts.may_hand_over = may_hand_over;
    return selection.choose(facts).algorithm;
  };
  EXPECT_EQ(selection.library(), Algorithm::nccl);
  EXPECT_EQ(chosen(C::allreduce, kMiB, true), Algorithm::nccl);
  EXPECT_EQ(chosen(C::allreduce, kMiB, false), Algorithm::ring);
  EXPECT_EQ(chosen(C::allreduce, kMiB - 1, true), Algorithm::ring);
  EXPECT_EQ(chosen(C::scan, kMiB, true), Algorithm::scan);
  selection.put_first(Selection::parse("bcast: rccl"));
  EXPECT_EQ(chosen(C::allreduce, kMiB, true), Algorithm::rccl);
}

TEST(Selection, ReadsConditionsAsPeopleTypeThem) {
  EXPECT_EQ(Selection("bytes<1.5M, ranks==8: bcube(2\u00d74)").fingerprint(),
            Selection("bytes<1536K, ranks=8: bcube(2x4)").fingerprint());
}

TEST(Selection, NamesWhatIsWrongWithARule) {
  for (const auto& [rule, complaint] : std::vector<std::pair<const char*, const char*>>{
           {"rign", "'rign' is not one of the algorithms bcube, ring,"},
           {"allreduce:", "'' is not one of the algorithms"},
           {"alreduce: ring", "'alreduce' is neither a collective"},
           {"bcast: ring", "ring cannot do bcast"},
           {"bcube(1)", "numbers from 2"},
           {"bcube(99999999999)", "numbers from 2"},
           {"bcube(2x", "closing bracket"},
           {"ring(2)", "at most 0 numbers"},
           {"size<4: ring", "'size' is not one of bytes, ranks, link"},
           {"bytes=>4: ring", "'=>' is not one of"},
           {"bytes<lots: ring", "'lots' is not a size"},
           {"bytes<1.000: ring", "not a whole number of bytes"},
           {"bytes<1.M: ring", "is not a size"},
           {"bytes<0: ring", "no call can meet"},
           {"ranks>4, ranks<3: ring", "no call can meet"},
           {"link=wifi: ring", "is not one of link=gpu"}}) {
    EXPECT_THAT([rule = rule] { const Selection selection(rule); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(complaint)));
  }
}

}  // namespace
}  // namespace convoy::coll
