// What a step with 26 neighbours costs, counted on the emulator.
#include <unistd.h>

#include "tests/mpi/box.h"

namespace test {
namespace {

class Halo : public MpiTest {
 protected:
  struct Cost {
    uint64_t launches_and_copies = UINT64_MAX;
    uint64_t host_link_bytes = UINT64_MAX;
  };

  Halo() { use_own_gpu(); }

  // In the best of a few warm steps, since a rank that loses its core splits a batch.
  Cost cost_of_a_step(int side, bool packed, bool is_collective, Form form) {
    Box box(comm, side, packed);
    small_bytes = box.bytes_below(4 * kKiB);
    Cost best;
    for (int step = 0; step < 6; ++step) {
      const bool is_checked = step == 0 || step == 5;
      if (is_checked) box.fill(step);
      MPI_Barrier(comm);
      const emulator::Counts before = counts();
      is_collective ? box.exchange_by_collective(form) : box.exchange_by_messages(form);
      const emulator::Counts after = counts();
      EXPECT_TRUE(!is_checked || box.has_its_halo(step)) << box.has_its_halo(step).message();
      if (step == 0) continue;
      EXPECT_EQ(after.urgent_launches - before.urgent_launches, after.launches - before.launches);
      best = {std::min(best.launches_and_copies,
                       after.launches + after.copies - before.launches - before.copies),
              std::min(best.host_link_bytes, after.host_link_bytes - before.host_link_bytes)};
    }
    return best;
  }

  uint64_t small_bytes = 0;
};

TEST_F(Halo, StepTakesAFewLaunches) {
  for (const int side : {32, 128}) {
    for (const bool packed : {true, false}) {
      for (const auto& [is_collective, form, most] : {std::tuple(false, Form::nonblocking, 8),
                                                      {false, Form::persistent, 4},
                                                      {true, Form::blocking, 4},
                                                      {true, Form::nonblocking, 4},
                                                      {true, Form::persistent, 4}}) {
        SCOPED_TRACE(text(side, packed ? " packed " : " subarrays ",
                          Variant{form}.function(is_collective ? "neighbor_alltoallw" : "send")));
        const Cost cost = cost_of_a_step(side, packed, is_collective, form);
        EXPECT_LE(cost.launches_and_copies, most);
        // Out of one GPU, and into another.
        EXPECT_EQ(cost.host_link_bytes, 2 * small_bytes);
      }
    }
  }
}

// Each rank is on a node of its own.
using HaloOnNodes = Halo;

TEST_F(HaloOnNodes, StagesItsSmallMessagesTogether) {
  for (const bool packed : {true, false}) {
    EXPECT_LE(cost_of_a_step(32, packed, false, Form::persistent).launches_and_copies, 4);
    for (const Form form : kForms)
      EXPECT_LE(cost_of_a_step(32, packed, true, form).launches_and_copies, 4);
  }
}

TEST_F(HaloOnNodes, SendsItsFacesOverLinks) {
  for (const Form form : kForms) {
    Box box(comm, 128, true);
    int is_linked = 0;
    for (int step = 0; is_linked == 0; ++step) {
      ASSERT_LT(step, 60);
      box.fill(step);
      box.exchange_by_collective(form);
      EXPECT_TRUE(box.has_its_halo(step));
      is_linked = last_route().find("engine pull over pinned") == 0 ? 1 : 0;
      MPI_Allreduce(MPI_IN_PLACE, &is_linked, 1, MPI_INT, MPI_MIN, comm);
      usleep(20000);
    }
  }
}

}  // namespace
}  // namespace test
