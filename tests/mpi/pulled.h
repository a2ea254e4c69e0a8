// For messages that go from GPU to GPU, from rank 0 to rank 1.
#pragma once

#include <unistd.h>

#include "tests/mpi/message.h"

namespace test {

constexpr const char* kPulled = "engine pull over gpu";
constexpr const char* kOverPinned = "engine pull over pinned: the network takes no device memory";

class Pulled : public MpiTest {
 protected:
  static constexpr int kInts = 30000;

  Pulled() { use_own_gpu(); }

  // Both ends must take that route.
  void expect_transfer(MPI_Comm among, int ints, const std::string& route,
                       const std::string& receivers_route, Memory to = Memory::device) const {
    Message message(rank == 0 ? strided : plain, ints, rank == 0 ? Memory::device : to);
    if (rank == 0) message.fill(7);
    MPI_Barrier(comm);
    MPI_Status status{};
    if (rank == 0) MPI_Send(message.address(), message.count(), message.type(), 1, 0, among);
    if (rank == 1) MPI_Recv(message.address(), ints, MPI_INT, 0, 0, among, &status);
    EXPECT_EQ(last_route(), rank == 0 ? route : receivers_route);
    EXPECT_TRUE(message.holds(7));
    EXPECT_EQ(rank == 0 ? ints : ints_in(status), ints);
  }
  void expect_pulled(int ints = kInts) const { expect_transfer(comm, ints, kPulled, kPulled); }
  void expect_staged(MPI_Comm among, const std::string& reason) const {
    expect_transfer(among, kInts, "stage: " + reason,
                    "stage: its sender staged it, or sent from host memory");
  }

  static bool is_alone_on_its_node() {
    MPI_Comm node = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    const bool is_alone = size_of(node) == 1;
    MPI_Comm_free(&node);
    return is_alone;
  }
  std::string fast_route() const {
    return on_two_nodes && env_number("TEST_DIRECT", 0) == 0 ? kOverPinned : kPulled;
  }
  // Sends messages both ways until they take that.
  void connect() const {
    const Buffer<int> out(Memory::device, kInts);
    const Buffer<int> in(Memory::device, kInts);
    for (int is_fast = 0, tries = 0; is_fast == 0; ++tries) {
      ASSERT_LT(tries, 500) << last_route();
      if (tries > 0) usleep(10000);
      MPI_Sendrecv(out.data(), kInts, MPI_INT, peer, 0, in.data(), kInts, MPI_INT, peer, 0, comm,
                   MPI_STATUS_IGNORE);
      is_fast = last_route() == fast_route() ? 1 : 0;
      MPI_Allreduce(MPI_IN_PLACE, &is_fast, 1, MPI_INT, MPI_MIN, comm);
    }
  }

  const Shape& plain = shapes()[0];
  const Shape& strided = shape_named("vector");
  int peer = 1 - rank;
  bool on_two_nodes = is_alone_on_its_node();
};

}  // namespace test
