// The calls that well-known programs make, and the other ways into MPI.
#include <thread>

#include "tests/mpi/trial.h"
#include "tests/mpi/window.h"

namespace test {
namespace {

// torch.distributed's MPI back end makes every call on a worker thread, under MPI_THREAD_SERIALIZED
// at least. It passes null for a buffer that MPI ignores, as Trial does.
class Torch : public MpiTest {
 protected:
  template <class Work>
  void on_worker(const Work& work) {
    MPI_Group everyone = MPI_GROUP_NULL;
    MPI_Comm_group(comm, &everyone);
    MPI_Comm_create(comm, everyone, &group);
    MPI_Group_free(&everyone);
    std::thread(work).join();
    MPI_Comm_free(&group);
  }

  MPI_Comm group = MPI_COMM_NULL;
};

TEST_F(Torch, RunsEachCollective) {
  ASSERT_EQ(call_by_name("MPIX_Query_cuda_support"), 1);
  on_worker([&] {
    using C = Collective;
    for (const C collective : {C::bcast, C::allreduce, C::reduce, C::allgather, C::gather,
                               C::scatter, C::alltoall, C::alltoallv, C::reduce_scatter_block}) {
      for (const int ints : {kLarge, 3}) {
        Trial trial{collective, group, ints, 1, size - 1};
        trial.in_place = collective == C::allreduce || collective == C::reduce;
        if (ints != kLarge) trial.avoid_faults_of_mpi();
        trial.run();
        EXPECT_THAT(last_route(), HasSubstr(ints == kLarge ? "over gpu" : "stage"));
      }
    }
    MPI_Barrier(group);
  });
}

TEST_F(Torch, SendsAndReceivesFromAnySource) {
  on_worker([&] {
    const Buffer<float> sent(Memory::pool, kLarge, static_cast<float>(rank));
    const Buffer<float> received(Memory::pool, kLarge);
    std::vector<MPI_Request> requests(2);
    MPI_Irecv(received.data(), kLarge, MPI_FLOAT, MPI_ANY_SOURCE, 0, group, requests.data());
    MPI_Isend(sent.data(), kLarge, MPI_FLOAT, (rank + 1) % size, 0, group, &requests[1]);
    // The program's own thread polls the work, and has no current context.
    int source = -1;
    std::thread([&] { source = complete(requests, Completion::test)[0].MPI_SOURCE; }).join();
    EXPECT_EQ(source, (rank + size - 1) % size);
    EXPECT_TRUE(same(received.get(), std::vector(kLarge, static_cast<float>(source))));
  });
}

// It never calls MPI_Init.
TEST(Spawn, StagesBetweenWorldsAndUsesTheEngineWithin) {
  start_mpi();
  MPI_Comm other = MPI_COMM_NULL;
  MPI_Comm_get_parent(&other);
  const bool is_child = other != MPI_COMM_NULL;
  if (!is_child) {
    // Through env(1), as the launcher does not pass on what it gave to the parents.
    std::vector<std::string> words = {text("LD_PRELOAD=", std::getenv("LD_PRELOAD")),
                                      text("LD_LIBRARY_PATH=", std::getenv("LD_LIBRARY_PATH"))};
    const std::vector<std::string> own = testing::internal::GetArgvs();
    words.insert(words.end(), {own[0], "--gtest_filter=Spawn.*"});
    std::vector<char*> arguments(words.size() + 1);
    for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
    MPI_Comm_spawn("env", arguments.data(), 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other,
                   MPI_ERRCODES_IGNORE);
  }
  MPI_Comm both = MPI_COMM_NULL;
  MPI_Intercomm_merge(other, is_child ? 1 : 0, &both);
  expect_sum(both, Memory::device);
  EXPECT_EQ(last_route(), "stage: ranks outside MPI_COMM_WORLD");
  {
    const int rank = rank_in(both);
    const Buffer<int> exposed(Memory::device, {rank, -1});
    const Window window(Window::Flavor::created, exposed, both);
    MPI_Win_fence(0, window.handle);
    MPI_Put(exposed.data(), 1, MPI_INT, rank ^ 2, sizeof(int), 1, MPI_INT, window.handle);
    MPI_Win_fence(0, window.handle);
    EXPECT_THAT(exposed.get(), testing::ElementsAre(rank, rank ^ 2));
  }
  expect_sum(MPI_COMM_WORLD, Memory::device);
  EXPECT_ENGINE();
  MPI_Comm_free(&both);
  MPI_Comm_disconnect(&other);
}

}  // namespace
}  // namespace test
