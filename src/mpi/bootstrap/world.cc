#include "mpi/bootstrap/world.h"

#include <sched.h>

#include <numeric>

#include "base/log.h"
#include "base/settings.h"
#include "base/waiter.h"
#include "mpi/bootstrap/handshake.h"
#include "mpi/comm/call_waiter.h"
#include "mpi/comm/communicator.h"
#include "mpi/comm/record.h"
#include "mpi/datatype/faulty_ops.h"
#include "mpi/diagnostics/report.h"
#include "mpi/pmpi/real.h"
#include "mpi/request/request_table.h"
#include "mpi/route/host_fast_path.h"

namespace convoy::mpi {
namespace {

bool ranks_outnumber_cores(MPI_Comm node) {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) std::memset(&cores, 0xff, sizeof cores);
  combine_across(node, MPI_BOR, reinterpret_cast<int64_t*>(&cores), sizeof cores / sizeof(int64_t));
  int ranks = 0;
  PMPI_Comm_size(node, &ranks);
  return ranks > CPU_COUNT(&cores);
}

}  // namespace

void World::start() {
  const Wishes wishes = shake_hands();
  started = true;
  if (settings().disable) return;
  int rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  instance_ = new World(rank);
  set_wait_policy({keep_mpi_going, instance_->crowded_, settings().timeout.count});
  instance_->prints_report_ = wishes.report_as_text;
  Record::start_observing(wishes.report_as_text || wishes.report_as_json);
  HostFastPath::open = !Record::observed && !settings().check;
  HostFastPath::threshold = settings().threshold;
  HostFastPath::host_engine = settings().host;

  // This runs after the program's own destructors, which may still make collective calls.
  at_finalize(MPI_COMM_SELF, finish);
  // Now, for the same reason, and since no attribute may be set meanwhile.
  Communicator::of(MPI_COMM_SELF)->ask_if_due();
  Communicator::of(MPI_COMM_WORLD)->ask_if_due();
}

World::World(int rank) : resources_(rank, settings().scratch), world_rank_(rank) {
  check(real<shim::kComm_dup>(MPI_COMM_WORLD, &own_), "MPI_Comm_dup");
  PMPI_Comm_group(MPI_COMM_WORLD, &everyone_);
  PMPI_Comm_size(own_, &world_size_);
  stall_probe_.emplace(own_);
  find_node();
  PMPI_Comm_set_errhandler(own_, MPI_ERRORS_RETURN);
  networks_.emplace(own_, rank);
  find_faulty_ops(own_);
}

int World::on_one_rank(FunctionRef<int(MPI_Comm)> call) {
  const std::lock_guard lock(using_alone_);
  if (alone_ == MPI_COMM_NULL) {
    MPI_Group self = MPI_GROUP_NULL;
    PMPI_Comm_group(MPI_COMM_SELF, &self);
    const int result = real<shim::kComm_create_group>(own_, self, 0, &alone_);
    PMPI_Group_free(&self);
    check(result, "MPI_Comm_create_group");
    PMPI_Comm_set_errhandler(alone_, MPI_ERRORS_RETURN);
  }
  return call(alone_);
}

World::~World() {
  free_stand_in_ops();
  if (alone_ != MPI_COMM_NULL) real<shim::kComm_free>(&alone_);
  PMPI_Group_free(&everyone_);
  real<shim::kComm_free>(&own_);
}

void World::find_node() {
  MPI_Comm node = MPI_COMM_NULL;
  check(real<shim::kComm_split_type>(own_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node),
        "MPI_Comm_split_type");
  int64_t first = world_rank_;
  combine_across(node, MPI_MIN, &first, 1);
  node_ = static_cast<int>(first);
  crowded_ = ranks_outnumber_cores(node);
  real<shim::kComm_free>(&node);
}

void World::keep_mpi_going() {
  int found = 0;
  PMPI_Iprobe(MPI_ANY_SOURCE, 0, instance_->own_, &found, MPI_STATUS_IGNORE);
}

int World::finish(MPI_Comm /*comm*/, int /*key*/, void* /*attribute*/, void* /*extra*/) {
  try {
    std::optional<FinalWatch> watch(std::in_place);
    instance_->progress_thread_.stop();
    requests::release_all();
    finish_report(instance_->own_, instance_->prints_report_);
    Record::observed = false;
    Communicator::disarm_all();
    HostFastPath::open = false;
    // Device memory may be freed only when no peer has it open, and endpoints closed only when
    // every rank is here.
    instance_->resources_.buffers.close_all();
    engine::DeviceScratch& scratch = instance_->resources_.device_scratch;
    int64_t all_closed = scratch.close_all() ? 1 : 0;
    combine_across(instance_->own_, MPI_MIN, &all_closed, 1);
    if (all_closed == 0) scratch.leave_allocated();
    watch.reset();
    instance_->stall_probe_->drain();
    set_wait_policy({});
    delete std::exchange(instance_, nullptr);
    for (gpu::VendorRuntime* vendor_runtime : gpu::loaded_runtimes())
      vendor_runtime->release_devices();
    return MPI_SUCCESS;
  } catch (const std::exception& error) {
    say(text("MPI_Finalize: ", error.what()));
    return MPI_ERR_OTHER;
  }
}

}  // namespace convoy::mpi
