// A call's answer, or its error, does not depend on the route that it happens to take.
#include <cmath>
#include <numeric>
#include <optional>
#include <set>

#include "tests/mpi/trial.h"

namespace test {
namespace {

class SameAnswer : public MpiTest {
 protected:
  // The last rank has host memory, and the first has the only number with its top bit set.
  template <class T>
  void expect_integers_right(MPI_Datatype type, int count) {
    const Memory memory = rank == size - 1 ? Memory::host : Memory::device;
    const auto high = static_cast<T>(T{25} << (8 * sizeof(T) - 5));
    const auto expect = [&](MPI_Op op, T own, T right) {
      const Buffer<T> in(memory, count, own);
      const Buffer<T> out(memory, count);
      MPI_Allreduce(in.data(), out.data(), count, type, op, comm);
      EXPECT_TRUE(same(out.get(), std::vector(count, right)))
          << count << " of " << sizeof(T) << " bytes";
    };
    expect(MPI_SUM, high, static_cast<T>(high * size));
    expect(MPI_MAX, rank == 0 ? high : 1, high);
    expect(MPI_MIN, rank == 0 ? high : 1, 1);
  }
};

// The launcher leaves Open MPI its AVX ops.
TEST_F(SameAnswer, OfIntegersBelowAndAboveTheThreshold) {
  for (const int count : {1, 8, 100, 1000, kLarge}) {
    expect_integers_right<uint8_t>(MPI_UINT8_T, count);
    expect_integers_right<uint16_t>(MPI_UNSIGNED_SHORT, count);
    expect_integers_right<unsigned>(MPI_UNSIGNED, count);
    expect_integers_right<unsigned long>(MPI_UNSIGNED_LONG, count);
  }
  EXPECT_THAT(last_route(), StartsWith("engine"));
  const Buffer<char> values(Memory::device, 256, 100);
  MPI_Allreduce(MPI_IN_PLACE, values.data(), 256, MPI_CHAR, MPI_SUM, comm);
  EXPECT_EQ(last_route(), "stage: small");
  EXPECT_TRUE(same(values.get(), std::vector(256, static_cast<char>(100 * size))));
}

using SameAnswerWhenStaged = SameAnswer;

TEST_F(SameAnswerWhenStaged, OfLargeIntegerReductions) {
  set_hint(comm, "convoy_backend", "mpi");
  expect_integers_right<unsigned>(MPI_UNSIGNED, kLarge);
  EXPECT_THAT(last_route(), EndsWith("left to MPI by choice"));
}

TEST_F(SameAnswer, OfAPersistentGatherWhoseInputIsThereFromTheStart) {
  const Buffer<int> own(Memory::device, 1, 10 + rank);
  const Buffer<int> all(Memory::device, size);
  MPI_Request request = MPI_REQUEST_NULL;
  Variant{Form::persistent}.call("gather", &request, own.data(), 1, MPI_INT, all.data(), 1, MPI_INT,
                                 0, comm);
  MPI_Start(&request);
  complete(request);
  MPI_Request_free(&request);
  for (int other = 0; rank == 0 && other < size; ++other) EXPECT_EQ(all.get()[other], 10 + other);
}

TEST_F(SameAnswer, OfReduceLocal) {
  const Buffer<float> in(Memory::device, 1000, 2);
  const Buffer<float> inout(Memory::device, 1000, 3);
  MPI_Reduce_local(in.data(), inout.data(), 1000, MPI_FLOAT, MPI_SUM);
  EXPECT_EQ(last_route(), "engine");
  EXPECT_TRUE(same(inout.get(), std::vector<float>(1000, 5)));
}

using SameError = SameAnswer;

TEST_F(SameError, ForATypeThatIsNotCommitted) {
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  arm();
  const Buffer<int> values(Memory::device, size_t{4} * kLarge);
  for (const int count : {3, kLarge}) {
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_Type_vector(count, 1, 2, MPI_INT, &type);
    EXPECT_EQ(error_class(MPI_Bcast(values.data(), 1, type, 0, comm)), MPI_ERR_TYPE);
    EXPECT_EQ(error_class(MPI_Send(values.data(), 1, type, rank, 0, comm)), MPI_ERR_TYPE);
    MPI_Type_commit(&type);
    EXPECT_EQ(MPI_Bcast(values.data(), 1, type, 0, comm), MPI_SUCCESS);
    MPI_Type_free(&type);
  }
  arm();
}

TEST_F(SameError, ForBuffersThatAreOne) {
  // Open MPI raises it there.
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  arm();
  const Buffer<int> values(Memory::device, kLarge);
  for (const int count : {8, kLarge}) {
    EXPECT_EQ(
        error_class(MPI_Allreduce(values.data(), values.data(), count, MPI_INT, MPI_SUM, comm)),
        MPI_ERR_BUFFER);
  }
  arm();
}

// The answer on host memory is the MPI's own, since the communicator has one rank.
TEST_F(SameError, ForBuffersThatAreOneInEveryCollective) {
  MPI_Comm self = MPI_COMM_SELF;
  MPI_Comm_set_errhandler(self, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  const auto errors_on = [&](Memory memory) {
    const Buffer<int> values(memory, 2);
    int* data = values.data();
    const int count = 2;
    const int at = 0;
    MPI_Datatype type = MPI_INT;
    std::vector errors = {MPI_Gather(data, 2, type, data, 2, type, 0, self),
                          MPI_Gatherv(data, 2, type, data, &count, &at, type, 0, self),
                          MPI_Scatter(data, 2, type, data, 2, type, 0, self),
                          MPI_Scatterv(data, &count, &at, type, data, 2, type, 0, self),
                          MPI_Allgather(data, 2, type, data, 2, type, self),
                          MPI_Allgatherv(data, 2, type, data, &count, &at, type, self),
                          MPI_Alltoallv(data, &count, &at, type, data, &count, &at, type, self),
                          MPI_Alltoallw(data, &count, &at, &type, data, &count, &at, &type, self),
                          MPI_Reduce_scatter(data, data, &count, type, MPI_SUM, self),
                          MPI_Reduce_local(data, data, 2, type, MPI_SUM)};
    for (int& error : errors) error = error_class(error);
    return errors;
  };
  EXPECT_EQ(errors_on(Memory::device), errors_on(Memory::host));
}

TEST_F(SameError, ForHostBuffersThatAreOneOnARankThatCallsAlone) {
  if (mpi_is_open_mpi() || rank != 0) return;
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  std::vector<int> data(size);
  std::vector<int> places(size);
  std::iota(places.begin(), places.end(), 0);
  const std::vector counts(size, 1);
  MPI_Request request = MPI_REQUEST_NULL;
  EXPECT_EQ(error_class(MPI_Gatherv(data.data(), 1, MPI_INT, data.data(), counts.data(),
                                    places.data(), MPI_INT, 0, comm)),
            MPI_ERR_BUFFER);
  EXPECT_EQ(
      error_class(MPI_Ialltoallv(data.data(), counts.data(), places.data(), MPI_INT, data.data(),
                                 counts.data(), places.data(), MPI_INT, comm, &request)),
      MPI_ERR_BUFFER);
}

TEST_F(SameError, NoneForAPartitionedCallWithoutData) {
  if (!mpi_has("MPI_Psend_init")) return;
  const Buffer<int> values(Memory::device, 1);
  std::vector<MPI_Request> requests(2);
  for (const int i : {0, 1}) {
    EXPECT_EQ(
        call_by_name(i == 0 ? "MPI_Psend_init" : "MPI_Precv_init", values.data(), 1, MPI_Count{0},
                     MPI_INT, rank, 0, comm, MPI_Info{MPI_INFO_NULL}, &requests[i]),
        MPI_SUCCESS);
  }
  MPI_Startall(2, requests.data());
  call_by_name("MPI_Pready", 0, requests[0]);
  for (MPI_Request& request : requests) MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (MPI_Request& request : requests) MPI_Request_free(&request);
}

// The launcher lets 96 MiB be pinned.
using RefusedPin = MpiTest;

TEST_F(RefusedPin, IsTriedAgain) {
  const auto copies_of_a_warm_call = [&](MPI_Comm among) {
    uint64_t before = 0;
    for (int call = 0; call < 20; ++call) {
      before = counts().copies;
      expect_sum(among, rank == 0 ? Memory::device : Memory::host, 1 << 18);
    }
    return counts().copies - before;
  };
  use_own_gpu();
  const uint64_t usual = copies_of_a_warm_call(MPI_COMM_WORLD);
  std::optional<RawBuffer> hog(std::in_place, Memory::pinned, 96 * kMiB - counts().pinned_memory);
  const uint64_t without_pins = copies_of_a_warm_call(comm);
  EXPECT_TRUE(rank != 0 || without_pins > usual);
  hog.reset();
  EXPECT_EQ(copies_of_a_warm_call(comm), usual);
}

std::vector<float> order_sensitive(int count) {
  std::vector<float> values(count);
  for (int i = 0; i < count; ++i) {
    const uint64_t draw = convoy::mix(convoy::mix(7, rank_in()), i);
    values[i] =
        std::ldexp(static_cast<float>(draw % 100003) / 7, static_cast<int>(draw >> 40U & 15U));
  }
  return values;
}

using HostSums = MpiTest;

TEST_F(HostSums, AreTheSameWhicheverWayTheCpusCopy) {
  const std::vector<float> in = order_sensitive(kLarge * size);
  std::set<std::vector<float>> results;
  std::set<std::string> routes;
  for (int call = 0; call < 8; ++call) {
    std::vector<float> out(size_t{kLarge} * 3);
    MPI_Reduce(in.data(), out.data(), kLarge, MPI_FLOAT, MPI_SUM, 1, comm);
    MPI_Reduce_scatter_block(in.data(), &out[kLarge], kLarge, MPI_FLOAT, MPI_SUM, comm);
    routes.insert(last_route());
    MPI_Allreduce(in.data(), &out[size_t{2} * kLarge], kLarge, MPI_FLOAT, MPI_SUM, comm);
    routes.insert(last_route());
    results.insert(out);
  }
  EXPECT_EQ(results.size(), 1);
  EXPECT_THAT(routes, testing::ElementsAre("engine bcube over host", "engine direct over host"));

  ASSERT_EQ(set_hint(comm, "convoy_timeout", "100"), MPI_SUCCESS);
  Trial{Collective::bcast, comm}.run();
  EXPECT_EQ(last_route(), "engine tree over host");
}

// The launcher compares what this prints between jobs.
using SumOrder = MpiTest;

TEST_F(SumOrder, ShowsInTheBits) {
  constexpr int kCount = 1200001;
  const std::vector<float> values = order_sensitive(kCount);
  const Buffer<float> in(Memory::device, values);
  const Buffer<float> out(Memory::device, kCount);
  std::string prints = "sums:";
  const auto note = [&] {
    uint64_t print = 0;
    for (const float sum : out.get()) print = convoy::mix(print, std::hash<float>()(sum));
    prints += text(" ", print);
  };
  for (const int count : {kLarge, kCount}) {
    MPI_Allreduce(in.data(), out.data(), count, MPI_FLOAT, MPI_SUM, comm);
    note();
    MPI_Reduce(in.data(), out.data(), count, MPI_FLOAT, MPI_SUM, 0, comm);
    note();
    MPI_Reduce_scatter_block(in.data(), out.data(), count / size, MPI_FLOAT, MPI_SUM, comm);
    note();
  }
  if (rank == 0) std::cout << text(prints, "\n", last_route(), "\n");
}

}  // namespace
}  // namespace test
