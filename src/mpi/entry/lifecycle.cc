#include "mpi/entry/lifecycle.h"

#include <cstdlib>
#include <thread>

#include "base/library.h"
#include "base/log.h"
#include "mpi/comm/call_waiter.h"
#include "mpi/comm/record.h"
#include "mpi/diagnostics/report.h"
#include "mpi/entry/serve.h"
#include "mpi/matching/edge_tags.h"
#include "mpi/matching/order_lock.h"
#include "mpi/pmpi/errors.h"
#include "mpi/request/request_table.h"
#include "mpi/route/host_fast_path.h"
#include "mpi/window/window.h"
#include "mpi/world/handshake.h"

namespace convoy::mpi {
namespace {

bool had_gpu_runtime = false;
bool mpi_init_came_late = false;

// MPI_Finalize may wait for as long as it likes, and only tells others where it is.
class FinalWaiter final : public MpiWaiter {
  void look(const Stall& stall) override {
    MpiWaiter::look(stall);
    // A peer may still need a word over a link, when there is no progress thread any more.
    if (p2p::Rendezvous* rendezvous = World::rendezvous()) rendezvous->advance();
    if (stall.seconds < kStall) return;
    if (!entry_) entry_.emplace(World::get()->stall_probe(), Waiting{"MPI_Finalize", nullptr, 0});
    entry_->poll();
  }

  std::optional<StallProbe::Entry> entry_;
};

void close_all(World& world) {
  FinalWaiter waiter;
  // A receive that the program has freed may yet get a message, until every rank is here.
  MpiBootstrap(world.own(), waiter).all(true);
  requests::deliver_last_orphans(waiter);
  if (world.spans_nodes()) world.introductions().drain(waiter);
  if (p2p::Rendezvous* rendezvous = World::rendezvous()) rendezvous->finish(waiter);
  Window::drop_all();
  progress_thread::stop();
  requests::release_all();
  Record::stop_observing();
  if (world.wishes().any_report())
    finish_report(world.own(), world.wishes().report_as_text,
                  MpiWaiter::seconds_behind_program_stream(), waiter);
  Communicator::disarm_all(waiter);
  HostFastPath::close();
  // A message may wait in this process's memory for as long as its receiver likes.
  MpiBootstrap(world.own(), waiter).all(true);
  EdgeTags::close();
  Addressing::forget_all();
  world.close_rendezvous();
  // Device memory may be freed only when no peer has it open, and endpoints closed only when every
  // rank is here.
  if (!MpiBootstrap(world.own(), waiter).all(world.peers().close_all(waiter)))
    world.peers().device_memory.leave_allocated();
}

void take_on_predefined_communicators() {
  if (World::get()->all_see_every_call()) {
    Addressing::give(MPI_COMM_WORLD, 1);
    Addressing::give(MPI_COMM_SELF, 2);
  }
  // This runs after the program's own destructors, which may still make collective calls.
  if (!World::get()->began_in_session())
    at_finalize(MPI_COMM_SELF, [](MPI_Comm, int, void*, void*) { return end_convoy(); });
  // Now, for the same reason, and since no attribute may be set meanwhile.
  for (MPI_Comm comm : {MPI_COMM_SELF, MPI_COMM_WORLD}) {
    Communicator* state = Communicator::of(comm);
    CallWaiter waiter(shim::kInit, state);
    state->ask_if_due(waiter);
    state->arm_early(nullptr, false, waiter);
  }
}

template <Function function, class... Arguments>
int init(Arguments... arguments) {
  if (!World::has_started()) note_gpu_runtime();
  const int result = real<function>(arguments...);
  if (result != MPI_SUCCESS) return result;
  mpi_init_came_late = World::has_started();
  if (!mpi_init_came_late) {
    start_convoy(MPI_COMM_WORLD, false);
    return result;
  }
  sessions::count_in();
  return guarded(function, MPI_COMM_WORLD, [] {
    if (World::get() != nullptr) take_on_predefined_communicators();
    return MPI_SUCCESS;
  });
}

int finalize() {
  const int result = real<shim::kFinalize>();
  return result == MPI_SUCCESS && mpi_init_came_late ? sessions::count_out() : result;
}

}  // namespace

int end_convoy() try {
  const bool has_drained = Communicator::drain_all();
  close_all(*World::get());
  World::get()->stall_probe().drain();
  [[maybe_unused]] const bool spans_nodes = World::get()->spans_nodes();
  World::end();
#ifndef OPEN_MPI
  // Over UCX's TCP, MPICH 4.0 hangs if a rank disconnects while another is still in the calls
  // above.
  if (spans_nodes) std::this_thread::sleep_for(std::chrono::milliseconds(50));
#endif
  for (gpu::VendorRuntime* runtime : gpu::loaded_runtimes()) runtime->release_devices();
  return has_drained ? MPI_SUCCESS : MPI_ERR_OTHER;
} catch (const std::exception& error) {
  say(text("MPI_Finalize: ", error.what()));
  return MPI_ERR_OTHER;
}

// These two load their drivers only when first used.
void note_gpu_runtime() {
  had_gpu_runtime = gpu::any_runtime() || is_loaded("libcudart") || is_loaded("libsycl");
}

void start_convoy(MPI_Comm job, bool is_component) try {
  const bool is_in_session = job != MPI_COMM_WORLD;
  const Wishes wishes = shake_hands(job, had_gpu_runtime, is_component);
  // Each session has a level of its own.
  int level = MPI_THREAD_MULTIPLE;
  if (!is_in_session) PMPI_Query_thread(&level);
  if (level == MPI_THREAD_MULTIPLE) OrderLock::use_threads();
  World::start(job, wishes);
  if (World::get() == nullptr) return;
  if (!Record::start_observing(wishes.any_report()) && !settings().check) HostFastPath::open();
  EdgeTags::open(job, World::get()->own());
  if (!is_in_session) take_on_predefined_communicators();
} catch (const std::exception& error) {
  say(text("Convoy cannot start: ", error.what()));
  PMPI_Abort(job, EXIT_FAILURE);
}

void serve_lifecycle() {
  serve<shim::kInit>(init<shim::kInit, int*, char***>);
  serve<shim::kInit_thread>(init<shim::kInit_thread, int*, char***, int, int*>);
  serve<shim::kFinalize>(finalize);
}

}  // namespace convoy::mpi
