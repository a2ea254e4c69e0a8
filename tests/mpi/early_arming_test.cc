// Programs that make no blocking collective. Each test has a job to itself.
#include <fstream>
#include <sstream>

#include "tests/mpi/trial.h"

namespace test {
namespace {

std::string route_of_a_nonblocking_sum(MPI_Comm comm, Memory memory = Memory::device) {
  const Buffer<int> values(memory, kLarge, 1);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, values.data(), kLarge, MPI_INT, MPI_SUM, comm, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT_TRUE(same(values.get(), std::vector(kLarge, size_of(comm))));
  return last_route();
}

MPI_Comm duplicate_of(MPI_Comm comm) {
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Comm_dup(comm, &made);
  return made;
}

// On one rank is enough, and it need not have chosen its GPU.
// Across nodes, it must have started the driver too.
void start_with_a_driver() {
  if (env_number("OMPI_COMM_WORLD_RANK", env_number("PMI_RANK", 0)) == 1) {
    emulated();
    if (env_number("TEST_STARTS_DRIVER", 0) != 0) gpu().count();
  }
  start_mpi();
}

TEST(EarlyArming, ServesTheWorldAndWhatIsMadeOfIt) {
  start_with_a_driver();
  MPI_Comm part = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank_in() == 0 ? MPI_UNDEFINED : 0, 0, &part);
  for (MPI_Comm comm : {MPI_COMM_WORLD, part, duplicate_of(MPI_COMM_WORLD)}) {
    if (comm == MPI_COMM_NULL) continue;
    EXPECT_THAT(route_of_a_nonblocking_sum(comm), testing::MatchesRegex(usual_route()));
  }
}

TEST(EarlyArming, CostsNoThreadAcrossNodesWhileTheDriverIsOnlyLoaded) {
  start_with_a_driver();
  duplicate_of(MPI_COMM_WORLD);
  std::stringstream maps;
  maps << std::ifstream("/proc/self/maps").rdbuf();
  EXPECT_THAT(maps.str(), testing::Not(HasSubstr("libucp")));
}

TEST(EarlyArming, GivesWayToABlockingCallWhileRequestsArePending) {
  start_with_a_driver();
  expect_sum(MPI_COMM_WORLD, Memory::host);
  EXPECT_EQ(last_route(), "pass: host memory");
  const Buffer<int> values(Memory::device, kLarge, 1);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(MPI_IN_PLACE, values.data(), kLarge, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
  expect_sum(MPI_COMM_WORLD, Memory::device);
  EXPECT_ENGINE();
  EXPECT_THAT(route_of_a_nonblocking_sum(MPI_COMM_WORLD), StartsWith("engine"));
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT_TRUE(same(values.get(), std::vector(kLarge, size_of())));
}

TEST(EarlyArming, IsForFewCommunicatorsAtATime) {
  start_with_a_driver();
  std::vector<MPI_Comm> comms(16);
  for (MPI_Comm& comm : comms) comm = duplicate_of(MPI_COMM_WORLD);
  EXPECT_THAT(route_of_a_nonblocking_sum(comms[14]), StartsWith("engine"));
  EXPECT_EQ(route_of_a_nonblocking_sum(comms[15]), "stage: not armed yet");
  MPI_Comm_free(comms.data());
  EXPECT_THAT(route_of_a_nonblocking_sum(duplicate_of(MPI_COMM_WORLD)), StartsWith("engine"));
}

TEST(EarlyArming, FollowsAParentThatIsArmed) {
  start_mpi();
  expect_sum(MPI_COMM_WORLD, Memory::device);
  EXPECT_THAT(route_of_a_nonblocking_sum(duplicate_of(MPI_COMM_WORLD)), StartsWith("engine"));
}

TEST(EarlyArming, LeavesAHostProgramAlone) {
  start_mpi();
  EXPECT_THAT(route_of_a_nonblocking_sum(duplicate_of(MPI_COMM_WORLD), Memory::host),
              StartsWith("pass"));
}

TEST(TooLateToArm, IsStagedUntilTheRemedyIsTaken) {
  start_mpi();
  for (int call = 0; call < 10; ++call)
    EXPECT_EQ(route_of_a_nonblocking_sum(MPI_COMM_WORLD), "stage: not armed yet");
  MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_THAT(route_of_a_nonblocking_sum(MPI_COMM_WORLD), StartsWith("engine"));
}

// For the report.
TEST(FourCausesOfStaging, AndOneCallOnTheGpus) {
  start_mpi();
  constexpr int kCount = 1 << 18;
  expect_sum(MPI_COMM_WORLD, Memory::host, 1);
  expect_sum(MPI_COMM_WORLD, Memory::device, 2 * kCount);
  expect_sum(MPI_COMM_WORLD, Memory::device, 1);
  expect_sum(MPI_COMM_WORLD, Memory::host, Memory::device, kCount);
  const Buffer<long double> values(Memory::device, kCount / 4);
  MPI_Allreduce(MPI_IN_PLACE, values.data(), kCount / 4, MPI_LONG_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  MPI_Op op = MPI_OP_NULL;
  MPI_Op_create([](void*, void*, int*, MPI_Datatype*) {}, 1, &op);
  MPI_Allreduce(MPI_IN_PLACE, values.data(), 1, MPI_INT, op, MPI_COMM_WORLD);
}

}  // namespace
}  // namespace test
