// Datatypes whose parts lie far apart, or deep down.
#include <numeric>

#include "tests/mpi/forms.h"

namespace test {
namespace {

constexpr int kBody = 100;

// An int on the heap, an array on the GPU, and an int on the stack.
class Scattered {
 public:
  explicit Scattered(int value) : tail_(value), body_(Memory::device, kBody, value) {
    *head_ = value;
  }
  ~Scattered() {
    for (MPI_Datatype& type : types_) MPI_Type_free(&type);
  }
  Scattered(const Scattered&) = delete;
  Scattered& operator=(const Scattered&) = delete;

  int* head() const { return head_.get(); }
  MPI_Datatype type_from(const void* base) {
    const auto from_base = [&](const void* part) -> MPI_Aint {
      return static_cast<MPI_Aint>(reinterpret_cast<uintptr_t>(part) -
                                   reinterpret_cast<uintptr_t>(base));
    };
    const std::array places = {from_base(head()), from_base(body_.data()), from_base(&tail_)};
    MPI_Type_create_hindexed(3, std::array{1, kBody, 1}.data(), places.data(), MPI_INT,
                             &types_.emplace_back());
    MPI_Type_commit(&types_.back());
    return types_.back();
  }
  void expect(int value) const {
    EXPECT_EQ(*head_, value);
    EXPECT_TRUE(same(body_.get(), std::vector(kBody, value)));
    EXPECT_EQ(tail_, value);
  }

 private:
  std::unique_ptr<int> head_ = std::make_unique<int>();
  int tail_;
  Buffer<int> body_;
  std::vector<MPI_Datatype> types_;
};

class Addresses : public MpiTest {
 protected:
  // From a host object, and from MPI_BOTTOM.
  static std::array<void*, 2> bases_of(const Scattered& data) { return {data.head(), MPI_BOTTOM}; }

  int next = (rank + 1) % size;
  int previous = (rank + size - 1) % size;
};

// Each twice, since the shortest ways are only for types that Convoy has met.
TEST_F(Addresses, InAnyMemoryMayMakeUpAMessage) {
  for (const int which : {0, 1}) {
    Scattered sent(rank);
    Scattered received(-1);
    void* from = bases_of(sent)[which];
    void* to = bases_of(received)[which];
    MPI_Datatype send_type = sent.type_from(from);
    MPI_Datatype receive_type = received.type_from(to);
    for (int repeat = 0; repeat < 2; ++repeat) {
      MPI_Sendrecv(from, 1, send_type, next, 0, to, 1, receive_type, previous, 0, comm,
                   MPI_STATUS_IGNORE);
      received.expect(previous);
    }
  }
}

TEST_F(Addresses, InAnyMemoryMayMakeUpABroadcastInEachForm) {
  for (const int which : {0, 1}) {
    for (const Form form : kForms) {
      Scattered data(rank);
      void* base = bases_of(data)[which];
      MPI_Datatype type = data.type_from(base);
      for (int repeat = 0; repeat < 2; ++repeat) {
        MPI_Request request = MPI_REQUEST_NULL;
        Variant{form}.call("bcast", &request, base, 1, type, size - 1, comm);
        if (form == Form::persistent) MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        if (form == Form::persistent) MPI_Request_free(&request);
        EXPECT_EQ(last_route(), "stage: small");
        data.expect(size - 1);
      }
    }
  }
}

TEST_F(Addresses, InAnyMemoryMayMakeUpTheBlocksOfAnAlltoallw) {
  for (const int which : {0, 1}) {
    Scattered sent(rank);
    Scattered received(-1);
    void* from = bases_of(sent)[which];
    // MPICH takes two of MPI_BOTTOM for one buffer.
    void* to = received.head();
    std::vector<int> send_counts(size);
    std::vector<int> receive_counts(size);
    send_counts[next] = receive_counts[previous] = 1;
    const std::vector<int> zeros(size);
    const std::vector send_types(size, sent.type_from(from));
    const std::vector receive_types(size, received.type_from(to));
    for (int repeat = 0; repeat < 5; ++repeat) {
      MPI_Alltoallw(from, send_counts.data(), zeros.data(), send_types.data(), to,
                    receive_counts.data(), zeros.data(), receive_types.data(), comm);
      received.expect(previous);
    }
  }
}

// Columns of a wide matrix, in the reverse order of the ranks.
TEST_F(Addresses, FarApartAreStagedInMemoryOfTheirDatasSize) {
  constexpr int kRows = 4;
  constexpr int kWidth = 1 << 22;
  MPI_Datatype spread = MPI_DATATYPE_NULL;
  MPI_Datatype column = MPI_DATATYPE_NULL;
  MPI_Type_vector(kRows, 1, kWidth, MPI_INT, &spread);
  MPI_Type_create_resized(spread, 0, sizeof(int), &column);
  MPI_Type_commit(&column);
  std::vector<int> places(size);
  std::iota(places.rbegin(), places.rend(), 1);
  RawBuffer matrix(Memory::device, sizeof(int) * kRows * kWidth);
  const std::array own = {rank, 10 + rank, 20 + rank, 30 + rank};
  MPI_Allgatherv(own.data(), kRows, MPI_INT, matrix.address(), std::vector(size, 1).data(),
                 places.data(), column, comm);
  EXPECT_EQ(last_route(), "stage: small");
  for (int row = 0; row < kRows; ++row) {
    std::vector<int> found(size);
    matrix.read(sizeof(int) * (row * kWidth + 1), found.data(), sizeof(int) * size);
    for (int other = 0; other < size; ++other) EXPECT_EQ(found[size - 1 - other], 10 * row + other);
  }
  if (emulated()) {
    EXPECT_LT(counts().pinned_memory, 32 * kMiB);
  }
  MPI_Type_free(&spread);
  MPI_Type_free(&column);
}

TEST_F(Addresses, MayBeNestedDeeply) {
  constexpr int kWrappers = 10000;
  constexpr int kLevels = 300;
  // Each level puts an int, and a gap, before the last one's.
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_contiguous(1, MPI_INT, &type);
  for (int level = 1; level < kLevels + kWrappers; ++level) {
    MPI_Datatype inner = type;
    if (level < kLevels) {
      MPI_Type_create_struct(2, std::array{1, 1}.data(), std::array<MPI_Aint, 2>{0, 8}.data(),
                             std::array<MPI_Datatype, 2>{MPI_INT, inner}.data(), &type);
    } else if (level < kLevels + (mpi_has("MPIR_Dup_fn") ? 1000 : kWrappers)) {
      MPI_Type_contiguous(1, inner, &type);
    }
    if (type != inner) MPI_Type_free(&inner);
  }
  MPI_Type_commit(&type);
  std::vector<int> values(size_t{2} * kLevels);
  std::iota(values.begin(), values.end(), 0);
  const Buffer<int> source(Memory::device, values);
  std::vector<int> picked(kLevels);
  MPI_Sendrecv(source.data(), 1, type, 0, 0, picked.data(), kLevels, MPI_INT, 0, 0, MPI_COMM_SELF,
               MPI_STATUS_IGNORE);
  for (int i = 0; i < kLevels; ++i) ASSERT_EQ(picked[i], 2 * i);
  MPI_Type_free(&type);
}

}  // namespace
}  // namespace test
