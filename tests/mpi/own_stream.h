#pragma once

#include "tests/mpi/forms.h"

namespace test {

// For a communicator that follows a stream of the test's.
class OwnStreamTest : public MpiTest {
 protected:
  OwnStreamTest() {
    use_own_gpu();
    stream = gpu().create_stream();
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    follow(stream);
  }

  void follow(void* handle) const {
    ASSERT_EQ(set_hint(comm, "convoy_stream", text(handle).c_str()), MPI_SUCCESS);
  }
  std::string hint(const char* key) const {
    MPI_Info info = MPI_INFO_NULL;
    std::array<char, 64> value{};
    int found = 0;
    MPI_Comm_get_info(comm, &info);
    MPI_Info_get(info, key, value.size() - 1, value.data(), &found);
    MPI_Info_free(&info);
    return value.data();
  }
  // Without waiting for any stream.
  template <class T>
  static std::vector<T> look_at(const Buffer<T>& buffer) {
    std::vector<T> values(buffer.count());
    gpu().read_at_once(values.data(), buffer.data(), values.size() * sizeof(T));
    return values;
  }
  template <class T>
  void copy(const Buffer<T>& to, const Buffer<T>& from) const {
    gpu().copy_in(stream, to.data(), from.data(), from.count() * sizeof(T));
  }
  int sum(const Buffer<int>& in, const Buffer<int>& out) const {
    return MPI_Allreduce(in.data(), out.data(), in.count(), MPI_INT, MPI_SUM, comm);
  }

  // A buffer is filled in the default stream, which the communicator does not wait for.
  void arm() const {
    const Buffer<int> in(Memory::device, kLarge, rank + 1);
    const Buffer<int> out(Memory::device, kLarge);
    gpu().finish_all();
    EXPECT_EQ(sum(in, out), MPI_SUCCESS);
    EXPECT_ENGINE();
    EXPECT_TRUE(same(out.get(), std::vector(kLarge, total)));
  }

  void* stream = nullptr;
  int total = size * (size + 1) / 2;
};

// For one that also queues all its calls there.
class QueueTest : public OwnStreamTest {
 protected:
  QueueTest() { queue_all(comm); }

  void SetUp() override {
    if (emulated()) return;
    MPI_Barrier(comm);
    NEEDS_KERNELS_AT_ONCE();
  }
  void queue_all(MPI_Comm which) const {
    EXPECT_EQ(set_hint(which, "convoy_stream", text(stream).c_str()), MPI_SUCCESS);
    EXPECT_EQ(set_hint(which, "convoy_enqueue", "all"), MPI_SUCCESS);
  }
  static void expect_queued() { EXPECT_THAT(last_route(), EndsWith(": queued")); }

  int next = (rank + 1) % size;
  int previous = (rank + size - 1) % size;
};

}  // namespace test
