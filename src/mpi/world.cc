#include "mpi/world.h"

#include <sched.h>

#include <numeric>

#include "base/log.h"
#include "base/settings.h"
#include "base/waiter.h"
#include "mpi/communicator.h"
#include "mpi/handshake.h"
#include "mpi/real.h"
#include "mpi/report.h"
#include "mpi/request_table.h"
#include "mpi/shortcut.h"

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

bool contains(MPI_Group whole, MPI_Group part) {
  int whole_size = 0;
  int size = 0;
  PMPI_Group_size(whole, &whole_size);
  PMPI_Group_size(part, &size);
  if (size > whole_size) return false;
  std::vector<int> ranks(size);
  std::vector<int> translated(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  check(PMPI_Group_translate_ranks(part, size, ranks.data(), whole, translated.data()),
        "MPI_Group_translate_ranks");
  return std::count(translated.begin(), translated.end(), MPI_UNDEFINED) == 0;
}

}  // namespace

void World::start() {
  const bool wants_report = shake_hands();
  if (settings().disable) return;
  int rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  instance_ = new World(rank);
  reporting = wants_report;
  Shortcut::open = !wants_report;
  Shortcut::threshold = settings().threshold;
  Shortcut::host_engine = settings().host;

  // MPI_Finalize begins by deleting MPI_COMM_SELF's attributes, the oldest last. So this runs after
  // the program's own destructors, which may still make collective calls.
  int key = MPI_KEYVAL_INVALID;
  check(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, finish, &key, nullptr),
        "MPI_Comm_create_keyval");
  check(PMPI_Comm_set_attr(MPI_COMM_SELF, key, nullptr), "MPI_Comm_set_attr");
  PMPI_Comm_free_keyval(&key);
  // Now, for the same reason, and since no attribute may be set meanwhile.
  Communicator::of(MPI_COMM_SELF)->ask_if_due();
  Communicator::of(MPI_COMM_WORLD)->ask_if_due();
}

World::World(int rank)
    : resources_(rank, settings().scratch, {settings().threshold, settings().host},
                 settings().algorithm),
      process_(rank) {
  check(real<shim::kComm_dup>(MPI_COMM_WORLD, &own_), "MPI_Comm_dup");
  PMPI_Comm_group(own_, &everyone_);
  find_node();
  PMPI_Comm_set_errhandler(own_, MPI_ERRORS_RETURN);
  networks_.emplace(own_, rank);
}

World::~World() {
  PMPI_Group_free(&everyone_);
  PMPI_Comm_free(&own_);
}

void World::find_node() {
  MPI_Comm node = MPI_COMM_NULL;
  check(real<shim::kComm_split_type>(own_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node),
        "MPI_Comm_split_type");
  int64_t first = process_;
  combine_across(node, MPI_MIN, &first, 1);
  node_ = static_cast<int>(first);
  set_wait_policy({keep_mpi_going, ranks_outnumber_cores(node), settings().timeout});
  PMPI_Comm_free(&node);
}

void World::keep_mpi_going() {
  int found = 0;
  PMPI_Iprobe(MPI_ANY_SOURCE, 0, instance_->own_, &found, MPI_STATUS_IGNORE);
}

bool World::holds(MPI_Comm comm) const {
  MPI_Group group = MPI_GROUP_NULL;
  check(PMPI_Comm_group(comm, &group), "MPI_Comm_group");
  // A duplicate shares its group, which spares a search that may take quadratic time.
  const bool held = group == everyone_ || contains(everyone_, group);
  PMPI_Group_free(&group);
  return held;
}

int World::finish(MPI_Comm /*comm*/, int /*key*/, void* /*attribute*/, void* /*extra*/) {
  try {
    instance_->helper_.stop();
    requests::release_all();
    finish_report(instance_->own_);
    Communicator::disarm_all();
    Shortcut::open = false;
    // Device memory may be freed only when no peer has it open, and endpoints closed only when
    // every rank is here.
    engine::DeviceScratch& scratch = instance_->resources_.device_scratch;
    int64_t all_closed = scratch.close_all() ? 1 : 0;
    combine_across(instance_->own_, MPI_MIN, &all_closed, 1);
    if (all_closed == 0) scratch.leave_allocated();
    set_wait_policy({});
    delete std::exchange(instance_, nullptr);
    if (gpu::Backend* backend = gpu::loaded_backend()) backend->release_devices();
    return MPI_SUCCESS;
  } catch (const std::exception& error) {
    say(text("MPI_Finalize: ", error.what()));
    return MPI_ERR_OTHER;
  }
}

}  // namespace convoy::mpi
