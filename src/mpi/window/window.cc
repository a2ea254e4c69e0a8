#include "mpi/window/window.h"

#include <numeric>
#include <unordered_map>

#include "base/immortal.h"
#include "mpi/comm/communicator.h"

namespace convoy::mpi {
namespace {

struct Windows {
  std::mutex mutex;
  std::unordered_map<MPI_Win, std::unique_ptr<Window>> all;
};

}  // namespace

std::atomic<size_t> Window::count_ = 0;
HandleCache<MPI_Win, Window> Window::cache_;

Window* Window::look_up(MPI_Win handle) {
  auto& windows = immortal<Windows>();
  const std::lock_guard lock(windows.mutex);
  const auto found = windows.all.find(handle);
  if (found == windows.all.end()) return nullptr;
  cache_.offer(handle, found->second.get());
  return found->second.get();
}

void Window::adopt(MPI_Win handle, std::unique_ptr<Window> window) {
  auto& windows = immortal<Windows>();
  const std::lock_guard lock(windows.mutex);
  windows.all[handle] = std::move(window);
  count_ = windows.all.size();
}

std::unique_ptr<Window> Window::take(MPI_Win handle) {
  auto& windows = immortal<Windows>();
  const std::lock_guard lock(windows.mutex);
  std::unique_ptr<Window> window = std::move(windows.all.extract(handle).mapped());
  cache_.forget(handle, window.get());
  count_ = windows.all.size();
  return window;
}

void Window::drop_all() {
  const auto& all = immortal<Windows>().all;
  while (!all.empty()) {
    std::unique_ptr<Window> window = take(all.begin()->first);
    // MPI still has its shadows.
    if (window->memory.has_shadows()) leave_allocated(std::move(window));
  }
}

Window::Window(MPI_Comm comm, bool dynamic, std::shared_ptr<rma::Window> own_engine)
    : is_dynamic(dynamic),
      engine(std::move(own_engine)),
      epochs(keeps_epochs()),
      timeout_(Communicator::of(comm)->timeout()) {
  PMPI_Comm_rank(comm, &rank);
  PMPI_Comm_size(comm, &size);
  check(PMPI_Comm_group(comm, &group_), "MPI_Comm_group");
}

Window::~Window() {
  if (engine) engine->close();
  PMPI_Group_free(&group_);
}

std::vector<int> Window::ranks_in(MPI_Group some) const {
  int count = 0;
  PMPI_Group_size(some, &count);
  std::vector<int> theirs(count);
  std::vector<int> ranks(count);
  std::iota(theirs.begin(), theirs.end(), 0);
  if (count > 0) PMPI_Group_translate_ranks(some, count, theirs.data(), group_, ranks.data());
  return ranks;
}

void Window::enter(int target, Epochs::Epoch& epoch, Waiter& waiter) {
  using Kind = Epochs::Epoch::Kind;
  const std::lock_guard lock(epoch.entering);
  if (epoch.is_entered || epoch.is_unchecked) return;
  if (epoch.kind == Kind::lock) {
    is_dynamic ? attachments->insist_on_lock(target, waiter)
               : engine->lock(target, epoch.is_exclusive, waiter);
  } else if (epoch.kind == Kind::start) {
    engine->await(target, rma::Counter::posts, epoch.count, waiter);
  } else if (is_dynamic) {
    // Convoy's own fence is a barrier, but MPI's need not be.
    engine->await(target, rma::Counter::fences, epoch.count, waiter);
  }
  epoch.is_entered = true;
}

void Window::note_route(const engine::Outcome& outcome) {
  if (!Record::is_observed()) return;
  const std::lock_guard lock(noting_);
  route_ = outcome;
}

std::optional<engine::Outcome> Window::take_route() {
  if (!Record::is_observed()) return std::nullopt;
  const std::lock_guard lock(noting_);
  return std::exchange(route_, std::nullopt);
}

}  // namespace convoy::mpi
