// Reads and writes of files from device memory.
#include <unistd.h>

#include <filesystem>
#include <numeric>

#include "tests/mpi/forms.h"

namespace test {
namespace {

class Files : public MpiTest {
 protected:
  Files() {
    int owner = getpid();
    MPI_Bcast(&owner, 1, MPI_INT, 0, comm);
    const std::string path = std::filesystem::temp_directory_path() / text("convoy-test-", owner);
    MPI_File_open(comm, path.c_str(), MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &file);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
  }
  ~Files() override { MPI_File_close(&file); }

  static std::vector<int> counting(int count, int first) {
    std::vector<int> values(count);
    std::iota(values.begin(), values.end(), first);
    return values;
  }

  void view_from(MPI_Offset ints, const char* representation = "native") const {
    MPI_File_sync(file);
    MPI_Barrier(comm);
    MPI_File_set_view(file, ints * MPI_Offset{sizeof(int)}, MPI_INT, MPI_INT, representation,
                      MPI_INFO_NULL);
    MPI_File_sync(file);
  }

  // Takes a name such as "iwrite_at_all" or "read_all_begin". Returns the ints in the status.
  int access(const std::string& name, MPI_Offset offset, void* buffer, int count,
             MPI_Datatype type) const {
    MPI_Status status{};
    MPI_Request request = MPI_REQUEST_NULL;
    void* last = name[0] == 'i' ? static_cast<void*>(&request) : &status;
    name.find("_at") != std::string::npos
        ? call_by_name("MPI_File_" + name, file, offset, buffer, count, type, last)
        : call_by_name("MPI_File_" + name, file, buffer, count, type, last);
    if (name[0] == 'i') status = complete(request, Completion::test);
    if (const size_t end = name.find("begin"); end != std::string::npos)
      call_by_name("MPI_File_" + name.substr(0, end) + "end", file, buffer, &status);
    int ints = 0;
    MPI_Get_count(&status, MPI_INT, &ints);
    return ints;
  }

  MPI_File file = MPI_FILE_NULL;
};

TEST_F(Files, AreWrittenAndReadInEveryForm) {
  constexpr int kInts = 1000;
  MPI_Datatype every_other = MPI_DATATYPE_NULL;
  MPI_Type_vector(kInts, 1, 2, MPI_INT, &every_other);
  MPI_Type_commit(&every_other);
  int round = 0;
  for (const std::string form : {"", "_at", "_all", "_at_all", "_all_begin", "_at_all_begin", "i",
                                 "i_at", "i_all", "i_at_all"}) {
    SCOPED_TRACE(form);
    const auto name = [&](const char* verb) {
      return form[0] == 'i' ? text("i", verb, form.substr(1)) : verb + form;
    };
    // The others bring host memory to the collective ones.
    const Memory memory = rank == 0 ? Memory::device : Memory::host;
    const std::vector<int> values = counting(2 * kInts, ++round * 10000 + rank);
    const Buffer<int> written(memory, values);
    view_from(rank * kInts);
    access(name("write"), 0, written.data(), 1, every_other);
    EXPECT_TRUE(rank != 0 || last_route() == "stage: the MPI is not GPU-aware");

    const Buffer<int> read(memory, 2 * kInts, -1);
    std::vector<int> expected = values;
    for (int i = 1; i < 2 * kInts; i += 2) expected[i] = -1;
    view_from(rank * kInts);
    access(name("read"), 0, read.data(), 1, every_other);
    EXPECT_TRUE(same(read.get(), expected));
  }
  MPI_Type_free(&every_other);
}

TEST_F(Files, AreWrittenInTheOrderOfTheRanks) {
  view_from(0);
  const Buffer<int> own(Memory::device, counting(10, 10 * rank));
  EXPECT_EQ(access("write_ordered", 0, own.data(), 10, MPI_INT), 10);
  view_from(0);
  const Buffer<int> all(Memory::device, size_t{10} * size);
  if (rank == 0) {
    access("read_shared", 0, all.data(), all.count(), MPI_INT);
    EXPECT_TRUE(same(all.get(), counting(all.count(), 0)));
  }
}

TEST_F(Files, LeaveWhatLiesPastTheirEnd) {
  view_from(0);
  const std::vector<int> values = counting(10, 0);
  if (rank == 0) access("write", 0, const_cast<int*>(values.data()), 10, MPI_INT);
  view_from(0);
  const Buffer<int> read(Memory::device, 8, -1);
  EXPECT_EQ(access("read_at", 7, read.data(), 8, MPI_INT), 3);
  EXPECT_THAT(read.get(), testing::ElementsAre(7, 8, 9, -1, -1, -1, -1, -1));
}

TEST_F(Files, ConvertByTheBuffersType) {
  std::vector<int> values = counting(10, 1);
  const Buffer<int> written(Memory::device, values);
  std::array<std::vector<int>, 2> in_file;
  for (const bool from_device : {false, true}) {
    view_from(rank * 10, "external32");
    access("write", 0, from_device ? written.data() : values.data(), 10, MPI_INT);
    view_from(rank * 10);
    in_file[from_device ? 1 : 0].resize(10);
    access("read", 0, in_file[from_device ? 1 : 0].data(), 10, MPI_INT);
  }
  EXPECT_EQ(in_file[0], in_file[1]);
}

TEST_F(Files, TakeMoreThanTheHostHoldsAtOnce) {
  constexpr int kInts = (33 << 20) + 7;
  const std::vector<int> values = counting(rank == 0 ? kInts : 1, rank);
  const Buffer<int> written(Memory::device, values);
  view_from(rank * MPI_Offset{kInts});
  EXPECT_EQ(access("write_at_all", 5, written.data(), written.count(), MPI_INT), written.count());
  for (const char* name : {"read_all_begin", "iread"}) {
    const Buffer<int> read(Memory::device, values.size());
    view_from(rank * MPI_Offset{kInts} + 5);
    EXPECT_EQ(access(name, 0, read.data(), read.count(), MPI_INT), read.count());
    EXPECT_TRUE(same(read.get(), values));
  }
  if (emulated()) {
    EXPECT_LE(counts().pinned_memory, 72 * kMiB);
  }
}

}  // namespace
}  // namespace test
