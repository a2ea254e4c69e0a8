#include "mpi/communicator.h"

#include <set>

#include "base/immortal.h"
#include "base/log.h"
#include "mpi/real.h"
#include "mpi/world.h"

namespace convoy::mpi {
namespace {

using engine::Reason;
using transport::SharedSegment;

// Questions come at eligible calls 1, 2, 4, 8 and so on, until they are this far apart.
constexpr uint64_t kRarestQuestion = 1024;

struct Registry {
  std::mutex mutex;
  int key = MPI_KEYVAL_INVALID;
  std::set<Communicator*> all;
};

bool mpi_has_ended() {
  int ended = 0;
  PMPI_Finalized(&ended);
  return ended != 0;
}

}  // namespace

Communicator::Communicator(MPI_Comm handle) : handle_(handle) {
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
  int key = MPI_KEYVAL_INVALID;
  {
    const std::lock_guard lock(registry.mutex);
    if (registry.key == MPI_KEYVAL_INVALID) {
      check(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, &registry.key, nullptr),
            "MPI_Comm_create_keyval");
    }
    key = registry.key;
  }
  Communicator* state = nullptr;
  int found = 0;
  check(PMPI_Comm_get_attr(handle, key, static_cast<void*>(&state), &found), "MPI_Comm_get_attr");
  if (found == 0) {
    std::unique_ptr<Communicator> made(new Communicator(handle));
    check(PMPI_Comm_set_attr(handle, key, made.get()), "MPI_Comm_set_attr");
    state = made.release();
    const std::lock_guard lock(registry.mutex);
    registry.all.insert(state);
  }
  cache_.offer(handle, state);
  return state;
}

int Communicator::forget(MPI_Comm /*handle*/, int /*key*/, void* attribute, void* /*extra*/) {
  const std::unique_ptr<Communicator> state(static_cast<Communicator*>(attribute));
  cache_.forget(state->handle_, state.get());
  auto& registry = immortal<Registry>();
  const std::lock_guard lock(registry.mutex);
  registry.all.erase(state.get());
  return MPI_SUCCESS;
}

void Communicator::disarm_all() {
  auto& registry = immortal<Registry>();
  const std::lock_guard lock(registry.mutex);
  for (Communicator* state : registry.all) state->engine_.reset();
}

// The program's own communicator carries the question: every rank is in the same blocking
// collective, and a correct program allows any collective to synchronise.
void Communicator::ask() {
  World* world = World::get();
  Reason obstacle = Reason::none;
  if (membership_.inter) {
    obstacle = Reason::intercommunicator;
  } else if (world == nullptr) {
    obstacle = Reason::outside_world;
  } else if (eligible_calls_ == 1) {
    obstacle = world->obstacle_for(handle_);
  }
  if (obstacle != Reason::none) {
    why_unarmed_ = obstacle;
    return;
  }

  next_question_ += std::min(next_question_, kRarestQuestion);
  int64_t anyone = wanted_ ? 1 : 0;
  combine_across(handle_, MPI_MAX, &anyone, 1);
  if (anyone != 0) arm(world->resources());
}

void Communicator::arm(engine::Resources& resources) {
  const auto [rank, size, peers, inter] = membership_;
  engine::Budget::Grant grant = resources.shared_scratch.grant();
  auto scratch = static_cast<int64_t>(grant.bytes());
  combine_across(handle_, MPI_MIN, &scratch, 1);
  if (scratch == 0) {
    why_unarmed_ = Reason::scratch_cap;
    if (rank == 0) {
      say_once(
          "a communicator gets no scratch, and stages its calls until others are freed. "
          "Raise CONVOY_SCRATCH to avoid that.");
    }
    return;
  }
  grant.shrink_to(scratch);

  const uint64_t bytes = transport::Node::segment_bytes(size, scratch);
  SharedSegment::Result segment;
  SharedSegment::Address address;
  if (rank == 0) segment = SharedSegment::create(bytes);
  if (segment.value) address = segment.value->address();
  broadcast_bytes(handle_, &address, sizeof address);
  if (rank != 0 && address.id >= 0) segment = SharedSegment::attach(address, bytes);

  int64_t first_refused = segment.value ? size : rank;
  combine_across(handle_, MPI_MIN, &first_refused, 1);
  if (first_refused == size) {
    engine_ = std::make_unique<engine::Engine>(resources, std::move(segment.value), rank, size,
                                               std::move(grant));
    return;
  }
  why_unarmed_ = Reason::no_shared_memory;
  if (first_refused == rank) {
    say_once(text("cannot share memory with the other ranks (", segment.refusal,
                  "), so calls are staged. Check the System V limits (ipcs -l), and that the ranks"
                  " share an IPC namespace."));
  }
}

}  // namespace convoy::mpi
