// What Convoy does in MPI_Init and MPI_Finalize.
#include <cstdlib>
#include <thread>

#include "base/library.h"
#include "base/log.h"
#include "mpi/bootstrap/handshake.h"
#include "mpi/comm/call_waiter.h"
#include "mpi/comm/record.h"
#include "mpi/diagnostics/report.h"
#include "mpi/entry/serve.h"
#include "mpi/request/request_table.h"
#include "mpi/route/host_fast_path.h"

namespace convoy::mpi {
namespace {

Wishes wishes;
bool had_gpu_runtime = false;

// MPI_Finalize may wait for as long as it likes, and only tells others where it is.
class FinalWaiter final : public MpiWaiter {
  void look(const Stall& stall) override {
    MpiWaiter::look(stall);
    if (stall.seconds < kStall) return;
    if (!entry_) entry_.emplace(World::get()->stall_probe(), Waiting{"MPI_Finalize", nullptr, 0});
    entry_->poll();
  }

  std::optional<StallProbe::Entry> entry_;
};

void close_all(World& world) {
  FinalWaiter waiter;
  if (engine::PostOffice* post_office = World::post_office()) post_office->finish(waiter);
  world.progress_thread().stop();
  requests::release_all();
  Record::stop_observing();
  if (wishes.any_report()) finish_report(world.own(), wishes.report_as_text, waiter);
  Communicator::disarm_all(waiter);
  HostFastPath::close();
  // A message may wait in this process's memory for as long as its receiver likes.
  OutOfBand(world.own(), waiter).all(true);
  world.close_post_office();
  // Device memory may be freed only when no peer has it open, and endpoints closed only when every
  // rank is here.
  auto& [scratch, buffers] = world.resources().peer_memory;
  buffers.close_all();
  if (!OutOfBand(world.own(), waiter).all(scratch.close_all(waiter))) scratch.leave_allocated();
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
  if (result == MPI_SUCCESS) start_convoy();
  return result;
}

}  // namespace

void start_convoy() try {
  wishes = shake_hands(had_gpu_runtime);
  World::start(wishes.gpus);
  if (World::get() == nullptr) return;
  if (!Record::start_observing(wishes.any_report()) && !settings().check) HostFastPath::open();
  // This runs after the program's own destructors, which may still make collective calls.
  at_finalize(MPI_COMM_SELF, finish);
  // Now, for the same reason, and since no attribute may be set meanwhile.
  for (MPI_Comm comm : {MPI_COMM_SELF, MPI_COMM_WORLD}) {
    Communicator* state = Communicator::of(comm);
    state->number_as(comm == MPI_COMM_WORLD ? 1 : 2);
    CallWaiter waiter(shim::kInit, state);
    state->ask_if_due(waiter);
    state->arm_early(nullptr, waiter);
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
