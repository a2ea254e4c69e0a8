// An origin must know whether an address in a dynamic window is on a GPU, but MPI_Win_attach is
// local. So from its first device memory on, a rank sends every other a notice of each change. The
// program's own message with the address could overtake that. The rank therefore also puts its
// count of notices into a small window of the MPI's, and returns only when that has arrived. An
// origin reads that count in its own memory, so a rank without device memory costs it nothing more.
#pragma once

#include <list>
#include <map>
#include <mutex>

#include "base/waiter.h"
#include "mpi/pmpi/real.h"
#include "mpi/window/region.h"

namespace convoy::mpi {

// For any thread.
class Attachments {
 public:
  using Regions = std::map<int64_t, Region>;  // by their beginning

  // Collective. The window is the program's.
  Attachments(MPI_Comm comm, MPI_Win window, Waiter& waiter);
  // Collective, before the program's window is freed.
  void close(Waiter& waiter);

  void add(const Region& region);
  void remove(int64_t begin);

  bool has_had_device_memory(int rank) const { return count_from(rank) != 0; }
  // The next two are for such a rank.
  void with_regions_of(int rank, Waiter& waiter, FunctionRef<void(const Regions&)> use);
  // MPI may take a lock only at the first access. Returns once this rank holds that one's.
  void insist_on_lock(int rank, Waiter& waiter);

 private:
  struct Notice {
    Region region;  // it has no bytes if it is gone
    int64_t spare_byte;
  };
  struct Sent {
    Notice notice;
    std::vector<MPI_Request> requests;
  };
  struct Known {
    uint64_t notices = 0;
    Regions regions;
    int64_t spare_byte = 0;
  };

  uint64_t count_from(int rank) const { return __atomic_load_n(&counts_[rank], __ATOMIC_ACQUIRE); }
  void tell(const std::vector<Region>& changes);
  bool has_sent_all();
  Known& catch_up_with(int rank, Waiter& waiter);

  MPI_Win window_;
  MPI_Comm comm_ = MPI_COMM_NULL;
  MPI_Win counting_ = MPI_WIN_NULL;
  int size_ = 0;
  uint64_t* counts_ = nullptr;  // of the notices from each rank

  std::mutex mutex_;
  Regions own_;
  uint64_t told_ = 0;
  std::list<Sent> sent_;
  std::map<int, Known> known_;
  std::unique_ptr<char> spare_byte_;  // that is attached, for others to access
};

}  // namespace convoy::mpi
