// Point-to-point calls on device memory, round a ring of ranks.
#include <numeric>

#include "tests/mpi/message.h"

namespace test {
namespace {

class Messages : public MpiTest {
 protected:
  // The arguments after the datatype are the same in both widths.
  template <class... Rest>
  static int call(const std::string& name, bool wide, const Message& message, Rest... rest) {
    return wide ? call_by_name(name + "_c", message.address(), MPI_Count{message.count()},
                               message.type(), rest...)
                : call_by_name(name, message.address(), message.count(), message.type(), rest...);
  }

  const Shape& plain = shapes()[0];
  const Shape& strided = shape_named("vector");
  int next = (rank + 1) % size;
  int previous = (rank + size - 1) % size;
};

TEST_F(Messages, GoInEveryModeAndForm) {
  std::vector<char> attached(4 * kMiB);
  MPI_Buffer_attach(attached.data(), static_cast<int>(attached.size()));
  int turn = 0;
  for (const char* mode : {"send", "bsend", "ssend", "rsend"}) {
    for (const Variant& variant : all_variants()) {
      const std::string name = Variant{variant.form}.function(mode);
      SCOPED_TRACE(name);
      const int ints = ++turn % 2 == 0 ? 60000 : 24;
      Message sent(shapes()[(turn + rank) % shapes().size()], ints);
      const Message received(shapes()[(3 * turn) % shapes().size()], ints);
      sent.fill(rank);
      std::vector<MPI_Request> requests(2, MPI_REQUEST_NULL);
      call("MPI_Irecv", variant.wide, received, previous, turn, comm, requests.data());
      MPI_Barrier(comm);
      if (variant.form == Form::blocking) {
        call(name, variant.wide, sent, next, turn, comm);
      } else {
        call(name, variant.wide, sent, next, turn, comm, &requests[1]);
      }
      if (ints == 24) {
        const bool stays = size == 1 && std::string(mode) != "bsend";
        EXPECT_EQ(last_route(), stays ? "engine pull over gpu" : "stage: small");
      }
      if (variant.form == Form::persistent) MPI_Start(&requests[1]);
      EXPECT_EQ(ints_in(complete(requests, completion_number(turn))[0]), ints);
      EXPECT_TRUE(received.holds(previous));
      if (variant.form == Form::persistent) MPI_Request_free(&requests[1]);
    }
  }
  void* address = nullptr;
  int bytes = 0;
  MPI_Buffer_detach(static_cast<void*>(&address), &bytes);
}

TEST_F(Messages, MatchHostBuffersOfEveryShape) {
  for (const Shape& shape : shapes()) {
    for (const auto& [from, to] :
         {std::pair(Memory::host, Memory::pool), std::pair(Memory::managed, Memory::host)}) {
      Message sent(shape, 48, from);
      const Message received(strided, 48, to);
      sent.fill(rank);
      MPI_Sendrecv(sent.address(), sent.count(), sent.type(), next, 0, received.address(),
                   received.count(), received.type(), previous, 0, comm, MPI_STATUS_IGNORE);
      EXPECT_TRUE(received.holds(previous)) << shape.name;
    }
  }
}

TEST_F(Messages, ThatAreShortLeaveTheRestAlone) {
  for (const std::string name : {"MPI_Recv", "MPI_Irecv", "MPI_Mrecv", "MPI_Imrecv"}) {
    for (const bool wide : {false, true}) {
      // It ends within an element of the receiver's type.
      Message sent(plain, 9);
      const Message received(strided, 48);
      sent.fill(rank);
      std::vector<MPI_Request> requests(2, MPI_REQUEST_NULL);
      MPI_Isend(sent.address(), 9, MPI_INT, next, 7, comm, &requests[1]);
      MPI_Status status{};
      void* last = name[4] == 'I' ? static_cast<void*>(requests.data()) : &status;
      if (name == "MPI_Recv" || name == "MPI_Irecv") {
        call(name, wide, received, previous, MPI_ANY_TAG, comm, last);
      } else {
        MPI_Message matched = MPI_MESSAGE_NULL;
        MPI_Mprobe(previous, MPI_ANY_TAG, comm, &matched, MPI_STATUS_IGNORE);
        call(name, wide, received, &matched, last);
      }
      const MPI_Status waited = complete(requests, Completion::wait_all)[0];
      if (name[4] == 'I') status = waited;
      EXPECT_TRUE(received.holds(previous, 9)) << name;
      int elements = 0;
      MPI_Get_elements(&status, received.type(), &elements);
      EXPECT_EQ(elements, 9);
      EXPECT_EQ(status.MPI_TAG, 7);
    }
  }
}

TEST_F(Messages, ReplaceTheirBuffer) {
  Message message(strided, 6000);
  message.fill(rank);
  MPI_Status status{};
  for (const bool wide : {false, true}) {
    call("MPI_Sendrecv_replace", wide, message, next, 0, previous, 0, comm, &status);
  }
  EXPECT_EQ(ints_in(status), 6000);
  EXPECT_TRUE(message.holds((rank + 2 * size - 2) % size));
  call("MPI_Sendrecv_replace", false, message, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, comm, &status);
  EXPECT_TRUE(message.holds((rank + 2 * size - 2) % size));
}

TEST_F(Messages, ThatPersistCarryNewDataEachTime) {
  Message sent(strided, 600);
  const Message received(plain, 600);
  std::vector<MPI_Request> requests(2);
  MPI_Recv_init(received.address(), 600, MPI_INT, previous, 0, comm, requests.data());
  MPI_Send_init(sent.address(), sent.count(), sent.type(), next, 0, comm, &requests[1]);
  for (int how = 0; how < kCompletions; ++how) {
    sent.fill(rank + how);
    MPI_Startall(2, requests.data());
    complete(requests, completion_number(how));
    EXPECT_TRUE(received.holds(previous + how));
  }
  for (MPI_Request& request : requests) MPI_Request_free(&request);
}

TEST_F(Messages, ThatAreCancelledWriteNothing) {
  const Message received(plain, 12);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(received.address(), 12, MPI_INT, previous, 0, comm, &request);
  MPI_Cancel(&request);
  const MPI_Status status = complete(request);
  int cancelled = 0;
  MPI_Test_cancelled(&status, &cancelled);
  EXPECT_EQ(cancelled, 1);
  EXPECT_TRUE(received.holds(0, 0));
}

TEST_F(Messages, ArriveThoughTheirRequestsAreFreed) {
  Message sent(strided, 600);
  const Message received(plain, 600);
  sent.fill(rank);
  std::array<MPI_Request, 2> requests{};
  MPI_Irecv(received.address(), 600, MPI_INT, previous, 0, comm, requests.data());
  MPI_Request_free(requests.data());
  MPI_Barrier(comm);
  MPI_Issend(sent.address(), sent.count(), sent.type(), next, 0, comm, &requests[1]);
  MPI_Request_free(&requests[1]);
  EXPECT_THAT(requests, testing::Each(MPI_REQUEST_NULL));
  MPI_Sendrecv(nullptr, 0, MPI_INT, next, 0, &next, 0, MPI_INT, previous, 0, comm,
               MPI_STATUS_IGNORE);
  EXPECT_TRUE(received.holds(previous));
  // Only this tells the sender that it may free its buffer.
  MPI_Barrier(comm);
}

TEST_F(Messages, AreInPlaceOnceTheirStatusSaysSo) {
  Message sent(plain, 12);
  Message received(plain, 12);
  sent.fill(rank);
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(received.address(), 12, MPI_INT, previous, 0, comm, &request);
  MPI_Send(sent.address(), 12, MPI_INT, next, 0, comm);
  for (int flag = 0; flag == 0;) MPI_Request_get_status(request, &flag, MPI_STATUS_IGNORE);
  EXPECT_TRUE(received.holds(previous));
  // The buffer is the program's again.
  received.fill(77);
  EXPECT_TRUE(received.holds(77));
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  EXPECT_TRUE(received.holds(77));
}

TEST_F(Messages, ThatAreTooLongGiveMpisError) {
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);  // MPICH 4.0 raises it there
  // From the host, so that MPI carries it.
  const Buffer<int> sent(Memory::host, 8, 1);
  const Buffer<int> received(Memory::device, 8, 0);
  std::array<MPI_Request, 2> requests{};
  MPI_Irecv(received.data(), 4, MPI_INT, previous, 0, comm, requests.data());
  MPI_Isend(sent.data(), 8, MPI_INT, next, 0, comm, &requests[1]);
  complete(requests[1]);
  MPI_Status status{};
  EXPECT_EQ(MPI_Waitall(1, requests.data(), &status), MPI_ERR_IN_STATUS);
  int error = 0;
  MPI_Error_class(status.MPI_ERROR, &error);
  EXPECT_EQ(error, MPI_ERR_TRUNCATE);
  EXPECT_THAT(received.get(),
              testing::ElementsAre(testing::_, testing::_, testing::_, testing::_, 0, 0, 0, 0));
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
}

TEST_F(Messages, GoBothWaysAtOnceWhereMpiAllows) {
  if (!mpi_has("PMPI_Isendrecv")) GTEST_SKIP() << "needs MPI 4";
  Message sent(strided, 12);
  const Message received(strided, 24);
  sent.fill(rank);
  MPI_Request request = MPI_REQUEST_NULL;
  call("MPI_Isendrecv", false, sent, next, 0, received.address(), received.count(), received.type(),
       previous, 0, comm, &request);
  complete(request);
  EXPECT_TRUE(received.holds(previous, 12));
  call("MPI_Isendrecv_replace", true, sent, next, 0, previous, 0, comm, &request);
  complete(request);
  EXPECT_TRUE(sent.holds(previous));
}

TEST_F(Messages, ArePackedAsMpiPacksThem) {
  for (const Shape& shape : shapes()) {
    for (const Memory memory : {Memory::device, Memory::host}) {
      Message message(shape, 24);
      message.fill(rank);
      const Buffer<char> packed(memory, 100);
      int position = 3;
      call("MPI_Pack", false, message, packed.data(), 100, &position, comm);
      EXPECT_THAT(last_route(), StartsWith(memory == Memory::host ? "stage" : "engine"));
      EXPECT_EQ(position, 99);

      const Message by_mpi(strided, 24, Memory::host);
      position = 3;
      MPI_Unpack(packed.get().data(), 100, &position, by_mpi.address(), by_mpi.count(),
                 by_mpi.type(), comm);
      EXPECT_TRUE(by_mpi.holds(rank));

      const Message by_convoy(shape, 24);
      MPI_Count wide_position = 3;
      call_by_name("MPI_Unpack_c", packed.data(), MPI_Count{100}, &wide_position,
                   by_convoy.address(), MPI_Count{by_convoy.count()}, by_convoy.type(), comm);
      EXPECT_EQ(wide_position, 99);
      EXPECT_TRUE(by_convoy.holds(rank));
    }
  }
}

// The launcher adds a library that says that the MPI is GPU-aware. For managed memory, that is
// true.
using AwareMpi = Messages;

TEST_F(AwareMpi, GetsPointToPointCallsButNoCollective) {
  const Buffer<int> value(Memory::managed, 1);
  *value.data() = rank;
  MPI_Sendrecv_replace(value.data(), 1, MPI_INT, next, 0, previous, 0, comm, MPI_STATUS_IGNORE);
  EXPECT_EQ(*value.data(), previous);
  EXPECT_EQ(last_route(), "");
  expect_sum(comm, Memory::managed, 1);
  EXPECT_EQ(last_route(), "stage: small");
}

// It only seems to be.
using UnawareMpi = Messages;

TEST_F(UnawareMpi, GetsNoDevicePointer) {
  const Buffer<int> value(Memory::device, 1, rank);
  MPI_Sendrecv_replace(value.data(), 1, MPI_INT, next, 0, previous, 0, comm, MPI_STATUS_IGNORE);
  EXPECT_EQ(value.get()[0], previous);
  EXPECT_EQ(last_route(), "stage: small");
}

// Only the ends are looked at.
using HugeMessage = MpiTest;

TEST_F(HugeMessage, OfOver4GiBArrives) {
  constexpr size_t kCount = 4 * convoy::kGiB / sizeof(double) + 1000;
  RawBuffer buffer(Memory::device, kCount * sizeof(double));
  for (const size_t at : {size_t{0}, kCount - 1}) {
    const auto value = static_cast<double>(rank == 0 ? at + 1 : 0);
    buffer.write(at * sizeof value, &value, sizeof value);
  }
  MPI_Status status{};
  if (rank == 0) MPI_Send(buffer.address(), kCount, MPI_DOUBLE, 1, 0, comm);
  if (rank == 1) {
    MPI_Recv(buffer.address(), kCount, MPI_DOUBLE, 0, 0, comm, &status);
    int count = 0;
    MPI_Get_count(&status, MPI_DOUBLE, &count);
    EXPECT_EQ(count, kCount);
  }
  for (const size_t at : {size_t{0}, kCount - 1}) {
    double value = 0;
    buffer.read(at * sizeof value, &value, sizeof value);
    EXPECT_EQ(value, at + 1);
  }
}

}  // namespace
}  // namespace test
