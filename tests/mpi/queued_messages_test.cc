// convoy_enqueue=all.
#include <dlfcn.h>
#include <unistd.h>

#include <csignal>
#include <numeric>

#include "tests/mpi/box.h"
#include "tests/mpi/message.h"
#include "tests/mpi/own_stream.h"
#include "tests/mpi/trial.h"

namespace test {
namespace {

class Queued : public QueueTest {
 protected:
  int shift(const Message& out, const Message& in, int tag = 0) const {
    return MPI_Sendrecv(out.address(), out.count(), out.type(), next, tag, in.address(), in.count(),
                        in.type(), previous, tag, comm, MPI_STATUS_IGNORE);
  }
  void expect_to_shift(int ints = 1200) const {
    Message out(shapes()[0], ints);
    const Message in(shapes()[0], ints);
    out.fill(rank);
    gpu().finish_all();
    EXPECT_EQ(shift(out, in), MPI_SUCCESS);
    expect_queued();
    gpu().finish(stream);
    EXPECT_TRUE(in.holds(previous));
  }
};

TEST_F(Queued, MessagesHaveAnySize) {
  EXPECT_EQ(hint("convoy_enqueue"), "all");
  for (const int ints : {0, 1, 1023, 1025, 70001, 2500003}) expect_to_shift(ints);
}

TEST_F(Queued, SendsMayBeAwaitedFirst) {
  constexpr int kInts = 12 * 30000;
  Message out(shapes()[1], kInts);
  const Message in(shapes()[2], kInts);
  out.fill(rank);
  gpu().finish_all();
  MPI_Request receive = MPI_REQUEST_NULL;
  MPI_Status status;
  MPI_Irecv(in.address(), in.count(), in.type(), previous, 5, comm, &receive);
  MPI_Ssend(out.address(), out.count(), out.type(), next, 5, comm);
  MPI_Wait(&receive, &status);
  EXPECT_EQ(std::tuple(receive, status.MPI_SOURCE, status.MPI_TAG, ints_in(status)),
            std::tuple(MPI_REQUEST_NULL, previous, 5, kInts));
  gpu().finish(stream);
  EXPECT_TRUE(in.holds(previous));
}

// More than the buffers hold, received in another order than they were sent in.
TEST_F(Queued, AllSlotsMayBeInUse) {
  constexpr int kMessages = 128;
  constexpr int kInts = 9000;
  std::vector<int> values(size_t{kMessages} * kInts);
  std::iota(values.begin(), values.end(), rank);
  const Buffer<int> out(Memory::device, values);
  const Buffer<int> in(Memory::device, values.size());
  gpu().finish_all();
  std::vector<MPI_Request> requests(size_t{2} * kMessages + 1, MPI_REQUEST_NULL);
  for (ptrdiff_t i = 0; i < kMessages; ++i) {
    const ptrdiff_t tag = kMessages - 1 - i;
    MPI_Isend(out.data() + i * kInts, kInts, MPI_INT, next, static_cast<int>(i), comm,
              &requests[2 * i]);
    MPI_Irecv(in.data() + tag * kInts, kInts, MPI_INT, previous, static_cast<int>(tag), comm,
              &requests[2 * i + 1]);
  }
  MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  gpu().finish(stream);
  std::iota(values.begin(), values.end(), previous);
  EXPECT_TRUE(same(in.get(), values));
}

TEST_F(Queued, DataMayBeReplaced) {
  Message both(shapes()[1], 12000);
  both.fill(rank);
  gpu().finish_all();
  MPI_Status status;
  MPI_Sendrecv_replace(both.address(), both.count(), both.type(), next, 1, previous, 1, comm,
                       &status);
  expect_queued();
  MPI_Sendrecv(nullptr, 1, MPI_INT, MPI_PROC_NULL, 0, nullptr, 1, MPI_INT, MPI_PROC_NULL,
               MPI_ANY_TAG, comm, &status);
  EXPECT_EQ(std::pair(status.MPI_SOURCE, ints_in(status)), std::pair(int{MPI_PROC_NULL}, 0));
  gpu().finish(stream);
  EXPECT_TRUE(both.holds(previous));
}

TEST_F(Queued, CollectivesHaveEveryForm) {
  set_hint(comm, "convoy_stream", "default");
  for (const Collective collective : all_collectives()) {
    for (const Form form : kForms) {
      Trial trial{collective, comm, 1200, kCommonInts, size - 1};
      trial.in_place = form == Form::nonblocking && collective != Collective::alltoallv &&
                       collective != Collective::alltoallw;
      trial.variant.form = form;
      trial.receive_shape = &shapes()[static_cast<size_t>(form)];
      Pending pending(trial);
      for (int start = 0; start < (form == Form::persistent ? 2 : 1); ++start) {
        MPI_Request request = pending.start();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        EXPECT_THAT(last_route(), EndsWith(": queued")) << trial.describe();
        pending.check();
      }
    }
  }
}

// Rank 0 needs rank 1 to have done its part of the sum, while that waits only for a message.
TEST_F(Queued, CollectivesGoOnDuringOtherWaits) {
  if (size == 1) return;
  const Buffer<int> in(Memory::device, 300000, rank + 1);
  const Buffer<int> out(Memory::device, 300000);
  const Buffer<int> copy(Memory::device, 300000);
  gpu().finish_all();
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(in.data(), out.data(), in.count(), MPI_INT, MPI_SUM, comm, &request);
  if (rank == size - 1) MPI_Recv(copy.data(), copy.count(), MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (rank == 0) MPI_Send(out.data(), out.count(), MPI_INT, size - 1, 0, comm);
  gpu().finish(stream);
  EXPECT_TRUE(same((rank == size - 1 ? copy : out).get(), std::vector(300000, total)));
}

TEST_F(Queued, MessagesGoOnDuringACallThatIsNot) {
  Message out(shapes()[0], 1200);
  const Message in(shapes()[0], 1200);
  const Buffer<int> value(Memory::device, 1, rank + 1);
  out.fill(rank);
  gpu().finish_all();
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(in.address(), in.count(), in.type(), previous, 0, comm, &request);
  if (rank == 0) MPI_Send(out.address(), out.count(), out.type(), next, 0, comm);
  MPI_Allreduce(MPI_IN_PLACE, value.data(), 1, MPI_INT, users_sum(), comm);
  EXPECT_THAT(last_route(), EndsWith("not queued: user-defined op"));
  if (rank != 0) MPI_Send(out.address(), out.count(), out.type(), next, 0, comm);
  // That completes the receive.
  MPI_Comm_free(&comm);
  EXPECT_TRUE(in.holds(previous));
  EXPECT_EQ(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
  EXPECT_EQ(value.get()[0], total);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
}

TEST_F(Queued, GraphsOutlastAChangeOfTheKey) {
  MPI_Comm_free(&comm);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  follow(stream);
  set_hint(comm, "convoy_enqueue", "true");
  const Buffer<int> in(Memory::device, kLarge, rank + 1);
  const Buffer<int> out(Memory::device, kLarge);
  gpu().finish_all();
  void* graph = gpu().capture(stream, [&] { sum(in, out); });
  queue_all(comm);
  gpu().replay(graph, stream);
  expect_to_shift();
  EXPECT_TRUE(same(out.get(), std::vector(kLarge, total)));
}

// Only the emulator can hold a stream up, and count.
using QueuedHalo = Queued;

TEST_F(QueuedHalo, IsOneLaunchThatCanBeReplayed) {
  for (const bool packed : {true, false}) {
    for (const auto& [is_collective, form] : {std::pair(false, Form::nonblocking),
                                              {false, Form::persistent},
                                              {true, Form::blocking},
                                              {true, Form::nonblocking},
                                              {true, Form::persistent}}) {
      SCOPED_TRACE(
          text(packed, Variant{form}.function(is_collective ? "neighbor_alltoallw" : "send")));
      Box box(comm, 32, packed);
      if (is_collective) queue_all(box.graph());
      const auto step = [&, is_collective = is_collective, form = form] {
        is_collective ? box.exchange_by_collective(form) : box.exchange_by_messages(form);
      };
      step();
      gpu().finish(stream);
      box.fill(1);
      {
        const LongKernel kernel(stream);
        const emulator::Counts before = counts();
        step();
        const emulator::Counts after = counts();
        expect_queued();
        EXPECT_EQ(after.launches - before.launches, 1);
        EXPECT_EQ(after.copies + after.waits + after.allocations,
                  before.copies + before.waits + before.allocations);
      }
      EXPECT_TRUE(box.has_its_halo(1));
      void* graph = gpu().capture(stream, step);
      box.fill(2);
      gpu().replay(graph, stream);
      gpu().finish(stream);
      EXPECT_TRUE(box.has_its_halo(2));
    }
  }
}

// Each step passes its values on, and adds them up. The epoch wraps on the way.
TEST_F(QueuedHalo, AThousandReplaysNeedNoHost) {
  constexpr int kReplays = 1001;
  const Buffer<int> own(Memory::device, 1, rank + 1);
  const Buffer<int> halo(Memory::device, 1);
  const Buffer<int> all(Memory::device, 1);
  gpu().finish_all();
  void* graph = gpu().capture(stream, [&] {
    MPI_Sendrecv(own.data(), 1, MPI_INT, next, 0, halo.data(), 1, MPI_INT, previous, 0, comm,
                 MPI_STATUS_IGNORE);
    copy(own, halo);
    sum(own, all);
  });
  {
    // So no replay has begun by the time that the last has been launched.
    const LongKernel kernel(stream);
    const uint64_t waits = counts().waits;
    for (int i = 0; i < kReplays; ++i) gpu().replay(graph, stream);
    EXPECT_EQ(counts().waits, waits);
    EXPECT_EQ(look_at(all)[0], 0);
  }
  EXPECT_EQ(own.get()[0], (rank + kReplays * (size - 1)) % size + 1);
  EXPECT_EQ(all.get()[0], total);
}

using QueueRules = Queued;

TEST_F(QueueRules, AreNamedAndLeaveTheCommunicatorAsItWas) {
  const Buffer<int> data(Memory::device, 4);
  int on_host = 0;
  int flag = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  gpu().finish_all();
  const auto receive = [&](void* buffer, int source, int tag) {
    return error_class(MPI_Irecv(buffer, 1, MPI_INT, source, tag, comm, &request));
  };
  EXPECT_EQ(receive(data.data(), MPI_ANY_SOURCE, 0), MPI_ERR_RANK);
  EXPECT_EQ(receive(data.data(), 0, MPI_ANY_TAG), MPI_ERR_TAG);
  EXPECT_EQ(receive(data.data(), size, 0), MPI_ERR_RANK);
  EXPECT_EQ(receive(&on_host, 0, 0), MPI_ERR_BUFFER);
  EXPECT_EQ(
      error_class(MPI_Iallreduce(MPI_IN_PLACE, &on_host, 1, MPI_INT, MPI_SUM, comm, &request)),
      MPI_ERR_BUFFER);
  for (const int result :
       {MPI_Iprobe(0, 0, comm, &flag, MPI_STATUS_IGNORE),
        MPI_Bsend(data.data(), 1, MPI_INT, 0, 0, comm),
        MPI_Iallreduce(MPI_IN_PLACE, data.data(), 1, MPI_INT, users_sum(), comm, &request)})
    EXPECT_EQ(error_class(result), MPI_ERR_UNSUPPORTED_OPERATION);

  std::vector<MPI_Request> requests(256);
  for (int i = 0; i < 256; i += 2) {
    MPI_Irecv(nullptr, 0, MPI_INT, previous, 0, comm, &requests[i]);
    MPI_Isend(nullptr, 0, MPI_INT, next, 0, comm, &requests[i + 1]);
  }
  EXPECT_EQ(receive(data.data(), 0, 0), MPI_ERR_OTHER);
  for (const int result :
       {MPI_Test(requests.data(), &flag, MPI_STATUS_IGNORE), MPI_Cancel(requests.data()),
        MPI_Waitany(2, requests.data(), &flag, MPI_STATUS_IGNORE),
        MPI_Request_free(requests.data())})
    EXPECT_EQ(error_class(result), MPI_ERR_REQUEST);
  gpu().capture(stream,
                [&] { EXPECT_EQ(MPI_Wait(requests.data(), MPI_STATUS_IGNORE), MPI_ERR_OTHER); });
  EXPECT_EQ(MPI_Waitall(256, requests.data(), MPI_STATUSES_IGNORE), MPI_SUCCESS);
  expect_to_shift();
}

using FailingMessages = Queued;

TEST_F(FailingMessages, AreTooLongForTheirReceive) {
  Message out(shapes()[0], 50000);
  const Message in(shapes()[0], rank == 0 ? 49999 : 50000);
  out.fill(rank);
  gpu().finish_all();
  shift(out, in, 3);
  MPI_Barrier(comm);
  gpu().finish(stream);
  EXPECT_TRUE(rank != 0 || in.holds(0, 0));
  EXPECT_EQ(error_class(shift(out, in)), rank == 0 ? MPI_ERR_TRUNCATE : MPI_ERR_OTHER);
  EXPECT_EQ(MPI_Comm_free(&comm), MPI_SUCCESS);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  queue_all(comm);
  expect_to_shift();
}

TEST_F(FailingMessages, TimeOut) {
  set_hint(comm, "convoy_timeout", "1");
  if (rank == 0) MPI_Recv(nullptr, 0, MPI_INT, size - 1, 7, comm, MPI_STATUS_IGNORE);
  gpu().finish(stream);
  MPI_Barrier(MPI_COMM_WORLD);
  EXPECT_EQ(MPI_Comm_free(&comm), MPI_ERR_OTHER);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
}

TEST_F(FailingMessages, AreUnderWayDuringAReplay) {
  Message out(shapes()[0], 12);
  const Message in(shapes()[0], 12);
  out.fill(rank);
  gpu().finish_all();
  void* graph = gpu().capture(stream, [&] { shift(out, in); });
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(nullptr, 0, MPI_INT, previous, 9, comm, &request);
  MPI_Barrier(comm);
  MPI_Barrier(MPI_COMM_WORLD);
  gpu().replay(graph, stream);
  gpu().finish(stream);
  EXPECT_TRUE(in.holds(0, 0));
  EXPECT_EQ(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_OTHER);
}

using DeadPeer = Queued;

TEST_F(DeadPeer, EndsAQueuedReceive) {
  const Buffer<int> data(Memory::device, kLarge);
  expect_to_shift();
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) raise(SIGKILL);
  MPI_Recv(data.data(), kLarge, MPI_INT, 1, 0, comm, MPI_STATUS_IGNORE);
  gpu().finish(stream);
  if (MPI_Barrier(comm) == MPI_ERR_OTHER) std::printf("rank %d has its error\n", rank);
  std::fflush(stdout);
  _exit(EXIT_SUCCESS);
}

using MpichStreams = OwnStreamTest;

TEST_F(MpichStreams, QueueWhatTheirCallsAreGiven) {
  if (!mpi_has("MPIX_Stream_create")) {
    EXPECT_EQ(dlsym(RTLD_DEFAULT, "MPIX_Stream_create"), nullptr);
    return;
  }
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "type", on_rocm() ? "hipStream_t" : "cudaStream_t");
  call_by_name("MPIX_Info_set_hex", info, "value", &stream, int{sizeof stream});
  int handle = 0;
  int again = 0;
  MPI_Comm made = MPI_COMM_NULL;
  ASSERT_EQ(call_by_name("MPIX_Stream_create", info, &handle), MPI_SUCCESS);
  ASSERT_EQ(call_by_name("MPIX_Stream_comm_create", MPI_Comm{MPI_COMM_WORLD}, handle, &made),
            MPI_SUCCESS);
  MPI_Info_free(&info);
  call_by_name("MPIX_Comm_get_stream", made, 0, &again);
  EXPECT_EQ(again, handle);

  const int next = (rank + 1) % size;
  const int previous = (rank + size - 1) % size;
  MPI_Datatype type = MPI_INT;
  const Buffer<int> own(Memory::device, kLarge, rank + 1);
  const Buffer<int> first(Memory::device, kLarge);
  const Buffer<int> second(Memory::device, kLarge);
  const Buffer<int> all(Memory::device, kLarge);
  gpu().finish_all();
  void* graph = gpu().capture(stream, [&] {
    std::array<MPI_Request, 2> requests{};
    call_by_name("MPIX_Irecv_enqueue", first.data(), kLarge, type, previous, 0, made,
                 requests.data());
    call_by_name("MPIX_Send_enqueue_c", own.data(), MPI_Count{kLarge}, type, next, 0, made);
    call_by_name("MPIX_Wait_enqueue", requests.data(), MPI_STATUS_IGNORE);
    call_by_name("MPIX_Isend_enqueue", first.data(), kLarge, type, previous, 1, made, &requests[1]);
    call_by_name("MPIX_Recv_enqueue", second.data(), kLarge, type, next, 1, made,
                 MPI_STATUS_IGNORE);
    call_by_name("MPIX_Waitall_enqueue", 2, requests.data(), MPI_STATUSES_IGNORE);
    call_by_name("MPIX_Allreduce_enqueue", second.data(), all.data(), kLarge, type, MPI_Op{MPI_SUM},
                 made);
    EXPECT_THAT(last_route(), EndsWith(": queued"));
  });
  gpu().replay(graph, stream);
  // The usual calls stay as they are.
  int got = 0;
  MPI_Sendrecv(&rank, 1, type, next, 0, &got, 1, type, MPI_ANY_SOURCE, 0, made, MPI_STATUS_IGNORE);
  EXPECT_EQ(got, previous);
  MPI_Comm_set_errhandler(made, MPI_ERRORS_RETURN);
  EXPECT_EQ(error_class(call_by_name("MPIX_Send_enqueue", own.data(), 1, type, size, 0, made)),
            MPI_ERR_RANK);
  EXPECT_EQ(MPI_Comm_free(&made), MPI_SUCCESS);
  EXPECT_EQ(call_by_name("MPIX_Stream_free", &handle), MPI_SUCCESS);
  EXPECT_NE(handle, again);
  EXPECT_TRUE(same(look_at(second), std::vector(kLarge, rank + 1)));
  EXPECT_TRUE(same(look_at(all), std::vector(kLarge, total)));
  std::printf("MPICH's streams were used\n");
}

}  // namespace
}  // namespace test
