#include "mpi/request/request_table.h"

#include <mutex>
#include <unordered_map>

#include "base/immortal.h"
#include "mpi/pmpi/real.h"
#include "mpi/request/orphans.h"
#include "mpi/request/request.h"

namespace convoy::mpi::requests {

std::array<std::atomic<int>, size_t{1} << Census::kBits> Census::by_hash_{};
std::atomic<int> Census::total_ = 0;
std::atomic<uint32_t> Census::orphans_ = 0;

struct Table {
  static void count(MPI_Request handle, int change) {
    Census::with_hash_of(handle) += change;
    Census::total_ += change;
  }
  static void count_orphans(uint32_t receives) { Census::orphans_ = receives; }

  std::mutex mutex;  // never held over an MPI call
  std::unordered_map<MPI_Request, std::unique_ptr<Request>> live;
  std::vector<std::unique_ptr<Request>> left_behind;  // MPI may yet use their buffers

  // A thread must not go on while another is still delivering the message that it knows of.
  std::recursive_mutex reaping;
  Orphans orphans;
};

namespace {

// A generalized request needs no communicator, which a program that uses sessions may lack. It is
// complete from the start, or Open MPI's Fortran bindings would take it for one of their own.
MPI_Request new_handle() {
  MPI_Request handle = MPI_REQUEST_NULL;
  check(PMPI_Grequest_start([](void*, MPI_Status*) -> int { return MPI_SUCCESS; },
                            [](void*) -> int { return MPI_SUCCESS; },
                            [](void*, int) -> int { return MPI_SUCCESS; }, nullptr, &handle),
        "MPI_Grequest_start");
  PMPI_Grequest_complete(handle);
  return handle;
}

// The program's handle is gone afterwards.
std::unique_ptr<Request> take(MPI_Request handle) {
  auto& table = immortal<Table>();
  const std::lock_guard lock(table.mutex);
  Table::count(handle, -1);
  return std::move(table.live.extract(handle).mapped());
}

}  // namespace

Request* find(MPI_Request handle) {
  if (!Census::may_hold_any(1, &handle)) return nullptr;
  auto& table = immortal<Table>();
  const std::lock_guard lock(table.mutex);
  const auto found = table.live.find(handle);
  return found == table.live.end() ? nullptr : found->second.get();
}

MPI_Request adopt(std::unique_ptr<Request> request, MPI_Request handle) {
  request->handle_is_inner = handle != MPI_REQUEST_NULL && handle == request->inner;
  if (handle == MPI_REQUEST_NULL) handle = new_handle();
  auto& table = immortal<Table>();
  const std::lock_guard lock(table.mutex);
  table.live.emplace(handle, std::move(request));
  Table::count(handle, 1);
  return handle;
}

Request& wrap(const Site& site) {
  if (find(*site.request) == nullptr) {
    auto wrapper = std::make_unique<Request>(site);
    wrapper->inner = *site.request;
    *site.request = adopt(std::move(wrapper), MPI_REQUEST_NULL);
  }
  return *find(*site.request);
}

void release(MPI_Request& handle) {
  std::unique_ptr<Request> request = take(handle);
  if (!request->handle_is_inner) real<shim::kRequest_free>(&handle);
  handle = MPI_REQUEST_NULL;
  request->disown();
  auto& table = immortal<Table>();
  if (request->is_stranded()) {
    const std::lock_guard lock(table.mutex);
    return table.left_behind.push_back(std::move(request));
  }
  if (!request->awaits_mpi() && !(request->arrival() && request->running()))
    return request->free_inner();
  const std::lock_guard turn(table.reaping);
  table.orphans.add(std::move(request));
  Table::count_orphans(table.orphans.receives());
}

void reap_orphans(Function caller, bool may_block) {
  auto& table = immortal<Table>();
  guarded(caller, MPI_COMM_NULL, [&] {
    const std::lock_guard turn(table.reaping);
    table.orphans.deliver_receives(may_block);
    Table::count_orphans(table.orphans.receives());
    return MPI_SUCCESS;
  });
}

void release_all() {
  auto& table = immortal<Table>();
  table.orphans.deliver_receives(true);
  table.orphans.drop_finished_sends();
  Table::count_orphans(0);
  while (!table.live.empty()) {
    std::unique_ptr<Request> request = take(table.live.begin()->first);
    if (request->active() && request->inner != MPI_REQUEST_NULL) {
      table.left_behind.push_back(std::move(request));
    }
  }
}

}  // namespace convoy::mpi::requests
