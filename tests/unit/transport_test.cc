#include <sys/wait.h>

#include <filesystem>

#include "tests/unit/threaded.h"

namespace convoy::rig {
namespace {

using transport::RemoteLease;

gpu::Lease lease_of(Rank& owner) {
  gpu::Lease lease = owner.peers.device_memory.take(owner.device, kMiB, kMiB).value;
  patient().wait_until([&] { return lease.slab<transport::DeviceSlab>().has_its_pattern(); });
  return lease;
}

// The owner takes no part.
std::shared_ptr<transport::PeerSlab> open_and_try(Rank& own, const gpu::Lease& theirs) {
  auto slab = own.peers.open(own.device, RemoteLease::of(theirs));
  patient().wait_until([&] { return slab->is_tried(); });
  return slab;
}

TEST(Peers, OpenAndTryASlabOnceForAllItsLeases) {
  Rig rig = make_rig({4});
  const std::array leases = {lease_of(rig.ranks[3]), lease_of(rig.ranks[3])};
  const auto first = open_and_try(rig.ranks[1], leases[0]);
  const auto& context = static_cast<const MemoryContext&>(rig.ranks[1].device.context());
  const int launches = context.launches;
  EXPECT_GT(launches, 0);
  for (const gpu::Lease& lease : leases) {
    EXPECT_EQ(open_and_try(rig.ranks[1], lease), first);
    ASSERT_EQ(first->detour().reason, Reason::none);
    std::strcpy(first->address() + lease.offset(), "written");
    EXPECT_STREQ(transport::address_of(lease), "written");
  }
  EXPECT_EQ(context.launches, launches);
}

TEST(Peers, FindAMappingThatLeadsElsewhereOrIsRefused) {
  for (const auto& [ipc, reason] : {std::pair(Ipc::opens_other_memory, Reason::failed_trial),
                                    std::pair(Ipc::refused, Reason::ipc_refused)}) {
    Rig rig = make_rig({2}, ipc);
    EXPECT_EQ(open_and_try(rig.ranks[1], lease_of(rig.ranks[0]))->detour().reason, reason);
  }
}

TEST(Peers, CarryADescriptorAndLeaveNoneOpen) {
  const auto open_files = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  transport::withdraw_descriptor(transport::offer_descriptor(dup(0)).value);  // its socket stays
  const auto before = open_files();
  {
    Rig rig = make_rig({2}, Ipc::by_descriptor);
    const gpu::Lease lease = lease_of(rig.ranks[1]);
    EXPECT_TRUE(RemoteLease::of(lease).memory.has_descriptor());
    EXPECT_EQ(open_and_try(rig.ranks[0], lease)->detour().reason, Reason::none);
  }
  EXPECT_EQ(open_files(), before);
}

TEST(Team, TakesItsBlockFromTheSegmentThatPeersHaveAttached) {
  expect_no_errors(make_rig({3}).run([](Rank& own) {
    Waiter waiter = patient();
    const uint64_t segment = own.team->node().block().value.segment.nonce;
    for (int round = 0; round < 100; ++round) {
      const auto team = round % 2 == 0 ? duplicate_team(*own.team, true, waiter).team
                                       : own.new_team(transport::Team::Purpose::voted_calls);
      EXPECT_EQ(team->node().block().value.segment.nonce, segment);
      Sum sum(own, 3, false, 10000, round);
      sum.task.obligatory = true;
      EXPECT_EQ(engine::Engine(*team).run(sum.task, waiter).route, engine::Route::engine);
      EXPECT_TRUE(sum.is_right());
    }
    EXPECT_EQ(duplicate_team(*own.team, own.rank != 1, waiter).team, nullptr);
  }));
}

TEST(Team, IsDuplicatedBeyondTheFirstSegment) {
  expect_no_errors(make_rig({2}).run([](Rank& own) {
    Waiter waiter = patient();
    std::vector<std::unique_ptr<transport::Team>> teams(30);
    for (auto& team : teams) team = duplicate_team(*own.team, true, waiter).team;
    ASSERT_FALSE(own.team->node().has_segment_of(own.rank, teams.back()->node().block().value));
    Sum sum(own, 2, false, 10000);
    sum.task.obligatory = true;
    engine::Engine(*teams.back()).run(sum.task, waiter);
    EXPECT_TRUE(sum.is_right());
  }));
}

TEST(Ucx, IsKnownToHaveAFabricOnlyFromAPrintoutThatIsUnderstood) {
  EXPECT_EQ(transport::names_a_fabric("# resource 1 : md 1 dev 1 flags -- rc_mlx5/mlx5_0:1"), true);
  EXPECT_EQ(transport::names_a_fabric("# resource 0 : md 0 dev 0 flags -- tcp/lo"), false);
  EXPECT_EQ(transport::names_a_fabric("some later format"), std::nullopt);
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

TEST(Node, GivesEveryRankEveryValueOfEachExchange) {
  expect_no_errors(make_rig({3}).run([](Rank& own) {
    transport::Team& team = *own.team;
    std::vector<int> values;
    for (int base = 0; base < 3000; base += 3) {
      team.node().calls().post(base + own.rank);
      patient().wait_until([&] { return team.node().calls().collect(values); });
      ASSERT_THAT(values, testing::ElementsAre(base, base + 1, base + 2));
    }
  }));
}

TEST(Team, TellsOfAFailureWithinTheNodeAndBeyond) {
  Rig rig = make_rig({2, 1});
  transport::Team& failing = *rig.ranks[1].team;
  transport::Team& near = *rig.ranks[0].team;
  transport::Team& far = *rig.ranks[2].team;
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
