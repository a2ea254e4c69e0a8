// What Convoy does in MPI_Init and MPI_Finalize.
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
#include "mpi/request/request_table.h"
#include "mpi/route/host_fast_path.h"
#include "mpi/world/handshake.h"

namespace convoy::mpi {
namespace {

Wishes wishes;
bool had_gpu_runtime = false;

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
  progress_thread::stop();
  requests::release_all();
  Record::stop_observing();
  if (wishes.any_report())
    finish_report(world.own(), wishes.report_as_text, MpiWaiter::seconds_behind_program_stream(),
                  waiter);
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

int finish(MPI_Comm /*comm*/, int /*key*/, void* /*attribute*/, void* /*extra*/) try {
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

template <Function function, class... Arguments>
int init(Arguments... arguments) {
  // Before a GPU-aware MPI loads one of its own. These two load their drivers only when first used.
  had_gpu_runtime = gpu::any_runtime() || is_loaded("libcudart") || is_loaded("libsycl");
  const int result = real<function>(arguments...);
  if (result == MPI_SUCCESS) start_convoy(false);
  return result;
}

}  // namespace

void start_convoy(bool is_component) try {
  wishes = shake_hands(had_gpu_runtime, is_component);
  World::start(wishes.gpus);
  if (World::get() == nullptr) return;
  if (!Record::start_observing(wishes.any_report()) && !settings().check) HostFastPath::open();
  int level = MPI_THREAD_SINGLE;
  PMPI_Query_thread(&level);
  if (level == MPI_THREAD_MULTIPLE) OrderLock::use_threads();
  EdgeTags::open(World::get()->own());
  if (!wishes.is_component) {
    Addressing::give(MPI_COMM_WORLD, 1);
    Addressing::give(MPI_COMM_SELF, 2);
  }
  // This runs after the program's own destructors, which may still make collective calls.
  at_finalize(MPI_COMM_SELF, finish);
  // Now, for the same reason, and since no attribute may be set meanwhile.
  for (MPI_Comm comm : {MPI_COMM_SELF, MPI_COMM_WORLD}) {
    Communicator* state = Communicator::of(comm);
    CallWaiter waiter(shim::kInit, state);
    state->ask_if_due(waiter);
    state->arm_early(nullptr, false, waiter);
  }
} catch (const std::exception& error) {
  say(text("MPI_Init: ", error.what()));
  PMPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

void serve_lifecycle() {
  serve<shim::kInit>(init<shim::kInit, int*, char***>);
  serve<shim::kInit_thread>(init<shim::kInit_thread, int*, char***, int, int*>);
}

}  // namespace convoy::mpi
