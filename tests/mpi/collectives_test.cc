// Every collective against values worked out without MPI, on whatever ranks and GPUs the job has.
#include "tests/mpi/trial.h"

namespace test {
namespace {

class Collectives : public MpiTest {
 protected:
  // Has `adjust` finish each trial, and `verify` look at its route.
  template <class Adjust, class Verify>
  void sweep(int ints, const Adjust& adjust, const Verify& verify) {
    for (const Collective collective : all_collectives()) {
      for (const bool in_place : {false, true}) {
        Trial trial{collective, comm, ints};
        trial.seed = ++trials;
        trial.root = static_cast<int>(convoy::mix(trials, 0) % size);
        trial.in_place = in_place;
        adjust(trial);
        trial.run();
        SCOPED_TRACE(trial.describe());
        verify(trial);
      }
    }
  }

  void sweep_on_engine(int ints, Memory memory) {
    sweep(
        ints, [&](Trial& trial) { trial.input = trial.output = memory; },
        [](const Trial& trial) { EXPECT_ENGINE(trial.excuse()); });
  }

  // Differs from rank to rank and from trial to trial.
  uint64_t draw(int salt) const { return convoy::mix(convoy::mix(trials, rank), salt) >> 20U; }
  Memory any_memory(int salt) const { return static_cast<Memory>(draw(salt) % 5); }

  void give_shapes(Trial& trial) const {
    trial.unit = kCommonInts;
    trial.send_shape = &shapes()[draw(2) % shapes().size()];
    trial.receive_shape = &shapes()[draw(3) % shapes().size()];
  }

  uint64_t trials = 0;
};

TEST_F(Collectives, RunOnTheEngine) { sweep_on_engine(4201, usual_memory()); }

TEST_F(Collectives, TakeEveryRoot) {
  for (const Collective collective : all_collectives()) {
    for (int root = 0; root < size && traits(collective).rooted; ++root) {
      Trial{collective, comm, 4201, 1, root, root % 2 == 1}.run();
      EXPECT_ENGINE();
    }
  }
}

// With CONVOY_SCRATCH at 4M or less, these take more rounds than there are lanes.
TEST_F(Collectives, ArePipelined) {
  sweep(
      0,
      [&](Trial& trial) {
        const Collective kind = family(trial.collective);
        const bool scratch_is_shared_out =
            kind == Collective::alltoall || kind == Collective::reduce_scatter;
        trial.ints = 600001 / (scratch_is_shared_out ? std::max(size - 1, 1) : 1);
      },
      [](const Trial& trial) { EXPECT_ENGINE(trial.excuse()); });
}

TEST_F(Collectives, TakeDerivedTypesOnTheEngine) {
  sweep(
      4200, [&](Trial& trial) { give_shapes(trial); },
      [](const Trial& trial) { EXPECT_ENGINE(trial.excuse()); });
}

TEST_F(Collectives, TakeEveryConstructor) {
  for (const Shape& shape : shapes()) {
    for (const int ints : {24, 4200}) {
      Trial trial{Collective::allgather, comm, ints, kCommonInts};
      // Packing and unpacking alike would hide a wrong order.
      (rank % 2 == 0 ? trial.send_shape : trial.receive_shape) = &shape;
      trial.run();
      EXPECT_THAT(last_route(), HasSubstr(ints == 24 ? ": small" : "engine"));
    }
  }
}

TEST_F(Collectives, GoToMpiWhenSmallOrEmpty) {
  arm();
  for (const int ints : {0, 1, 37}) {
    sweep(
        ints, [](Trial& trial) { trial.avoid_faults_of_mpi(); },
        [](const Trial&) { EXPECT_THAT(last_route(), EndsWith(": small")); });
  }
}

using Forms = Collectives;

TEST_F(Forms, RunOnTheEngine) {
  arm();
  for (Variant variant : all_variants()) {
    sweep(
        4200,
        [&](Trial& trial) {
          variant.extension = trial.in_place;
          trial.variant = variant;
          if (variant.wide) give_shapes(trial);
        },
        [](const Trial& trial) { EXPECT_ENGINE(trial.excuse()); });
  }
}

TEST_F(Forms, GoToMpiWhenSmall) {
  for (const Variant& variant : all_variants()) {
    sweep(
        36,
        [&](Trial& trial) {
          trial.variant = variant;
          if (!variant.wide) give_shapes(trial);
          trial.avoid_faults_of_mpi();
        },
        [](const Trial&) { EXPECT_THAT(last_route(), testing::Not(StartsWith("engine"))); });
  }
}

// The launcher sets CONVOY_THRESHOLD to 0.
using TinyCollectives = Collectives;
TEST_F(TinyCollectives, RunOnTheEngine) {
  for (const int ints : {1, 2, 37}) sweep_on_engine(ints, usual_memory());
}

using MemoryKinds = Collectives;

TEST_F(MemoryKinds, ManagedAndPoolRunOnTheEngine) {
  sweep_on_engine(4201, Memory::managed);
  sweep_on_engine(4201, Memory::pool);
}

TEST_F(MemoryKinds, PinnedIsLeftToMpi) {
  arm();
  sweep(
      4201,
      [](Trial& trial) {
        trial.input = trial.output = Memory::pinned;
        trial.avoid_faults_of_mpi();
      },
      [](const Trial&) { EXPECT_EQ(last_route(), "pass: host memory"); });
}

TEST_F(MemoryKinds, MayDifferByRankBufferAndCall) {
  arm();
  for (const bool derived : {false, true}) {
    const auto mix_kinds = [&](Trial& trial) {
      // Rank 0 is never idle, and keeps the call on the engine.
      trial.input = rank == 0 ? Memory::device : any_memory(0);
      trial.output = rank == 0 ? Memory::pool : any_memory(1);
      if (derived) give_shapes(trial);
    };
    sweep(4200, mix_kinds, [](const Trial&) { EXPECT_THAT(last_route(), StartsWith("engine")); });
  }
  sweep(
      37,
      [&](Trial& trial) {
        trial.avoid_faults_of_mpi();
        trial.input = any_memory(0);
        trial.output = any_memory(1);
      },
      [](const Trial&) { EXPECT_THAT(last_route(), EndsWith(": small")); });
}

// The launcher sets CONVOY_THRESHOLD out of reach.
using StagedCollectives = Collectives;
TEST_F(StagedCollectives, TakeAnyTypeAndMemory) {
  for (int pass = 0; pass < 3; ++pass) {
    sweep(
        1200,
        [&](Trial& trial) {
          give_shapes(trial);
          trial.avoid_faults_of_mpi();
          trial.input = any_memory(0);
          trial.output = any_memory(1);
        },
        [](const Trial&) { EXPECT_THAT(last_route(), testing::Not(StartsWith("engine"))); });
  }
}

// The launcher names one in CONVOY_ALGORITHM, and the collectives that it serves in TEST_FORCED.
using ForcedAlgorithm = Collectives;
TEST_F(ForcedAlgorithm, IsUsedWhereItServes) {
  const std::string rule = std::getenv("CONVOY_ALGORITHM");
  const std::string algorithm = rule.substr(0, rule.find('('));
  const std::string served = text(" ", std::getenv("TEST_FORCED"), " ");
  for (const Collective collective : all_collectives()) {
    if (served.find(text(" ", traits(collective).name, " ")) == std::string::npos) continue;
    for (const int ints : {4201, 300001}) {
      const Trial trial{collective, comm, ints, 1, size - 1, ints == 4201};
      trial.run();
      EXPECT_ENGINE(trial.excuse());
      EXPECT_THAT(last_route(), StartsWith(text("engine ", algorithm, " ")));
    }
  }
}

}  // namespace
}  // namespace test
