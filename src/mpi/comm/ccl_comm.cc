#include "mpi/comm/ccl_comm.h"

#include <set>
#include <thread>

#include "base/library.h"
#include "base/log.h"
#include "mpi/world/world.h"

namespace convoy::mpi {
namespace {

namespace ccl = gpu::ccl;

// A library's kernels wait for other ranks, so all processes must launch them in one order. A call
// has that if each of its ranks holds this from before the vote.
std::mutex ccl_turn;
std::atomic<int> ccl_communicators = 0;
std::atomic<uint64_t> ccl_serials = 0;

// oneCCL's default transport needs threads of its own in an MPI of MPICH's family. Elsewhere it
// would start a second MPI in this process.
void steer_oneccl() {
#ifdef MPICH_NUMVERSION
  int level = MPI_THREAD_SINGLE;
  PMPI_Query_thread(&level);
  if (level == MPI_THREAD_MULTIPLE) return;
#endif
  add_to_environment("CCL_ATL_TRANSPORT=ofi");
}

// Partitions of one GPU may share a UUID or a bus id, and either makes a library refuse.
bool share_a_gpu(const Bootstrap& ranks, const gpu::Device& device) {
  struct Whereabouts {
    int64_t node;
    gpu::Uuid uuid;
    gpu::BusId bus;
  };
  std::set<std::tuple<int64_t, gpu::Uuid, gpu::BusId>> seen;
  const Whereabouts own{World::get()->node(), device.uuid(), device.bus()};
  for (const auto& [node, uuid, bus] : ranks.gather(own)) {
    if (!seen.emplace(node, uuid, bus).second) return true;
  }
  return false;
}

}  // namespace

void CclComm::close(Waiter& waiter) {
  if (serial_ == 0) return;
  try {
    // Closing is collective, which a rank cannot take part in after a failure or a reset.
    const bool alive = runner_ && (runner_->device() == nullptr || runner_->device()->alive());
    if (MpiBootstrap(comm_, waiter).all(alive)) runner_->communicator->close(waiter);
  } catch (const Error& error) {
    say(text("cannot close a communicator of ", name(kind_), ": ", error.what()));
  }
}

void CclComm::discard() {
  if (runner_ && serial_ != 0) --ccl_communicators;
  runner_.reset();
}

Reason CclComm::obstacle(const engine::Task& task) const {
  if (refused_ != Reason::none) return refused_;
  if (const Reason found = engine::CclRunner::obstacle(task, kind_); found != Reason::none) {
    return found;
  }
  gpu::Device* device = task.place.device;
  if (runner_) {
    gpu::Device* own = runner_->device();
    const bool same =
        device != nullptr ? device == own : own == nullptr || (own->alive() && !task.place.on_host);
    return same ? Reason::none : Reason::ccl_memory;
  }
  // A rank without data does not show its GPU.
  if (device == nullptr && !takes_host_memory(kind_)) return Reason::ccl_memory;
  return ccl_communicators < settings().backend_limit ? Reason::none : Reason::ccl_limit;
}

// Calls `poll` until it is true on all ranks, or has thrown on one. The ranks keep asking each
// other, because one that has failed leaves the others' set-up waiting for ever.
bool CclComm::all_succeed(const Bootstrap& ranks, FunctionRef<bool()> poll) const {
  struct {
    int64_t pending;
    FirstError first_error;
  } all{};
  std::string error_text;
  ranks.waiter().wait_until([&] {
    try {
      all.pending = poll() ? 0 : 1;
    } catch (const Error& error) {
      error_text = error.what();
      all.first_error = FirstError::of(ranks.rank(), true);
    }
    ranks.combine(Fold::max, all);
    if (all.pending == 0 || all.first_error.exists()) return true;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
    return false;
  });
  if (all.first_error.is(ranks.rank())) {
    say_once(text("cannot use ", name(kind_), " (", error_text,
                  "), so Convoy's own schedules run instead. Check that the library is on"
                  " LD_LIBRARY_PATH and that the GPU has room, or name it neither as the back end "
                  "nor in a rule."));
  }
  return !all.first_error.exists();
}

Reason CclComm::set_up(const engine::Task& task, const Bootstrap& ranks) {
  const int rank = ranks.rank();
  gpu::Device* device = task.place.device;
  if (device != nullptr && share_a_gpu(ranks, *device)) return Reason::ccl_shared_gpu;

  const ccl::Library* library = nullptr;
  alignas(int64_t) ccl::Id id{};
  std::unique_ptr<ccl::SyclQueue> queue;
  const auto prepare = [&] {
    if (kind_ == ccl::Kind::oneccl) steer_oneccl();
    const Attempt<const ccl::Library*> loaded = ccl::Library::load(kind_);
    if (loaded.value == nullptr) fail(loaded.refusal);
    library = loaded.value;
    runner_.emplace(device, task.options->urgent);
    queue = ccl::SyclQueue::open_for(*library, device, task.options->urgent);
    if (rank == 0) id = ccl::Communicator::new_id(*library, device);
    return true;
  };
  const auto connect = [&] {
    auto& communicator = runner_->communicator;
    if (!communicator)
      communicator.emplace(*library, device, id, rank, task.problem.ranks, std::move(queue));
    return communicator->is_settled();
  };
  if (!all_succeed(ranks, prepare)) return Reason::ccl_unavailable;
  ranks.combine(Fold::bit_or, id);
  if (!all_succeed(ranks, connect)) return Reason::ccl_unavailable;
  ++ccl_communicators;
  serial_ = ++ccl_serials;
  return Reason::none;
}

engine::Outcome CclComm::run(engine::CallQueue& call_queue, engine::Task& task, Waiter& waiter) {
  std::unique_lock turn(ccl_turn, std::defer_lock);
  task.ccl_obstacle = obstacle(task);
  if (task.ccl_obstacle == Reason::none && !turn.try_lock()) {
    task.ccl_obstacle = Reason::ccl_busy;
  }
  try {
    const engine::Outcome outcome = call_queue.run(task, waiter);
    if (!outcome.ccl) return outcome;
    if (!runner_) refused_ = set_up(task, MpiBootstrap(comm_, waiter));
    if (refused_ == Reason::none) {
      runner_->run(task, waiter, [&] { call_queue.check_peers(); });
      return outcome;
    }
    discard();
    task.ccl_obstacle = refused_;
    return call_queue.run(task, waiter);
  } catch (const std::exception& error) {
    // The others abort when they hear of this.
    call_queue.give_up(error.what());
    if (runner_) runner_->abort(waiter);
    discard();
    throw;
  }
}

}  // namespace convoy::mpi
