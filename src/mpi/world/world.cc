#include "mpi/world/world.h"

#include <sched.h>

#include <cmath>
#include <cstring>
#include <utility>

#include "base/settings.h"
#include "mpi/datatype/datatype.h"
#include "mpi/datatype/faulty_ops.h"
#include "mpi/pmpi/mpi_bootstrap.h"
#include "mpi/world/mpi_network.h"

namespace convoy::mpi {
namespace {

bool started = false;
uint32_t** count_of_calls = nullptr;
bool times_program_stream = false;
std::atomic<uint64_t> nanoseconds_behind_program_stream = 0;

void move_count_of_calls(uint32_t& to) {
  if (count_of_calls != nullptr) to = *std::exchange(*count_of_calls, &to);
}

}  // namespace

World* World::instance_ = nullptr;
const std::atomic<int>* World::unclaimed_ = nullptr;

void World::start(MPI_Comm job, const Wishes& wishes) {
  started = true;
  if (!settings().disable) instance_ = new World(job, wishes);
}

void World::end() { delete std::exchange(instance_, nullptr); }

void World::find_count_of_calls_at(uint32_t** place) { count_of_calls = place; }

void World::close_rendezvous() {
  static uint32_t calls = 0;
  move_count_of_calls(calls);
  unclaimed_ = nullptr;
  rendezvous_.reset();
}

bool World::has_started() { return started; }

World::World(MPI_Comm job, const Wishes& wishes)
    : wishes_(wishes), began_in_session_(job != MPI_COMM_WORLD) {
  int rank = 0;
  PMPI_Comm_rank(job, &rank);
  check(real<shim::kComm_dup>(job, &own_), "MPI_Comm_dup");
  PMPI_Comm_group(job, &everyone_);
  Identity::set_world(everyone_);
  PMPI_Comm_size(own_, &world_size_);
  stall_probe_.emplace(own_);
  Waiter waiter;
  find_node(rank, waiter);
  PMPI_Comm_set_errhandler(own_, MPI_ERRORS_RETURN);
  networks_.emplace(*peers_, world_size_, network_over(own_), settings().network);
  introductions_.emplace(own_, *networks_);
  find_faulty_ops(MpiBootstrap(own_, waiter));
  Datatype::notice_faulty_ops();
}

int World::on_one_rank(FunctionRef<int(MPI_Comm)> call) {
  const std::lock_guard lock(using_alone_);
  if (alone_ == MPI_COMM_NULL) {
    MPI_Group self = MPI_GROUP_NULL;
    PMPI_Group_incl(everyone_, 1, &peers_->seat.world_rank, &self);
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

void World::find_node(int rank, Waiter& waiter) {
  MPI_Comm node = MPI_COMM_NULL;
  check(real<shim::kComm_split_type>(own_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node),
        "MPI_Comm_split_type");
  const MpiBootstrap members(node, waiter);
  int64_t first = rank;
  members.combine(Fold::min, first);
  peers_.emplace(transport::Seat{rank, static_cast<int>(first), members.rank(), members.size()},
                 settings().scratch);
  if (auto table = p2p::DescriptorTable::share(members, *peers_)) {
    if (spans_nodes() && settings().network != NetworkChoice::mpi)
      table->count_traffic_of_job(world_size_);
    unclaimed_ = &table->own_block().unclaimed;
    move_count_of_calls(table->own_block().calls);
    rendezvous_ =
        std::make_shared<p2p::Rendezvous>(std::move(*table), *peers_, settings().messages);
  }
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) std::memset(&cores, 0xff, sizeof cores);
  members.combine(Fold::bit_or, cores);
  crowded_ = members.size() > CPU_COUNT(&cores);
  real<shim::kComm_free>(&node);
}

void keep_mpi_going() {
  int found = 0;
  if (World* world = World::get())
    real<shim::kIprobe>(MPI_ANY_SOURCE, 0, world->own(), &found, MPI_STATUS_IGNORE);
}

void MpiWaiter::time_program_stream() { times_program_stream = true; }

double MpiWaiter::seconds_behind_program_stream() {
  return static_cast<double>(nanoseconds_behind_program_stream) / std::giga::num;
}

void MpiWaiter::look(const Stall& stall) {
  keep_mpi_going();
  const double before = std::exchange(stalled_, stall.seconds);
  if (times_program_stream && stall.seconds > before && stall.is_behind_program_stream())
    nanoseconds_behind_program_stream += std::llround((stall.seconds - before) * std::giga::num);
  Waiter::look(stall);
}

}  // namespace convoy::mpi
