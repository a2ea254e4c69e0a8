#include "mpi/window/synchronisation.h"

#include "mpi/pmpi/errors.h"

namespace convoy::mpi {
namespace {

// One call. An epoch is noted once MPI has opened it, and Convoy's accesses are complete before MPI
// closes it.
class Synchronisation {
 public:
  Synchronisation(Window& window, const GenericCall& call, FunctionRef<int()> pass)
      : window_(window),
        epochs_(window.epochs),
        engine_(window.engine.get()),
        call_(call),
        pass_(pass),
        waiter_(window.waiter_for(call.function)) {}

  int run() {
    if (call_.has('e') && call_.get<int>('e') == MPI_PROC_NULL) return ask_mpi();
    if (call_.has('e') && !window_.has_rank(call_.get<int>('e')))
      return refuse(MPI_ERR_RANK, "the window has no such rank");
    switch (call_.function) {
      case shim::kWin_fence:
        return fence();
      case shim::kWin_start:
      case shim::kWin_post:
        return start_or_post();
      case shim::kWin_complete:
        return complete();
      case shim::kWin_wait:
      case shim::kWin_test:
        return wait_or_test();
      case shim::kWin_lock:
      case shim::kWin_lock_all:
        return lock();
      case shim::kWin_unlock:
      case shim::kWin_unlock_all:
        return unlock();
      case shim::kWin_sync:
        return sync();
      default:
        epochs_.require_lock(call_.has('e') ? std::optional(target()) : std::nullopt);
        flush();
        // A program may poll with flushes, while a peer waits for this rank's MPI.
        if (window_.keeps_epochs()) keep_mpi_going();
        return ask_mpi();
    }
  }

 private:
  int ask_mpi() const { return window_.keeps_epochs() ? MPI_SUCCESS : pass_(); }
  int refuse(int code, const char* cause) const {
    if (window_.keeps_epochs()) throw MpiError(code, cause);
    return pass_();
  }
  int target() const { return call_.has('e') ? call_.get<int>('e') : rma::Window::kEveryRank; }
  bool concerns_this_rank() const { return !call_.has('e') || target() == window_.rank; }
  // The assertions come just before the window.
  bool asserts(int mode) const { return (call_.at<int>(call_.size() - 2) & mode) != 0; }
  void flush() {
    if (engine_ != nullptr) engine_->flush(target(), waiter_);
  }

  int fence() {
    epochs_.fence(asserts(MPI_MODE_NOSUCCEED));
    flush();
    window_.memory.publish(waiter_);
    if (window_.keeps_epochs()) engine_->barrier(waiter_);
    const int result = ask_mpi();
    window_.memory.collect(waiter_);
    if (engine_ != nullptr) engine_->count(rma::Counter::fences);
    return result;
  }

  int start_or_post() {
    const auto group = call_.at<MPI_Group>(0);
    if (group == MPI_GROUP_NULL) return refuse(MPI_ERR_GROUP, "the group is null");
    const std::vector<int> ranks = window_.ranks_in(group);
    if (std::count(ranks.begin(), ranks.end(), MPI_UNDEFINED) > 0)
      return refuse(MPI_ERR_GROUP, "the group has a process that the window lacks");
    if (call_.function == shim::kWin_post) window_.memory.publish(waiter_);
    if (const int result = ask_mpi(); result != MPI_SUCCESS) return result;
    if (call_.function == shim::kWin_start) {
      epochs_.start(ranks, asserts(MPI_MODE_NOCHECK));
      return MPI_SUCCESS;
    }
    epochs_.post(ranks);
    for (size_t i = 0; engine_ != nullptr && i < ranks.size(); ++i)
      engine_->count(rma::Counter::posts, ranks[i]);
    return MPI_SUCCESS;
  }

  int complete() {
    const Epochs::Open ended = epochs_.complete();
    flush();
    if (!window_.keeps_epochs()) return pass_();
    for (const auto& [rank, epoch] : ended) engine_->signal_completion(rank);
    return MPI_SUCCESS;
  }

  int wait_or_test() {
    int waited = 1;
    int* flag = call_.has('g') ? call_.get<int*>('g') : &waited;
    if (flag == nullptr) return refuse(MPI_ERR_ARG, "the flag is null");
    if (!window_.keeps_epochs()) {
      if (const int result = pass_(); result != MPI_SUCCESS) return result;
    } else if (call_.has('g')) {
      keep_mpi_going();
      *flag = engine_->have_completed(epochs_.posted()) ? 1 : 0;
    } else {
      engine_->await_completion(epochs_.posted(), waiter_);
    }
    if (*flag == 0) return MPI_SUCCESS;
    epochs_.end_exposure();
    window_.memory.collect(waiter_);
    return MPI_SUCCESS;
  }

  // MPI_Win_lock_all takes the other ranks' locks only as it needs them.
  int lock() {
    const int kind = call_.has('e') ? call_.at<int>(0) : MPI_LOCK_SHARED;
    if (kind != MPI_LOCK_SHARED && kind != MPI_LOCK_EXCLUSIVE)
      return refuse(MPI_ERR_LOCKTYPE, "the lock is neither shared nor exclusive");
    if (const int result = ask_mpi(); result != MPI_SUCCESS) return result;
    call_.has('e') ? epochs_.lock(target(), kind == MPI_LOCK_EXCLUSIVE, asserts(MPI_MODE_NOCHECK))
                   : epochs_.lock_all(asserts(MPI_MODE_NOCHECK));
    const int first = call_.has('e') ? target() : window_.rank;
    if (window_.keeps_epochs()) window_.enter(first, *epochs_.of(first), waiter_);
    if (concerns_this_rank()) window_.memory.collect(waiter_);
    return MPI_SUCCESS;
  }

  int unlock() {
    const Epochs::Open ended = call_.has('e') ? epochs_.unlock(target()) : epochs_.unlock_all();
    flush();
    if (concerns_this_rank()) window_.memory.publish(waiter_);
    if (!window_.keeps_epochs()) return pass_();
    for (const auto& [rank, epoch] : ended) {
      if (epoch->is_entered) engine_->unlock(rank, epoch->is_exclusive);
    }
    return MPI_SUCCESS;
  }

  // A program may call nothing else while it waits for another rank's access.
  int sync() {
    window_.memory.publish(waiter_);
    if (engine_ != nullptr) engine_->advance();
    if (window_.keeps_epochs()) keep_mpi_going();
    const int result = ask_mpi();
    window_.memory.collect(waiter_);
    return result;
  }

  Window& window_;
  Epochs& epochs_;
  rma::Window* engine_;
  const GenericCall& call_;
  FunctionRef<int()> pass_;
  CallWaiter waiter_;
};

}  // namespace

int synchronise_window(Window& window, const GenericCall& call, FunctionRef<int()> pass) {
  const std::optional<engine::Outcome> route = window.take_route();
  if (!route) return Synchronisation(window, call, pass).run();
  const Record record(call.site());
  const int result = Synchronisation(window, call, pass).run();
  record.close(*route, 0);
  return result;
}

}  // namespace convoy::mpi
