#pragma once

#include "tests/mpi/forms.h"

namespace test {

// A window over a buffer of the test's, whose displacements count bytes from that buffer's start.
class Window {
 public:
  enum class Flavor : uint8_t { created, dynamic };
  static constexpr std::array kFlavors = {Flavor::created, Flavor::dynamic};

  Window(Flavor flavor, const RawBuffer& buffer, size_t bytes, MPI_Comm comm)
      : starts_(size_of(comm)) {
    if (flavor == Flavor::created) {
      MPI_Win_create(buffer.address(), static_cast<MPI_Aint>(bytes), 1, MPI_INFO_NULL, comm,
                     &handle);
      return;
    }
    MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &handle);
    MPI_Win_attach(handle, buffer.address(), static_cast<MPI_Aint>(bytes));
    MPI_Get_address(buffer.address(), &starts_[rank_in(comm)]);
    MPI_Allgather(MPI_IN_PLACE, 1, MPI_AINT, starts_.data(), 1, MPI_AINT, comm);
  }
  template <class T>
  Window(Flavor flavor, const Buffer<T>& buffer, MPI_Comm comm)
      : Window(flavor, buffer, buffer.count() * sizeof(T), comm) {}
  ~Window() { EXPECT_EQ(MPI_Win_free(&handle), MPI_SUCCESS); }
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;

  MPI_Aint at(int target, MPI_Aint offset = 0) const { return starts_[target] + offset; }

  MPI_Win handle = MPI_WIN_NULL;

 private:
  std::vector<MPI_Aint> starts_;
};

// Of some ranks of a communicator.
class Group {
 public:
  Group(MPI_Comm comm, const std::vector<int>& ranks) {
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Comm_group(comm, &all);
    MPI_Group_incl(all, static_cast<int>(ranks.size()), ranks.data(), &handle);
    MPI_Group_free(&all);
  }
  ~Group() {
    if (handle != MPI_GROUP_EMPTY) MPI_Group_free(&handle);
  }
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;

  MPI_Group handle = MPI_GROUP_NULL;
};

}  // namespace test
