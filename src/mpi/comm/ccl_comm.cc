#include "mpi/comm/ccl_comm.h"

#include <cstdlib>
#include <set>
#include <thread>

#include "base/log.h"
#include "base/waiter.h"
#include "mpi/bootstrap/world.h"
#include "mpi/pmpi/real.h"

namespace convoy::mpi {
namespace {

using engine::Reason;
namespace ccl = gpu::ccl;

// A library's kernels wait for other ranks, so all processes must launch them in one order. A call
// has that if each of its ranks holds this from before the vote.
std::mutex ccl_turn;
std::atomic<int> ccl_communicators = 0;
std::atomic<uint64_t> ccl_serials = 0;

// oneCCL's default transport needs threads of its own in an MPI of MPICH's family. Elsewhere it
// would start a second MPI in this process.
void steer_oneccl() {
#ifndef OPEN_MPI
  int level = MPI_THREAD_SINGLE;
  PMPI_Query_thread(&level);
  if (level == MPI_THREAD_MULTIPLE) return;
#endif
  setenv("CCL_ATL_TRANSPORT", "ofi", 0);
}

}  // namespace

CclComm::~CclComm() {
  if (serial_ == 0) return;
  try {
    // Closing is collective, which a rank cannot take part in after a failure or a reset.
    int64_t all_alive =
        runner_ && (runner_->device() == nullptr || runner_->device()->alive()) ? 1 : 0;
    combine_across(comm_, MPI_MIN, &all_alive, 1);
    if (all_alive != 0) runner_->communicator->close();
  } catch (const Error& error) {
    say(text("cannot close a communicator of ", name(kind_), ": ", error.what()));
  }
  discard();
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
    const bool same = device != nullptr ? device == own : own == nullptr || own->alive();
    return same ? Reason::none : Reason::ccl_memory;
  }
  // A rank without data does not show its GPU.
  if (device == nullptr && vendor_of(kind_)) return Reason::ccl_memory;
  return ccl_communicators < settings().backend_limit ? Reason::none : Reason::ccl_limit;
}

// Partitions of one GPU may share a UUID or a bus id, and either makes a library refuse.
bool CclComm::ranks_share_a_gpu(const gpu::Device& device) const {
  struct Whereabouts {
    int64_t node;
    gpu::Uuid uuid;
    gpu::BusId bus;
  };
  std::set<std::tuple<int64_t, gpu::Uuid, gpu::BusId>> seen;
  const Whereabouts own{World::get()->node(), device.uuid(), device.bus()};
  for (const auto& [node, uuid, bus] : gather_from_all(comm_, own)) {
    if (!seen.emplace(node, uuid, bus).second) return true;
  }
  return false;
}

// Calls `poll` until it is true on all ranks, or has thrown on one. The ranks keep asking each
// other, because one that has failed leaves the others' set-up waiting for ever.
bool CclComm::all_succeed(int rank, FunctionRef<bool()> poll) const {
  for (Waiter waiter;; waiter.pause()) {
    std::string complaint;
    std::array<int64_t, 2> least = {0, INT64_MAX};  // done; the first rank with a complaint
    try {
      least[0] = poll() ? 1 : 0;
    } catch (const Error& error) {
      complaint = error.what();
      least[1] = rank;
    }
    combine_across(comm_, MPI_MIN, least.data(), least.size());
    if (least[1] == rank) {
      say_once(text("cannot use ", name(kind_), " (", complaint,
                    "), so Convoy's own schedules run instead. Check that the library is on"
                    " LD_LIBRARY_PATH and that the GPU has room, or choose the back end convoy."));
    }
    if (least[0] != 0 || least[1] != INT64_MAX) return least[0] != 0;
    std::this_thread::sleep_for(std::chrono::microseconds(200));
  }
}

Reason CclComm::set_up(const engine::Task& task) {
  const int rank = task.problem.rank;
  gpu::Device* device = task.place.device;
  if (device != nullptr && ranks_share_a_gpu(*device)) return Reason::ccl_shared_gpu;

  const ccl::Library* library = nullptr;
  ccl::Id id{};
  const auto prepare = [&] {
    if (kind_ == ccl::Kind::oneccl) steer_oneccl();
    const Attempt<const ccl::Library*> loaded = ccl::Library::load(kind_);
    if (loaded.value == nullptr) fail(loaded.refusal);
    library = loaded.value;
    runner_.emplace(device, task.options->urgent);
    if (rank == 0) id = ccl::Communicator::new_id(*library, device);
    return true;
  };
  const auto connect = [&] {
    auto& communicator = runner_->communicator;
    if (!communicator) communicator.emplace(*library, device, id, rank, task.problem.ranks);
    return communicator->is_settled();
  };
  if (!all_succeed(rank, prepare)) return Reason::ccl_unavailable;
  combine_across(comm_, MPI_BOR, reinterpret_cast<int64_t*>(id.data()),
                 sizeof id / sizeof(int64_t));
  if (!all_succeed(rank, connect)) return Reason::ccl_unavailable;
  ++ccl_communicators;
  serial_ = ++ccl_serials;
  return Reason::none;
}

engine::Outcome CclComm::run(engine::CallQueue& call_queue, engine::Task& task) {
  std::unique_lock turn(ccl_turn, std::defer_lock);
  task.ccl_obstacle = obstacle(task);
  if (task.ccl_obstacle == Reason::none && !turn.try_lock()) {
    task.ccl_obstacle = Reason::ccl_busy;
  }
  try {
    const engine::Outcome outcome = call_queue.run(task);
    if (!outcome.ccl) return outcome;
    if (!runner_) refused_ = set_up(task);
    if (refused_ == Reason::none) {
      runner_->run(task, [&] { call_queue.check_peers(); });
      return outcome;
    }
    discard();
    task.ccl_obstacle = refused_;
    return call_queue.run(task);
  } catch (const std::exception& error) {
    // The others abort when they hear of this.
    call_queue.give_up(error.what());
    if (runner_) runner_->abort();
    discard();
    throw;
  }
}

}  // namespace convoy::mpi
