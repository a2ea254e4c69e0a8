#include "mpi/communicator.h"

#include <set>

#include "base/immortal.h"
#include "base/settings.h"
#include "mpi/real.h"
#include "mpi/world.h"

namespace convoy::mpi {
namespace {

using engine::Reason;

// Questions come at eligible calls 1, 2, 4, 8 and so on, until they are this far apart.
constexpr uint64_t kRarestQuestion = 1024;
constexpr uint64_t kNever = UINT64_MAX;

struct Registry {
  std::mutex making;  // threads may send on a new communicator at the same time
  int key = MPI_KEYVAL_INVALID;
  std::mutex mutex;  // apart, since MPI may hold a lock of its own while it calls forget()
  std::set<Communicator*> all;
};

bool mpi_has_ended() {
  int ended = 0;
  PMPI_Finalized(&ended);
  return ended != 0;
}

}  // namespace

Communicator::Communicator(MPI_Comm handle)
    : handle_(std::make_shared<std::atomic<MPI_Comm>>(handle)),
      next_question_(settings().arm ? 0 : 1),
      wanted_(settings().arm) {
  int inter = 0;
  check(PMPI_Comm_test_inter(handle, &inter), "MPI_Comm_test_inter");
  PMPI_Comm_rank(handle, &membership_.rank);
  PMPI_Comm_size(handle, &membership_.size);
  membership_.peers = membership_.size;
  membership_.inter = inter != 0;
  if (membership_.inter) PMPI_Comm_remote_size(handle, &membership_.peers);
}

Communicator* Communicator::look_up(MPI_Comm handle) {
  if (handle == MPI_COMM_NULL || handle == MPI_Comm{}) return nullptr;
  // MPI names the program's call, not one of ours, if it comes too early or too late.
  if (World::get() == nullptr && (handle == MPI_COMM_WORLD || mpi_has_ended())) return nullptr;
  auto& registry = immortal<Registry>();
  const std::lock_guard turn(registry.making);
  if (registry.key == MPI_KEYVAL_INVALID) {
    check(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, &registry.key, nullptr),
          "MPI_Comm_create_keyval");
  }

  Communicator* state = nullptr;
  int found = 0;
  check(PMPI_Comm_get_attr(handle, registry.key, static_cast<void*>(&state), &found),
        "MPI_Comm_get_attr");
  if (found == 0) {
    std::unique_ptr<Communicator> made(new Communicator(handle));
    check(PMPI_Comm_set_attr(handle, registry.key, made.get()), "MPI_Comm_set_attr");
    state = made.release();
    const std::lock_guard lock(registry.mutex);
    registry.all.insert(state);
  }
  cache_.offer(handle, state);
  return state;
}

int Communicator::forget(MPI_Comm /*handle*/, int /*key*/, void* attribute, void* /*extra*/) {
  const std::unique_ptr<Communicator> state(static_cast<Communicator*>(attribute));
  cache_.forget(*state->handle_, state.get());
  auto& registry = immortal<Registry>();
  const std::lock_guard lock(registry.mutex);
  registry.all.erase(state.get());
  return MPI_SUCCESS;
}

void Communicator::disarm_all() {
  auto& registry = immortal<Registry>();
  const std::lock_guard lock(registry.mutex);
  for (Communicator* state : registry.all) state->disarm();
}

Communicator::~Communicator() {
  *handle_ = MPI_COMM_NULL;
  disarm();
}

void Communicator::disarm() {
  if (arming_.worklist) arming_.worklist->close();
  arming_ = {};
}

const Neighbours* Communicator::neighbours() {
  if (!neighbours_) neighbours_ = find_neighbours(*handle_);
  return neighbours_ ? &*neighbours_ : nullptr;
}

Reason Communicator::obstacle() {
  if (membership_.inter) return Reason::intercommunicator;
  if (World::get() == nullptr) return Reason::outside_world;
  if (!within_world_) within_world_ = World::get()->holds(*handle_);
  return *within_world_ ? Reason::none : Reason::outside_world;
}

// The program's own communicator carries the question: every rank is in the same blocking
// collective, and a correct program allows any collective to synchronise.
void Communicator::ask() {
  if (obstacle() != Reason::none) {
    arming_.obstacle = obstacle();
    next_question_ = kNever;
    return;
  }
  next_question_ = eligible_calls_ + std::clamp<uint64_t>(eligible_calls_, 1, kRarestQuestion);
  int64_t anyone = wanted_ ? 1 : 0;
  combine_across(*handle_, MPI_MAX, &anyone, 1);
  if (anyone != 0) arming_ = arm(*handle_, membership_.rank, gpu_, UINT64_MAX);
  if (arming_.worklist || arming_.obstacle == Reason::too_many_ranks) next_question_ = kNever;
}

// MPI lets the initialisation of a persistent collective synchronise too.
Arming Communicator::arm_request(bool wanted, const gpu::Device* device, uint64_t bytes) {
  if (obstacle() != Reason::none) return {nullptr, obstacle()};
  if (blocking_only_) return {nullptr, Reason::network_needs_mpi};
  std::array<int64_t, 2> most = {wanted ? 1 : 0, static_cast<int64_t>(bytes)};
  combine_across(*handle_, MPI_MAX, most.data(), most.size());
  if (most[0] == 0) return {};
  // Enough for one round, so that many small requests fit under the cap.
  Arming arming =
      arm(*handle_, membership_.rank, device != nullptr ? device->bus() : gpu::kNoBus, 4 * most[1]);
  blocking_only_ = arming.blocking_only;
  return arming;
}

}  // namespace convoy::mpi
