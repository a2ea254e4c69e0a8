#include "mpi/matching/addressing.h"

#include <map>
#include <unordered_map>

#include "base/immortal.h"
#include "mpi/matching/order_lock.h"
#include "mpi/pmpi/being_freed.h"
#include "mpi/world/world.h"

namespace convoy::mpi {
namespace {

struct Addressings {
  std::mutex mutex;
  int key = MPI_KEYVAL_INVALID;
  std::unordered_map<MPI_Comm, std::shared_ptr<Addressing>> all;
};

using DoomedAddressing = BeingFreed<MPI_Comm, std::shared_ptr<Addressing>>;
thread_local DoomedAddressing* doomed_addressings = nullptr;

}  // namespace

// It asks MPI only about the ranks that messages name, since each may take a search of the world.
class Addressing::WorldRanks {
 public:
  explicit WorldRanks(MPI_Comm comm) {
    int size = 0;
    PMPI_Comm_size(comm, &size);
    successors_ = std::vector<std::atomic<int>>(size);
    check(PMPI_Comm_group(comm, &group_), "MPI_Comm_group");
  }
  ~WorldRanks() {
    if (World::get() != nullptr) PMPI_Group_free(&group_);
  }
  WorldRanks(const WorldRanks&) = delete;
  WorldRanks& operator=(const WorldRanks&) = delete;

  bool has(int rank) const { return static_cast<size_t>(rank) < successors_.size(); }
  int of(int rank) {
    if (successors_[rank] == 0) successors_[rank] = Identity::world_rank_in(group_, rank) + 1;
    return successors_[rank] - 1;
  }

 private:
  MPI_Group group_ = MPI_GROUP_NULL;
  std::vector<std::atomic<int>> successors_;  // of the world ranks, or 0
};

int Addressing::remote_member_of(int rank) const {
  return world_ranks_ && world_ranks_->has(rank) ? p2p::Address::kRemote + world_ranks_->of(rank)
                                                 : -1;
}

HandleCache<MPI_Comm, Addressing> Addressing::cache_;

Addressing::Addressing(MPI_Comm comm, uint64_t context_id, const Addressing* original)
    : comm_(comm), context_id_(context_id) {
  if (World::rendezvous() == nullptr) return;
  table_ = &World::rendezvous()->table();
  takes_headers_ = table_->own_block().takes_headers;
  if (original != nullptr) {
    std::tie(first_rank_, ranks_, members_, world_ranks_) = std::tie(
        original->first_rank_, original->ranks_, original->members_, original->world_ranks_);
    return;
  }
  const std::vector<int> ranks = Identity::ranks_in(comm, table_->world_ranks());
  std::map<int, int> members;
  for (int member = 0; member < table_->size(); ++member) {
    if (ranks[member] != MPI_UNDEFINED) members[ranks[member]] = member;
  }
  for (const auto& [rank, member] : members) {
    ranks_.push_back(rank);
    members_.push_back(member);
  }
  first_rank_ = ranks_.at(0);
  if (table_->reaches_other_nodes()) world_ranks_ = std::make_shared<WorldRanks>(comm);
}

Addressing* Addressing::look_up(MPI_Comm comm) {
  if (auto* doomed = DoomedAddressing::find(doomed_addressings, comm)) return doomed->state->get();
  auto& registry = immortal<Addressings>();
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.all.find(comm);
  if (found == registry.all.end()) return nullptr;
  cache_.offer(comm, found->second.get());
  return found->second.get();
}

// Attributes are deleted from the newest to the oldest, so this one outlasts those that the program
// sets, even if MPI puts that off until the communicator's requests are complete.
void Addressing::give(MPI_Comm comm, uint64_t context_id, const Addressing* original) {
  auto& registry = immortal<Addressings>();
  // The first call comes as Convoy starts.
  if (registry.key == MPI_KEYVAL_INVALID) {
    check(PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, &registry.key, nullptr),
          "MPI_Comm_create_keyval");
  }
  auto made = std::make_shared<Addressing>(comm, context_id, original);
  check(PMPI_Comm_set_attr(comm, registry.key, nullptr), "MPI_Comm_set_attr");
  const std::lock_guard lock(registry.mutex);
  registry.all[comm] = std::move(made);
}

void Addressing::give_to_child(MPI_Comm parent, MPI_Comm made, bool is_duplicate) {
  Addressing* known = of(parent);
  if (known == nullptr) return;
  const uint64_t context_id = known->id_of_next_child();
  if (made == MPI_COMM_NULL) return;
  give(made, context_id, is_duplicate ? known : nullptr);
  of(made)->has_assertions = known->has_assertions.load();
}

void Addressing::give_by_agreement(MPI_Comm comm, const Bootstrap& ranks) {
  static std::atomic<uint64_t> proposals = 0;
  const uint64_t own = mix(mix(0, World::get()->world_rank()), ++proposals);
  auto context_id = static_cast<int64_t>(ranks.rank() == 0 ? own : 0);
  ranks.combine(Fold::bit_or, context_id);
  give(comm, context_id);
}

int Addressing::forget(MPI_Comm comm, int /*key*/, void* /*attribute*/, void* /*extra*/) {
  auto& registry = immortal<Addressings>();
  const std::lock_guard lock(registry.mutex);
  if (const auto entry = registry.all.extract(comm)) cache_.forget(comm, entry.mapped().get());
  return MPI_SUCCESS;
}

int Addressing::free(MPI_Comm comm, FunctionRef<int()> real_call) {
  Addressing* known = of(comm);
  if (known == nullptr) return real_call();
  DoomedAddressing scope(doomed_addressings, comm);
  scope.state = std::make_unique<std::shared_ptr<Addressing>>(known->shared_from_this());
  const int result = real_call();
  if (result != MPI_SUCCESS) return result;
  const OrderLock lock;
  known->comm_ = MPI_COMM_NULL;
  if (known->holds_ > 0) known->kept_ = *scope.state;
  return result;
}

void Addressing::forget_all() {
  const auto& all = immortal<Addressings>().all;
  while (!all.empty()) forget(all.begin()->first, 0, nullptr, nullptr);
}

}  // namespace convoy::mpi
