#include "mpi/request_table.h"

#include <mutex>
#include <unordered_map>

#include "base/immortal.h"
#include "mpi/real.h"
#include "mpi/request.h"

namespace convoy::mpi::requests {
namespace {

using Requests = std::vector<std::unique_ptr<Request>>;

struct Table {
  std::mutex mutex;  // never held over an MPI call
  std::unordered_map<MPI_Request, std::unique_ptr<Request>> live;
  Requests orphans;
  size_t orphans_after_reaping = 0;
  Requests left_behind;  // MPI may yet use their buffers
};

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

void free_inner(Request& request) {
  if (request.inner != MPI_REQUEST_NULL) real<shim::kRequest_free>(&request.inner);
}

// Returns whether the orphan was complete.
bool try_to_deliver(Request& orphan) {
  int done = 0;
  MPI_Status status{};
  const int error = real<shim::kTest>(&orphan.inner, &done, &status);
  if (done == 0 && error == MPI_SUCCESS) return false;
  orphan.conclude(status, error);
  free_inner(orphan);
  return true;
}

// Returns whether it is time to look at them all.
bool add_orphan(std::unique_ptr<Request> orphan) {
  auto& table = immortal<Table>();
  const std::lock_guard lock(table.mutex);
  if (orphan->writes_back()) ++orphaned_receives;
  table.orphans.push_back(std::move(orphan));
  return table.orphans.size() > 2 * table.orphans_after_reaping;
}

// The program's handle is gone afterwards.
std::unique_ptr<Request> take(MPI_Request handle) {
  auto& table = immortal<Table>();
  const std::lock_guard lock(table.mutex);
  --filter[hash_handle(handle, kFilterBits)];
  --total;
  return std::move(table.live.extract(handle).mapped());
}

}  // namespace

Request* find(MPI_Request handle) {
  if (!may_hold_any(1, &handle)) return nullptr;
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
  ++filter[hash_handle(handle, kFilterBits)];
  ++total;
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
  if (request->is_stranded()) {
    auto& table = immortal<Table>();
    const std::lock_guard lock(table.mutex);
    return table.left_behind.push_back(std::move(request));
  }
  if (!request->active() || request->inner == MPI_REQUEST_NULL) return free_inner(*request);
  if (add_orphan(std::move(request))) reap_orphans();
}

void reap_orphans() {
  auto& table = immortal<Table>();
  // A thread must not go on while another is still delivering the message that it knows of.
  static std::recursive_mutex reaping;
  const std::lock_guard turn(reaping);
  Requests orphans;
  {
    const std::lock_guard lock(table.mutex);
    orphans.swap(table.orphans);
  }
  for (std::unique_ptr<Request>& orphan : orphans) {
    if (!try_to_deliver(*orphan)) continue;
    if (orphan->writes_back()) --orphaned_receives;
    orphan.reset();
  }
  const std::lock_guard lock(table.mutex);
  for (std::unique_ptr<Request>& orphan : orphans) {
    if (orphan) table.orphans.push_back(std::move(orphan));
  }
  table.orphans_after_reaping = table.orphans.size();
}

void release_all() {
  auto& table = immortal<Table>();
  reap_orphans();
  for (auto& orphan : std::exchange(table.orphans, {}))
    table.left_behind.push_back(std::move(orphan));
  orphaned_receives = 0;
  while (!table.live.empty()) {
    std::unique_ptr<Request> request = take(table.live.begin()->first);
    if (request->active() && request->inner != MPI_REQUEST_NULL) {
      table.left_behind.push_back(std::move(request));
    }
  }
}

}  // namespace convoy::mpi::requests
