#include <sys/wait.h>

#include <filesystem>

#include "tests/unit/threaded.h"

namespace convoy::rig {
namespace {

using transport::LinkFailure;

// Two ranks of a larger node. The others take no part, and nothing is collective.
struct Pair {
  Pair(Rank& one, Rank& other) {
    for (Rank* rank : {&one, &other}) {
      transport::PeerMemory& memory = rank->resources.peer_memory;
      chunks.push_back(memory.scratch.take(rank->device, kMiB, kMiB).value);
      queues.push_back(rank->device.lease_queue());
      offers.push_back(links.emplace_back(memory, rank->device, static_cast<int>(offers.size()), 2)
                           .offer(chunks.back()));
    }
  }

  // What each has found.
  std::vector<LinkFailure::Kind> try_out() {
    for (const int i : {0, 1}) links[i].write_patterns(*queues[i]);
    for (const int i : {0, 1}) links[i].read_patterns(*queues[i]);
    return {links[0].judge().kind, links[1].judge().kind};
  }

  std::vector<gpu::Chunk> chunks;
  std::vector<gpu::QueueLease> queues;
  std::deque<transport::PeerLinks> links;
  std::vector<transport::ScratchExport> offers;
};

TEST(PeerMemory, LinksTwoRanksAndTriesEachMappingOnce) {
  Rig rig = make_rig({4});
  for (const bool first : {true, false}) {
    Pair pair(rig.ranks[3], rig.ranks[1]);
    for (auto& links : pair.links) {
      ASSERT_EQ(links.open(pair.offers).cause, "");
      EXPECT_EQ(links.needs_trial(), first);
    }
    EXPECT_THAT(pair.try_out(), testing::Each(LinkFailure::Kind::none));
    for (auto& links : pair.links) links.note_proven();
    std::strcpy(pair.links[0].addresses()[1], first ? "first" : "second");
    EXPECT_STREQ(transport::address_of(pair.chunks[1]), first ? "first" : "second");
  }
}

TEST(PeerMemory, FindsAMappingThatLeadsElsewhere) {
  Rig rig = make_rig({2}, Ipc::opens_other_memory);
  Pair pair(rig.ranks[0], rig.ranks[1]);
  for (auto& links : pair.links) ASSERT_EQ(links.open(pair.offers).cause, "");
  EXPECT_THAT(pair.try_out(), testing::Each(LinkFailure::Kind::wrong_bytes));
}

TEST(PeerMemory, CarriesADescriptorAndLeavesNoneOpen) {
  const auto open_files = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  transport::withdraw_descriptor(transport::offer_descriptor(dup(0)).value);  // its socket stays
  const auto before = open_files();
  {
    Rig rig = make_rig({2}, Ipc::by_descriptor);
    Pair pair(rig.ranks[0], rig.ranks[1]);
    EXPECT_TRUE(pair.offers[1].memory.has_descriptor());
    ASSERT_EQ(pair.links[0].open(pair.offers).cause + pair.links[1].open(pair.offers).cause, "");
    EXPECT_THAT(pair.try_out(), testing::Each(LinkFailure::Kind::none));
  }
  EXPECT_EQ(open_files(), before);
}

TEST(Descriptors, GoOnlyToWhoeverHasTheClaim) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const transport::DescriptorClaim claim = transport::offer_descriptor(ends[1]).value;

  transport::DescriptorClaim guess = claim;
  guess.secret += 2;
  EXPECT_EQ(transport::fetch_descriptor(guess).refusal, "its process gave no descriptor");
  const int fetched = transport::fetch_descriptor(claim).value;
  EXPECT_EQ(write(fetched, "x", 1), 1);
  close(fetched);
  transport::withdraw_descriptor(claim);
  EXPECT_EQ(transport::fetch_descriptor(claim).value, -1);
  std::array<char, 2> read_back{};
  EXPECT_EQ(read(ends[0], read_back.data(), 2), 1);
  EXPECT_EQ(read(ends[0], read_back.data(), 2), 0) << "a copy is still open";
  close(ends[0]);
}

TEST(Descriptors, GoToNoOtherUser) {
  if (getuid() != 0) GTEST_SKIP() << "needs root, to become another user";
  const transport::DescriptorClaim claim = transport::offer_descriptor(dup(0)).value;
  const pid_t child = fork();
  if (child == 0) _exit(setuid(65534) == 0 && transport::fetch_descriptor(claim).value < 0 ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  transport::withdraw_descriptor(claim);
}

TEST(Node, GivesEveryRankEveryNoteOfEachExchange) {
  expect_no_errors(make_rig({3}).run([](Rank& own) {
    transport::Team team = own.take_team();
    std::vector<int> notes;
    for (int base = 0; base < 3000; base += 3) {
      team.node().post(base + own.rank);
      patient().wait_until([&] { return team.node().collect(notes); });
      ASSERT_THAT(notes, testing::ElementsAre(base, base + 1, base + 2));
    }
  }));
}

TEST(Team, TellsOfAFailureWithinTheNodeAndBeyond) {
  Rig rig = make_rig({2, 1});
  transport::Team failing = rig.ranks[1].take_team();
  transport::Team near = rig.ranks[0].take_team();
  transport::Team far = rig.ranks[2].take_team();
  near.check_peers();
  far.check_peers();
  failing.abandon();
  for (transport::Team* team : {&near, &far}) {
    EXPECT_THAT([&] { team->check_peers(); },
                testing::ThrowsMessage<Error>(testing::StartsWith("rank 1 ")));
  }
}

}  // namespace
}  // namespace convoy::rig
