// A window that has device memory on some rank, or a dynamic one that may get some.
//
// Where the ranks have connections that work without MPI, Convoy's `engine` moves the data. For a
// window of MPI_Win_create it then keeps the epochs too, and MPI's window is only a handle. A
// dynamic window's host memory stays MPI's, and so its epochs do. Without an engine, MPI gets
// shadows.
#pragma once

#include "mpi/comm/call_waiter.h"
#include "mpi/comm/record.h"
#include "mpi/pmpi/generic_call.h"
#include "mpi/pmpi/handle_cache.h"
#include "mpi/window/attachments.h"
#include "mpi/window/epochs.h"
#include "mpi/window/exposed_memory.h"
#include "rma/window.h"

namespace convoy::mpi {

class Window {
 public:
  // Null for one that is MPI's alone. It never asks MPI.
  static Window* of(MPI_Win handle) {
    if (count_.load(std::memory_order_relaxed) == 0) return nullptr;
    Window* known = cache_.find(handle);
    return known != nullptr ? known : look_up(handle);
  }
  static void adopt(MPI_Win handle, std::unique_ptr<Window> window);
  static std::unique_ptr<Window> take(MPI_Win handle);
  // As Convoy ends, for those that the program has not freed.
  static void drop_all();

  Window(MPI_Comm comm, bool dynamic, std::shared_ptr<rma::Window> own_engine);
  ~Window();
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;

  bool keeps_epochs() const { return engine && !is_dynamic; }
  // Whether an access to that rank may be Convoy's business.
  bool looks_at(int target) const {
    return is_dynamic ? has_rank(target) && attachments->has_had_device_memory(target)
                      : !parts.empty();
  }
  bool has_rank(int wanted) const { return 0 <= wanted && wanted < size; }
  CallWaiter waiter_for(Function function) const { return {function, timeout_}; }
  std::vector<int> ranks_in(MPI_Group some) const;

  // Waits until the target allows access in that epoch.
  void enter(int target, Epochs::Epoch& epoch, Waiter& waiter);
  // So that the report can give the wait for an access to its route.
  void note_route(const engine::Outcome& outcome);
  std::optional<engine::Outcome> take_route();

  const bool is_dynamic;
  const std::shared_ptr<rma::Window> engine;
  int rank = 0;
  int size = 0;
  // Each rank's, unless it is dynamic. Empty too if the other ranks may lack Convoy.
  std::vector<Region> parts;
  std::optional<Attachments> attachments;
  ExposedMemory memory;
  Epochs epochs;
  // Of this rank's part, if MPI has something else in its place.
  std::optional<std::pair<void*, MPI_Aint>> base_and_size;

 private:
  static Window* look_up(MPI_Win handle);

  static std::atomic<size_t> count_;
  static HandleCache<MPI_Win, Window> cache_;

  MPI_Group group_ = MPI_GROUP_NULL;
  int timeout_;
  std::mutex noting_;
  std::optional<engine::Outcome> route_;
};

}  // namespace convoy::mpi
