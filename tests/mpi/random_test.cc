// Calls drawn from everything that Trial can do, several pending at a time. TEST_SEED and
// TEST_ROUNDS make another or a longer run.
#include <random>

#include "tests/mpi/trial.h"

namespace test {
namespace {

class Random : public MpiTest {
 protected:
  // The same on all ranks.
  int shared(size_t choices) { return static_cast<int>(shared_() % choices); }
  int own(size_t choices) { return static_cast<int>(own_() % choices); }

  MPI_Comm draw_communicator() {
    const std::array colours = {0, 0, rank % 2, rank == 0 ? 1 : 0};
    const int colour = colours[shared(colours.size())];
    MPI_Comm made = MPI_COMM_NULL;
    MPI_Comm_split(comm, colour, shared(2) == 0 ? rank : -rank, &made);
    return made;
  }

  Memory draw_memory(int style) {
    if (!on_gpu(usual_memory()) || style == 0) return usual_memory();
    return style == 1 ? Memory::host : static_cast<Memory>(own(5));
  }

  Trial draw_trial(MPI_Comm among) {
    const std::array sizes = {0, 1, 37, 1200, 4200, 4200, 30000};
    const std::array<MPI_Op, 4> ops = {MPI_SUM, MPI_MAX, MPI_BXOR, users_sum()};
    Trial trial{all_collectives()[shared(all_collectives().size())], among};
    trial.ints = sizes[shared(sizes.size())];
    trial.root = shared(size_of(among));
    trial.in_place = shared(3) == 0;
    trial.op = ops[shared(ops.size())];
    trial.seed = shared(1 << 30);
    trial.variant = {kForms[shared(kForms.size())], own(2) == 0 && has_wide_forms(), own(2) == 0};
    const int style = shared(4);
    trial.input = draw_memory(style);
    trial.output = draw_memory(style);
    if (shared(2) == 0) {
      trial.unit = kCommonInts;
      trial.send_shape = &shapes()[own(shapes().size())];
      trial.receive_shape = &shapes()[own(shapes().size())];
    }
    trial.avoid_faults_of_mpi();
    return trial;
  }

 private:
  std::mt19937_64 shared_{static_cast<uint64_t>(env_number("TEST_SEED", 1))};
  std::mt19937_64 own_{convoy::mix(env_number("TEST_SEED", 1), rank)};
};

TEST_F(Random, CallsGiveTheRightValues) {
  std::array<MPI_Comm, 3> communicators{};
  for (MPI_Comm& each : communicators) each = draw_communicator();
  std::map<std::string, int> routes;
  for (int round = 0; round < env_number("TEST_ROUNDS", 100); ++round) {
    std::vector<Pending> pending;
    std::vector<MPI_Request> requests;
    for (int calls = 1 + shared(4); calls > 0; --calls) {
      const Trial trial = draw_trial(communicators[shared(communicators.size())]);

      requests.push_back(pending.emplace_back(trial).start());
      ++routes[last_route().substr(0, 4)];
    }
    complete(requests, completion_number(own(kCompletions), true));
    for (size_t i = 0; i < pending.size(); ++i) {
      pending[i].check();
      if (requests[i] != MPI_REQUEST_NULL) MPI_Request_free(&requests[i]);
    }
    if (shared(8) != 0) continue;
    MPI_Comm& replaced = communicators[shared(communicators.size())];
    MPI_Comm_free(&replaced);
    replaced = draw_communicator();
  }
  for (MPI_Comm& each : communicators) MPI_Comm_free(&each);
  EXPECT_GT(routes["engi"], 20);
  EXPECT_GT(routes["pass"], 20);
  EXPECT_GE(routes["stag"], on_gpu(usual_memory()) ? 20 : 0);
}

}  // namespace
}  // namespace test
