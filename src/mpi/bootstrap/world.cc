#include "mpi/bootstrap/world.h"

#include <sched.h>

#include <utility>

#include "base/settings.h"
#include "mpi/bootstrap/board.h"
#include "mpi/datatype/faulty_ops.h"

namespace convoy::mpi {
namespace {
bool started = false;
}

World* World::instance_ = nullptr;

void World::start(bool with_gpus) {
  started = true;
  int rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (settings().disable) return;
  instance_ = new World(rank);
  instance_->began_with_gpus_ = with_gpus;
}

void World::end() { delete std::exchange(instance_, nullptr); }

bool World::has_started() { return started; }

World::World(int rank) : resources_(rank, settings().scratch), world_rank_(rank) {
  check(real<shim::kComm_dup>(MPI_COMM_WORLD, &own_), "MPI_Comm_dup");
  PMPI_Comm_group(MPI_COMM_WORLD, &everyone_);
  Identity::set_world(everyone_);
  PMPI_Comm_size(own_, &world_size_);
  stall_probe_.emplace(own_);
  Waiter waiter;
  find_node(waiter);
  PMPI_Comm_set_errhandler(own_, MPI_ERRORS_RETURN);
  networks_.emplace(own_, transport::Ucx::Job{rank, world_size_, node_size_});
  find_faulty_ops({own_, waiter});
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
  Identity::set_world(std::nullopt);
  PMPI_Group_free(&everyone_);
  real<shim::kComm_free>(&own_);
}

void World::find_node(Waiter& waiter) {
  MPI_Comm node = MPI_COMM_NULL;
  check(real<shim::kComm_split_type>(own_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node),
        "MPI_Comm_split_type");
  const OutOfBand members(node, waiter);
  int64_t first = world_rank_;
  members.combine(MPI_MIN, first);
  node_ = static_cast<int>(first);
  node_size_ = members.size();
  if (std::optional<engine::Board> board = share_board(members, world_rank_)) {
    int level = MPI_THREAD_SINGLE;
    PMPI_Query_thread(&level);
    post_office_ = std::make_shared<engine::PostOffice>(
        std::move(*board), resources_.peer_memory, progress_thread_, level == MPI_THREAD_MULTIPLE);
  }
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) std::memset(&cores, 0xff, sizeof cores);
  members.combine(MPI_BOR, cores);
  crowded_ = members.size() > CPU_COUNT(&cores);
  real<shim::kComm_free>(&node);
}

void keep_mpi_going() {
  int found = 0;
  if (World* world = World::get())
    real<shim::kIprobe>(MPI_ANY_SOURCE, 0, world->own(), &found, MPI_STATUS_IGNORE);
}

void MpiWaiter::look(const Stall& stall) {
  keep_mpi_going();
  Waiter::look(stall);
}

}  // namespace convoy::mpi
