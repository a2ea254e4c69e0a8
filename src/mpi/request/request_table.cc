#include "mpi/request/request_table.h"

#include <mutex>
#include <unordered_map>

#include "base/immortal.h"
#include "mpi/comm/record.h"
#include "mpi/pmpi/real.h"
#include "mpi/request/host_requests.h"
#include "mpi/request/orphans.h"
#include "mpi/request/request.h"

namespace convoy::mpi::requests {

std::array<std::atomic<int>, size_t{1} << Census::kBits> Census::by_hash_{};
std::atomic<int> Census::total_ = 0;

struct Table {
  static void count(MPI_Request handle, int change) {
    Census::with_hash_of(handle) += change;
    Census::total_ += change;
  }

  std::mutex mutex;  // never held over an MPI call
  std::unordered_map<MPI_Request, std::unique_ptr<Request>> live;

  // A thread must not go on while another is still delivering the message that it knows of.
  std::recursive_mutex reaping;
  Orphans orphans;
  shim::AfterCall* hook = nullptr;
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

bool starts_with(Function function, std::string_view start) {
  return std::string_view(name_of(function)).substr(0, start.size()) == start;
}

void deliver_orphans(Function caller);

void set_hook(Table& table) {
  if (table.hook == nullptr) return;
  __atomic_store_n(table.hook, table.orphans.has_receives() ? deliver_orphans : nullptr,
                   __ATOMIC_RELEASE);
}

void deliver_orphans(Function caller) {
  // These tell the program nothing, and it may make thousands of them in a row.
  const std::string_view kinds = kArgumentKinds[caller];
  if (kinds.find_first_of("qQ") != std::string_view::npos || starts_with(caller, "MPI_Start") ||
      caller == shim::kRequest_free || caller == shim::kCancel || caller == shim::kType_free ||
      starts_with(caller, "MPI_Pready") || caller == shim::kFinalize ||
      caller == shim::kSession_finalize) {
    return;
  }
  const bool is_local = starts_with(caller, "MPI_Test") || starts_with(caller, "MPI_Request_get") ||
                        kinds.find('g') != std::string_view::npos;
  auto& table = immortal<Table>();
  guarded(caller, MPI_COMM_NULL, [&] {
    const std::lock_guard turn(table.reaping);
    table.orphans.deliver_receives(!is_local);
    set_hook(table);
    return MPI_SUCCESS;
  });
}

void add_orphan(std::unique_ptr<Request> orphan) {
  auto& table = immortal<Table>();
  const std::lock_guard turn(table.reaping);
  table.orphans.add(std::move(orphan));
  set_hook(table);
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
  if (Record* record = request->operation().record()) record->pause();
  request->handle_is_inner = handle != MPI_REQUEST_NULL && handle == request->inner;
  if (handle == MPI_REQUEST_NULL) handle = new_handle();
  auto& table = immortal<Table>();
  const std::lock_guard lock(table.mutex);
  table.live.emplace(handle, std::move(request));
  Table::count(handle, 1);
  return handle;
}

Request& wrap(const Site& site) {
  if (find(*site.request) == nullptr)
    hand_out_around(site, std::make_unique<Request>(site, std::make_unique<Operation>()));
  return *find(*site.request);
}

void release(MPI_Request& handle) {
  std::unique_ptr<Request> request = take(handle);
  if (!request->handle_is_inner) real<shim::kRequest_free>(&handle);
  handle = MPI_REQUEST_NULL;
  request->operation().disown();
  if (request->is_stranded()) return leave_allocated(std::move(request));
  if (request->awaits_mpi() || request->operation().awaits_match() ||
      (request->active() && request->running() && request->operation().writes_back())) {
    return add_orphan(std::move(request));
  }
  request->free_inner();
}

int release_on_host(MPI_Request& handle) {
  std::unique_ptr<Request> orphan;
  if (HostRequests::any()) {
    const OrderLock lock;
    if (HostRequest* found = HostRequests::find(handle)) {
      HostRequests::take_out(*found);
      if (found->receive.stage == PostedReceive::Stage::inactive) {
        HostRequests::recycle(*found);
      } else {
        orphan = as_request(*found, true);
      }
    }
  }
  if (!orphan) return real<shim::kRequest_free>(&handle);
  handle = MPI_REQUEST_NULL;
  add_orphan(std::move(orphan));
  return MPI_SUCCESS;
}

void deliver_orphans_through(shim::AfterCall* hook) { immortal<Table>().hook = hook; }

void deliver_last_orphans(Waiter& waiter) {
  auto& table = immortal<Table>();
  table.orphans.deliver_receives(true);
  table.orphans.cancel_receives();
  waiter.wait_until([&] {
    table.orphans.deliver_receives(true);
    return !table.orphans.has_receives();
  });
  set_hook(table);
}

void release_all() {
  auto& table = immortal<Table>();
  table.orphans.drop_finished_sends();
  PostedReceive::forget_all();
  HostRequests::forget_all();
  while (!table.live.empty()) {
    std::unique_ptr<Request> request = take(table.live.begin()->first);
    if (request->active() && request->inner != MPI_REQUEST_NULL)
      leave_allocated(std::move(request));
  }
}

}  // namespace convoy::mpi::requests
