// convoy_enqueue, and graphs.
#include <unistd.h>

#include <csignal>
#include <optional>
#include <random>
#include <thread>

#include "tests/mpi/own_stream.h"
#include "tests/mpi/trial.h"

namespace test {
namespace {

class Enqueue : public OwnStreamTest {
 protected:
  Enqueue() { EXPECT_EQ(set_hint(comm, "convoy_enqueue", "true"), MPI_SUCCESS); }

  void SetUp() override {
    if (emulated()) return;
    MPI_Barrier(comm);
    NEEDS_KERNELS_AT_ONCE();
  }

  static void expect_queued() {
    EXPECT_THAT(last_route(), testing::MatchesRegex("engine [a-z]+ over gpu: queued"));
  }
  static MPI_Datatype every_other(int ints) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_vector(ints, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    return type;
  }
};

// In the default stream, which a Trial writes and reads in. Several calls are queued at a time.
TEST_F(Enqueue, GivesRandomCallsTheRightValues) {
  set_hint(comm, "convoy_stream", "default");
  std::mt19937_64 shared(env_number("TEST_SEED", 1));
  std::mt19937_64 own(convoy::mix(env_number("TEST_SEED", 1), rank));
  const std::array algorithms = {"auto", "auto",         "ring;tree(1)",   "bcube(2);spread",
                                 "push", "twoshot;push", "onestep;tree(2)"};
  const std::array sizes = {0, 1, 37, 1200, 4200, 30000, 200000};
  int queued = 0;
  for (int round = 0; round < env_number("TEST_ROUNDS", 60); ++round) {
    set_hint(comm, "convoy_algorithm", algorithms[shared() % algorithms.size()]);
    std::vector<Pending> pending;
    for (int call = 0; call < 4; ++call) {
      Trial trial{all_collectives()[shared() % all_collectives().size()], comm};
      trial.ints = sizes[shared() % sizes.size()];
      trial.root = static_cast<int>(shared() % size);
      trial.in_place = shared() % 3 == 0;
      trial.op = shared() % 2 == 0 ? MPI_SUM : MPI_BXOR;
      trial.seed = shared() % (1U << 30U);
      const bool any_memory = shared() % 4 == 0;
      for (Memory* memory : {&trial.input, &trial.output})
        *memory = any_memory ? static_cast<Memory>(own() % 5) : Memory::device;
      if (shared() % 2 == 0) {
        trial.unit = kCommonInts;
        trial.send_shape = &shapes()[own() % shapes().size()];
        trial.receive_shape = &shapes()[own() % shapes().size()];
      }
      const bool is_even = traits(trial.collective).shared_size;
      if (!is_even) trial.avoid_faults_of_mpi();
      pending.emplace_back(trial).start();
      if (!is_even) {
        EXPECT_THAT(last_route(), EndsWith("not queued: not all ranks know its sizes"));
      } else if (!any_memory) {
        EXPECT_THAT(last_route(), EndsWith(": queued")) << trial.describe();
        ++queued;
      }
    }
    for (Pending& each : pending) each.check();
  }
  EXPECT_GT(queued, 0);
}

TEST_F(Enqueue, AddsInTheOrderOfABlockingCall) {
  std::mt19937 random(rank);
  for (const char* algorithm : {"auto", "ring", "bcube(2)"}) {
    set_hint(comm, "convoy_algorithm", algorithm);
    for (const int count : {5000, 50000, 700000}) {
      std::vector<float> values(count);
      for (float& value : values) value = std::normal_distribution<float>()(random);
      const Buffer<float> in(Memory::device, values);
      std::vector<std::vector<float>> results;
      for (const char* enqueues : {"false", "true"}) {
        const Buffer<float> out(Memory::device, count);
        gpu().finish_all();
        set_hint(comm, "convoy_enqueue", enqueues);
        MPI_Allreduce(in.data(), out.data(), count, MPI_FLOAT, MPI_SUM, comm);
        EXPECT_THAT(last_route(), StartsWith("engine"));
        gpu().finish(stream);
        results.push_back(out.get());
      }
      expect_queued();
      EXPECT_TRUE(same(results[1], results[0])) << algorithm;
    }
  }
}

TEST_F(Enqueue, TakesMisalignedAndPaddedElements) {
  struct Pair {
    double value;
    int rank;
    int padding;
  };
  constexpr int kCount = 40000;
  std::vector<Pair> pairs(kCount);
  for (int i = 0; i < kCount; ++i) pairs[i] = {static_cast<double>((i + rank) % size), rank, 1};
  // The last element's padding lies beyond the allocation.
  const size_t bytes = kCount * sizeof(Pair) - sizeof(int);
  const size_t skew = rank == 0 ? 4 : 0;
  RawBuffer in(Memory::device, skew + bytes);
  RawBuffer out(Memory::device, skew + bytes);
  in.write(skew, pairs.data(), bytes);
  out.write(skew, std::vector(kCount, Pair{-1, -1, 77}).data(), bytes);
  gpu().finish_all();
  MPI_Allreduce(in.address() + skew, out.address() + skew, kCount, MPI_DOUBLE_INT, MPI_MINLOC,
                comm);
  expect_queued();
  gpu().finish(stream);
  out.read(skew, pairs.data(), bytes);
  for (int i = 0; i + 1 < kCount; ++i)
    ASSERT_EQ(std::tuple(pairs[i].value, pairs[i].rank, pairs[i].padding),
              std::tuple(0.0, (size - i % size) % size, 77));
}

TEST_F(Enqueue, WaitsForAHostBufferThatTheStreamFills) {
  const Buffer<int> fresh(Memory::device, kLarge, rank + 1);
  const Buffer<int> in(rank == 0 ? Memory::pinned : Memory::device, kLarge, -1);
  const Buffer<int> out(rank == 0 ? Memory::host : Memory::device, kLarge, -1);
  gpu().finish_all();
  copy(in, fresh);
  EXPECT_EQ(sum(in, out), MPI_SUCCESS);
  EXPECT_THAT(last_route(), EndsWith(rank == 0 ? "not queued: host memory" : ": queued"));
  if (rank != 0) gpu().finish(stream);
  EXPECT_TRUE(same(out.get(), std::vector(kLarge, total)));
  // Small calls on the host usually go straight to MPI.
  int value = rank + 1;
  for (int call = 0; call < 3; ++call)
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, comm);
  EXPECT_EQ(value, size);
  EXPECT_THAT(last_route(), EndsWith("not queued: host memory"));
}

TEST_F(Enqueue, ReplaysWithFreshDataBetweenDirectCalls) {
  constexpr int kInts = 3000;
  const Buffer<int> in(Memory::device, kLarge);
  const Buffer<int> out(Memory::device, kLarge);
  const Buffer<int> direct(Memory::device, kLarge);
  const Buffer<int> spread(Memory::device, 2 * kInts);
  MPI_Datatype type = every_other(kInts);
  gpu().finish_all();
  const uint64_t before =
      emulated() ? counts().allocations + counts().waits + counts().launches : 0;
  void* graph = gpu().capture(stream, [&] {
    EXPECT_EQ(sum(in, out), MPI_SUCCESS);
    expect_queued();
    EXPECT_EQ(MPI_Barrier(comm), MPI_SUCCESS);
    expect_queued();
    EXPECT_EQ(rank == 0 ? MPI_Bcast(out.data(), kInts, MPI_INT, 0, comm)
                        : MPI_Bcast(spread.data(), 1, type, 0, comm),
              MPI_SUCCESS);
    expect_queued();
  });
  EXPECT_EQ(emulated() ? counts().allocations + counts().waits + counts().launches : 0, before);
  MPI_Type_free(&type);
  for (int replay = 1; replay <= 4; ++replay) {
    const Buffer<int> fresh(Memory::device, kLarge, replay * (rank + 1));
    gpu().finish_all();
    copy(in, fresh);
    gpu().replay(graph, stream);
    // More programs than the GPU keeps.
    for (int ints = 1; ints <= 70; ++ints)
      MPI_Allreduce(out.data(), direct.data(), ints, MPI_INT, MPI_SUM, comm);
    gpu().finish(stream);
    EXPECT_TRUE(same(out.get(), std::vector(kLarge, replay * total)));
    EXPECT_EQ(direct.get()[69], replay * total * size);
    std::vector<int> expected(size_t{2} * kInts);
    for (size_t i = 0; i < expected.size() && rank != 0; i += 2) expected[i] = replay * total;
    EXPECT_TRUE(same(spread.get(), expected));
  }
}

TEST_F(Enqueue, IsAwaitedByAFree) {
  for (const bool replays : {false, true}) {
    const Buffer<int> in(Memory::device, kLarge, rank + 1);
    const Buffer<int> out(Memory::device, kLarge);
    gpu().finish_all();
    const auto call = [&] { sum(in, out); };
    replays ? gpu().replay(gpu().capture(stream, call), stream) : call();
    EXPECT_EQ(MPI_Comm_free(&comm), MPI_SUCCESS);
    EXPECT_TRUE(same(look_at(out), std::vector(kLarge, total)));
    // The next one gets the same scratch, and so does a blocking call.
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    expect_sum(comm, Memory::device);
    EXPECT_ENGINE();
    follow(stream);
    set_hint(comm, "convoy_enqueue", "true");
  }
}

// Only the emulator can hold a stream up, and count.
using HeldStream = Enqueue;

TEST_F(HeldStream, LetsAThousandCallsReturn) {
  constexpr int kCalls = 1000;
  const Buffer<int> in(Memory::device, kCalls, rank + 1);
  const Buffer<int> out(Memory::device, size_t{kCalls} * kCalls);
  gpu().finish_all();
  // One rank after another, so none can be waiting for a peer.
  for (int turn = 0; turn < rank; ++turn) MPI_Barrier(MPI_COMM_WORLD);
  {
    const LongKernel kernel(stream);
    for (int call = 0; call < kCalls; ++call) {
      ASSERT_EQ(MPI_Allreduce(in.data(), out.data() + ptrdiff_t{call} * kCalls, call + 1, MPI_INT,
                              MPI_SUM, comm),
                MPI_SUCCESS);
    }
    expect_queued();
    for (int turn = rank; turn < size; ++turn) MPI_Barrier(MPI_COMM_WORLD);
    EXPECT_THAT(look_at(out), testing::Each(0));
  }
  std::vector<int> expected(out.count());
  for (int call = 0; call < kCalls; ++call)
    std::fill_n(expected.begin() + ptrdiff_t{call} * kCalls, call + 1, total);
  EXPECT_TRUE(same(out.get(), expected));
}

// The first wrap comes after a thousand calls. Each replay's value is new, and is kept.
TEST_F(HeldStream, LetsARootRunAheadThroughAWrap) {
  const int replays = env_number("TEST_REPLAYS", 10000);
  std::vector<int> values(replays);
  for (int i = 0; i < replays; ++i) values[i] = 7 * i + 1;
  const Buffer<int> history(Memory::device, rank == 0 ? values : std::vector<int>(replays));
  const Buffer<int> value(Memory::device, 1);
  gpu().finish_all();
  void* graph = gpu().capture(stream, [&] { MPI_Bcast(value.data(), 1, MPI_INT, 0, comm); });
  std::optional<LongKernel> late;
  if (rank == size - 1) late.emplace(stream);
  for (int i = 0; i < replays; ++i) {
    if (rank == 0) gpu().copy_in(stream, value.data(), history.data() + i, sizeof(int));
    gpu().replay(graph, stream);
    if (rank != 0) gpu().copy_in(stream, history.data() + i, value.data(), sizeof(int));
  }
  MPI_Barrier(MPI_COMM_WORLD);
  late.reset();
  gpu().finish(stream);
  EXPECT_TRUE(same(history.get(), values));
}

// A cleared inbox looks like packets of the first epoch after the wrap.
TEST_F(HeldStream, FindsNoStalePacketsAfterAWrap) {
  const Buffer<int> value(Memory::device, 2000, rank + 1);
  gpu().finish_all();
  for (int call = 0; call < 1000; ++call) MPI_Barrier(comm);
  gpu().finish(stream);
  std::optional<LongKernel> late;
  if (rank == 0) late.emplace(stream);
  MPI_Bcast(value.data(), value.count(), MPI_INT, 0, comm);
  MPI_Barrier(MPI_COMM_WORLD);
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  late.reset();
  gpu().finish(stream);
  EXPECT_THAT(value.get(), testing::Each(1));
}

TEST_F(HeldStream, KeepsTheOrderOfCallsWhenItIsChanged) {
  const Buffer<int> in(Memory::device, kLarge, rank + 1);
  const Buffer<int> middle(Memory::device, kLarge);
  const Buffer<int> out(Memory::device, kLarge);
  gpu().finish_all();
  LongKernel kernel(stream);
  sum(in, middle);
  void* other = gpu().create_stream();
  follow(other);
  sum(middle, out);
  expect_queued();
  MPI_Barrier(MPI_COMM_WORLD);
  kernel.end();
  gpu().finish(other);
  EXPECT_TRUE(same(out.get(), std::vector(kLarge, size * total)));
}

// The host has then seen the ticket of the first call, but not the end of its kernel.
TEST_F(HeldStream, LeavesNothingUnwrittenForACallInTheNextStream) {
  const Buffer<int> first(Memory::device, 1, 1);
  const Buffer<int> second(Memory::device, 1, 2);
  const Buffer<int> out(Memory::device, 1);
  const Buffer<int> later(Memory::device, 1);
  void* other = gpu().create_stream();
  gpu().finish_all();
  sum(first, out);
  usleep(100000);
  follow(other);
  sum(second, later);
  expect_queued();
  gpu().finish(other);
  EXPECT_TRUE(same(later.get(), std::vector(1, 2 * size)));
}

TEST_F(HeldStream, HoldsABarrierUp) {
  const Buffer<int> ones(Memory::device, 1, 1);
  const Buffer<int> passed(Memory::device, 1);
  gpu().finish_all();
  std::optional<LongKernel> late;
  if (rank == 0) late.emplace(stream);
  MPI_Barrier(comm);
  copy(passed, ones);
  MPI_Barrier(comm);
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  EXPECT_EQ(look_at(passed)[0], 0);
  MPI_Barrier(MPI_COMM_WORLD);
  late.reset();
  gpu().finish(stream);
  EXPECT_EQ(look_at(passed)[0], 1);
}

TEST_F(HeldStream, CostsOneLaunchAndFiveCalls) {
  for (const int ints : {2 * size, 256 * size, 65536 * size}) {
    const Buffer<int> in(Memory::device, ints, 1);
    const Buffer<int> out(Memory::device, ints);
    const int each = ints / size;
    gpu().finish_all();
    const LongKernel kernel(stream);
    for (const std::function<void()>& call : std::vector<std::function<void()>>{
             [&] { sum(in, out); },
             [&] { MPI_Reduce(in.data(), out.data(), ints, MPI_INT, MPI_MAX, 0, comm); },
             [&] { MPI_Reduce_scatter_block(in.data(), out.data(), each, MPI_INT, MPI_SUM, comm); },
             [&] { MPI_Allgather(in.data(), each, MPI_INT, out.data(), each, MPI_INT, comm); },
             [&] { MPI_Bcast(out.data(), ints, MPI_INT, 0, comm); },
             [&] { MPI_Gather(in.data(), each, MPI_INT, out.data(), each, MPI_INT, 0, comm); },
             [&] { MPI_Scatter(in.data(), each, MPI_INT, out.data(), each, MPI_INT, 0, comm); },
             [&] { MPI_Alltoall(in.data(), each, MPI_INT, out.data(), each, MPI_INT, comm); },
             [&] { MPI_Barrier(comm); }}) {
      call();
      const emulator::Counts before = counts();
      call();
      const emulator::Counts after = counts();
      expect_queued();
      EXPECT_EQ(after.launches - before.launches, 1);
      EXPECT_LE(after.calls + after.stream_queries - before.calls - before.stream_queries, 5);
      EXPECT_LE(after.parameter_bytes - before.parameter_bytes, 256);
      EXPECT_EQ(after.allocations + after.copies + after.waits,
                before.allocations + before.copies + before.waits);
    }
  }
}

TEST_F(HeldStream, IsAwaitedByMpiFinalize) {
  const Buffer<int> in(Memory::device, kLarge, rank + 1);
  const Buffer<int> out(Memory::device, kLarge);
  gpu().finish_all();
  LongKernel kernel(stream);
  sum(in, out);
  std::thread timer([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(100 * rank));
    kernel.end();
  });
  EXPECT_EQ(MPI_Finalize(), MPI_SUCCESS);
  EXPECT_TRUE(same(look_at(out), std::vector(kLarge, total)));
  timer.join();
  // The fixture would free the communicator.
  _exit(HasFailure() ? EXIT_FAILURE : EXIT_SUCCESS);
}

// TEST_WHY is the reason.
using NotQueued = Enqueue;

TEST_F(NotQueued, CallsWaitForTheStream) {
  const std::string why = std::getenv("TEST_WHY");
  MPI_Op op = why == "user-defined op" ? users_sum() : MPI_SUM;
  const Buffer<int> fresh(Memory::device, kLarge, rank + 1);
  for (const Memory memory : {Memory::device, Memory::pinned}) {
    for (const int count : {1, kLarge}) {
      const Buffer<int> values(memory, kLarge, -1);
      gpu().finish_all();
      const auto call = [&] {
        return MPI_Allreduce(MPI_IN_PLACE, values.data(), count, MPI_INT, op, comm);
      };
      gpu().capture(stream, [&] { EXPECT_EQ(call(), MPI_ERR_OTHER); });
      copy(values, fresh);
      EXPECT_EQ(call(), MPI_SUCCESS);
      EXPECT_THAT(last_route(), EndsWith("not queued: " + why));
      EXPECT_EQ(look_at(values)[count - 1], total);
    }
  }
  EXPECT_EQ(MPI_Barrier(comm), MPI_SUCCESS);
}

TEST_F(NotQueued, HostMemoryCannotBeCaptured) {
  const Buffer<int> in(Memory::host, kLarge, rank + 1);
  const Buffer<int> out(Memory::device, kLarge);
  gpu().finish_all();
  if (rank == 0) gpu().capture(stream, [&] { EXPECT_EQ(sum(in, out), MPI_ERR_OTHER); });
  EXPECT_EQ(sum(in, out), MPI_SUCCESS);
  EXPECT_TRUE(same(look_at(out), std::vector(kLarge, total)));
}

using OldRocm = Enqueue;

TEST_F(OldRocm, QueuesCallsButCapturesNone) {
  const Buffer<int> in(Memory::device, kLarge, rank + 1);
  const Buffer<int> out(Memory::device, kLarge);
  gpu().finish_all();
  gpu().capture(stream, [&] { EXPECT_EQ(sum(in, out), MPI_ERR_OTHER); });
  EXPECT_EQ(sum(in, out), MPI_SUCCESS);
  expect_queued();
  gpu().finish(stream);
  EXPECT_TRUE(same(look_at(out), std::vector(kLarge, total)));
}

using FailingQueue = Enqueue;

TEST_F(FailingQueue, TimesOutInAReplay) {
  set_hint(comm, "convoy_timeout", "1");
  const Buffer<int> values(Memory::device, kLarge, 1);
  const Buffer<int> out(Memory::device, kLarge);
  gpu().finish_all();
  void* graph = gpu().capture(stream, [&] { sum(values, out); });
  for (int replay = 0; replay < 5 && rank != 1; ++replay) gpu().replay(graph, stream);
  gpu().finish(stream);
  MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_EQ(sum(values, out), MPI_ERR_OTHER);
  EXPECT_EQ(MPI_Barrier(comm), MPI_ERR_OTHER);
  EXPECT_EQ(MPI_Comm_free(&comm), MPI_SUCCESS);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  set_hint(comm, "convoy_enqueue", "true");
  expect_sum(comm, Memory::device);
  expect_queued();
}

TEST_F(FailingQueue, IsReportedByAFree) {
  set_hint(comm, "convoy_timeout", "1");
  if (rank != 1) MPI_Barrier(comm);
  gpu().finish(stream);
  MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_EQ(MPI_Comm_free(&comm), MPI_ERR_OTHER);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
}

TEST_F(FailingQueue, OutlivesADeadPeer) {
  if (rank == 1) raise(SIGKILL);
  MPI_Barrier(comm);
  gpu().finish(stream);
  EXPECT_EQ(MPI_Barrier(comm), MPI_ERR_OTHER);
  std::printf("rank %d has its error\n", rank);
  std::fflush(stdout);
  _exit(EXIT_SUCCESS);
}

}  // namespace
}  // namespace test
