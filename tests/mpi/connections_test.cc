// Collectives, messages and queued calls reach peers over the same connections.
#include <fstream>
#include <set>

#include "tests/mpi/own_stream.h"

namespace test {
namespace {

class Connections : public OwnStreamTest {
 protected:
  static int shared_segments() {
    std::set<std::string> ids;
    std::ifstream maps("/proc/self/maps");
    for (std::string line, range, access, offset, device, id; std::getline(maps, line);) {
      std::istringstream(line) >> range >> access >> offset >> device >> id;
      if (line.find("/SYSV") != std::string::npos) ids.insert(id);
    }
    return static_cast<int>(ids.size());
  }

  void pass_a_message_round(MPI_Comm among) const {
    constexpr int kInts = 1 << 20;
    const Buffer<int> out(Memory::device, kInts, rank);
    const Buffer<int> in(Memory::device, kInts);
    gpu().finish_all();
    const int previous = (rank + size - 1) % size;
    MPI_Sendrecv(out.data(), kInts, MPI_INT, (rank + 1) % size, 0, in.data(), kInts, MPI_INT,
                 previous, 0, among, MPI_STATUS_IGNORE);
    EXPECT_EQ(last_route(), "engine pull over gpu");
    EXPECT_TRUE(same(in.get(), std::vector(kInts, previous)));
  }

  static void expect_queued_sum(MPI_Comm among) {
    expect_sum(among, Memory::device);
    EXPECT_THAT(last_route(), EndsWith("over gpu: queued"));
  }
  MPI_Comm queued_copy() const {
    MPI_Comm copy = MPI_COMM_NULL;
    MPI_Comm_dup(comm, &copy);
    EXPECT_EQ(set_hint(copy, "convoy_enqueue", "true"), MPI_SUCCESS);
    return copy;
  }
};

TEST_F(Connections, TakeTwoHandlesForEachPeer) {
  expect_sum(MPI_COMM_WORLD, Memory::device, 8 << 20);
  EXPECT_ENGINE();
  pass_a_message_round(comm);
  MPI_Comm queued = queued_copy();
  expect_queued_sum(queued);
  EXPECT_LE(counts().opens, 2 * (size - 1));
  MPI_Comm_free(&queued);
}

TEST_F(Connections, ServeANewCommunicatorAsTheyAre) {
  arm();
  const uint64_t opens = counts().opens;
  const int segments = shared_segments();
  ASSERT_GE(segments, size);
  for (int round = 0; round < 30; ++round) {
    MPI_Comm made = MPI_COMM_NULL;
    round % 2 == 0 ? MPI_Comm_dup(comm, &made) : MPI_Comm_split(comm, 0, rank, &made);
    expect_sum(made, Memory::device);
    EXPECT_ENGINE();
    pass_a_message_round(made);
    EXPECT_EQ(counts().opens, opens);
    EXPECT_EQ(shared_segments(), segments);
    MPI_Comm_free(&made);
  }
}

TEST_F(Connections, Let64CommunicatorsQueueTheirCalls) {
  std::vector<MPI_Comm> copies(64);
  for (MPI_Comm& copy : copies) copy = queued_copy();
  for (MPI_Comm copy : copies) expect_queued_sum(copy);
  arm();
  for (MPI_Comm& copy : copies) MPI_Comm_free(&copy);
}

}  // namespace
}  // namespace test
