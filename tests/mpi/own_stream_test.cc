// convoy_stream alone. Only the emulator can keep a kernel running at will.
#include "tests/mpi/own_stream.h"

#include <optional>
#include <utility>

#include "tests/mpi/trial.h"

namespace test {
namespace {

class OwnStream : public OwnStreamTest {
 protected:
  // The call gets input that only the stream brings, while the default stream stands still.
  void expect_to_follow(int count, int expected, const std::function<void(int*, int*)>& call) {
    const Buffer<int> fresh(Memory::device, count, rank + 1);
    const Buffer<int> stale(Memory::device, count, -7);
    const Buffer<int> in(Memory::device, count, -1);
    const Buffer<int> out(Memory::device, count, -1);
    gpu().finish_all();
    const LongKernel unrelated;
    copy(in, fresh);
    copy(out, stale);
    call(in.data(), out.data());
    gpu().finish(stream);
    EXPECT_TRUE(same(look_at(out), std::vector(count, expected))) << last_route();
  }

  int next = (rank + 1) % size;
  int previous = (rank + size - 1) % size;
};

TEST_F(OwnStream, IsFollowedByCollectives) {
  arm();
  for (const Form form : kForms) {
    for (const int count : {1, kLarge}) {
      expect_to_follow(count, total, [&](int* in, int* out) {
        MPI_Request request = MPI_REQUEST_NULL;
        Variant{form}.call("allreduce", &request, in, out, count, MPI_Datatype{MPI_INT},
                           MPI_Op{MPI_SUM}, comm);
        if (form == Form::persistent) MPI_Start(&request);
        if (form != Form::blocking) complete(request);
        EXPECT_THAT(last_route(), StartsWith(count == 1 ? "stage" : "engine"));
        if (form == Form::persistent) MPI_Request_free(&request);
      });
    }
  }
  expect_to_follow(kLarge, total, [&](int* in, int* out) {
    MPI_Allreduce(in, out, kLarge, MPI_INT, users_sum(), comm);
  });
}

TEST_F(OwnStream, IsFollowedByMessages) {
  const std::array sizes = {size};
  const std::array periodic = {1};
  MPI_Comm ring = MPI_COMM_NULL;
  MPI_Cart_create(comm, 1, sizes.data(), periodic.data(), 0, &ring);
  set_hint(ring, "convoy_stream", text(stream).c_str());
  for (const int count : {2, 2 * kLarge}) {
    expect_to_follow(count, previous + 1, [&](int* in, int* out) {
      MPI_Sendrecv(in, count, MPI_INT, next, 0, out, count, MPI_INT, previous, 0, comm,
                   MPI_STATUS_IGNORE);
    });
    expect_to_follow(count, previous + 1, [&](int* in, int* out) {
      MPI_Request request = MPI_REQUEST_NULL;
      MPI_Message message = MPI_MESSAGE_NULL;
      MPI_Isend(in, count, MPI_INT, next, 0, comm, &request);
      MPI_Mprobe(previous, 0, comm, &message, MPI_STATUS_IGNORE);
      MPI_Mrecv(out, count, MPI_INT, &message, MPI_STATUS_IGNORE);
      complete(request);
    });
    expect_to_follow(count, rank + 1, [&](int* in, int* out) {
      int position = 0;
      MPI_Pack(in, count, MPI_INT, out, count * static_cast<int>(sizeof(int)), &position, comm);
    });
    // With two ranks, both neighbours are the same.
    for (int call = 0; call < 3 && size == 2; ++call) {
      expect_to_follow(count, next + 1, [&](int* in, int* out) {
        MPI_Neighbor_alltoall(in, count / 2, MPI_INT, out, count / 2, MPI_INT, ring);
      });
    }
  }
  MPI_Comm_free(&ring);
}

TEST_F(OwnStream, CanBeChangedUnderAPersistentRequest) {
  const Buffer<int> fresh(Memory::device, kLarge, rank + 1);
  const Buffer<int> in(Memory::device, kLarge);
  const Buffer<int> out(Memory::device, kLarge);
  const Buffer<int> received(Memory::device, kLarge);
  std::vector<MPI_Request> requests(3);
  Variant{Form::persistent}.call("allreduce", requests.data(), in.data(), out.data(), kLarge,
                                 MPI_Datatype{MPI_INT}, MPI_Op{MPI_SUM}, comm);
  MPI_Recv_init(received.data(), kLarge, MPI_INT, previous, 0, comm, &requests[1]);
  MPI_Send_init(in.data(), kLarge, MPI_INT, next, 0, comm, &requests[2]);
  gpu().finish_all();
  gpu().destroy_stream(std::exchange(stream, gpu().create_stream()));
  follow(stream);
  copy(in, fresh);
  MPI_Startall(3, requests.data());
  complete(requests, Completion::wait_all);
  EXPECT_TRUE(same(look_at(out), std::vector(kLarge, total)));
  EXPECT_TRUE(same(look_at(received), std::vector(kLarge, previous + 1)));
  for (MPI_Request& request : requests) MPI_Request_free(&request);
}

TEST_F(OwnStream, MayBelongToAnotherGpu) {
  arm();
  const int own = use_own_gpu();
  for (const int count : {1, kLarge}) {
    const Buffer<int> fresh(Memory::device, count, rank + 1);
    const Buffer<int> in(Memory::device, count, -1);
    const Buffer<int> out(Memory::device, count, -1);
    gpu().finish_all();
    use_gpu(own + size);
    stream = gpu().create_stream();
    copy(in, fresh);
    use_gpu(own);
    follow(stream);
    EXPECT_EQ(sum(in, out), MPI_SUCCESS);
    EXPECT_TRUE(same(look_at(out), std::vector(count, total)));
  }
}

TEST_F(OwnStream, MayBeNoneOrDefaultAndDiffer) {
  const Buffer<int> in(Memory::device, kLarge, rank + 1);
  const Buffer<int> out(Memory::device, kLarge);
  ASSERT_EQ(set_hint(comm, "convoy_stream", rank == 0 ? " None" : "default"), MPI_SUCCESS);
  EXPECT_EQ(hint("convoy_stream"), rank == 0 ? "none" : "default");
  if (rank == 0) gpu().finish_all();
  std::optional<LongKernel> unrelated;
  if (rank == 0) unrelated.emplace();
  EXPECT_EQ(sum(in, out), MPI_SUCCESS);
  EXPECT_ENGINE();
  EXPECT_TRUE(same(look_at(out), std::vector(kLarge, total)));
}

using BadStream = OwnStream;

TEST_F(BadStream, IsRefusedOnEveryRank) {
  EXPECT_EQ(hint("convoy_stream"), text(stream));
  EXPECT_EQ(hint("convoy_enqueue"), "false");
  for (const char* bad :
       {"0x", "0xg", "12345", "0x12 34", "0x-1", "stream", "0x1ffffffffffffffff", "0x10"}) {
    EXPECT_EQ(set_hint(comm, "convoy_stream", rank == 1 ? bad : "none"), MPI_ERR_INFO_VALUE) << bad;
    EXPECT_EQ(hint("convoy_stream"), text(stream));
  }
  EXPECT_EQ(set_hint(comm, "convoy_enqueue", rank == 1 ? "true" : "false"), MPI_ERR_INFO_VALUE);
  for (const char* default_stream : {"0x0", "(nil)", "0X00"}) {
    EXPECT_EQ(set_hint(comm, "convoy_stream", default_stream), MPI_SUCCESS);
    EXPECT_EQ(hint("convoy_stream"), "0x0");
  }
  expect_sum(comm, Memory::device);
}

TEST_F(BadStream, IsOneThatIsBeingCaptured) {
  arm();
  const Buffer<int> in(Memory::device, kLarge, rank + 1);
  const Buffer<int> out(Memory::device, kLarge);
  gpu().finish_all();
  // Only one rank tries, so the others must not notice.
  if (rank == 0) {
    gpu().capture(stream, [&] {
      EXPECT_EQ(sum(in, out), MPI_ERR_OTHER);
      EXPECT_EQ(MPI_Send(in.data(), kLarge, MPI_INT, next, 0, comm), MPI_ERR_OTHER);
    });
  }
  EXPECT_EQ(sum(in, out), MPI_SUCCESS);
  EXPECT_TRUE(same(look_at(out), std::vector(kLarge, total)));
}

}  // namespace
}  // namespace test
