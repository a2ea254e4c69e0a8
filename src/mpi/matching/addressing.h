#pragma once

#include <optional>
#include <utility>

#include "base/function_ref.h"
#include "mpi/pmpi/handle_cache.h"
#include "mpi/pmpi/real.h"
#include "p2p/descriptor_table.h"

namespace convoy::mpi {

// How a communicator's messages appear on the table of descriptors. One that has this keeps it for
// as long as any call can name it, so that no header goes unseen.
class Addressing : public std::enable_shared_from_this<Addressing> {
 public:
  // Null if the communicator has none. It never asks MPI, so the handle may be a bad one.
  static Addressing* of(MPI_Comm comm) {
    Addressing* known = cache_.find(comm);
    return known != nullptr ? known : look_up(comm);
  }
  // The `context_id` is the same on all its ranks, and on no other communicator of any two of them.
  static void give(MPI_Comm comm, uint64_t context_id, const Addressing* original = nullptr);
  // For one that all the parent's ranks have been making. `made` is null if this rank is not in it.
  static void give_to_child(MPI_Comm parent, MPI_Comm made, bool is_duplicate);
  // For one that cannot be given its context id yet.
  uint64_t id_of_next_child() { return mix(context_id_, ++children_); }
  // Collective, for any other. All its ranks must be of MPI_COMM_WORLD.
  static void give_by_agreement(MPI_Comm comm, const Bootstrap& ranks);
  // Round MPI_Comm_free or MPI_Comm_disconnect.
  static int free(MPI_Comm comm, FunctionRef<int()> real_call);
  // Before the table goes.
  static void forget_all();

  // `original` is null unless the communicator duplicates that one.
  Addressing(MPI_Comm comm, uint64_t context_id, const Addressing* original);

  // For a pending receive, under the OrderLock. A shared pointer would cost it a fifth more.
  void hold() const {
    if (++holds_ == 1 && comm_ == MPI_COMM_NULL) kept_ = shared_from_this();
  }
  void let_go() const {
    if (--holds_ == 0 && kept_) std::exchange(kept_, nullptr);
  }

  // Null once the program has freed it.
  MPI_Comm comm() const { return comm_; }
  // Null if the node's processes share no memory.
  const p2p::DescriptorTable* table() const { return table_; }

  // Nothing for a bad rank, or for one on another node that no link can reach.
  std::optional<p2p::Address> address_of(int rank, int tag) const {
    const int member = member_of(rank);
    if (member < 0) return std::nullopt;
    return p2p::Address{member, context_id_, tag};
  }
  // Whether a receive or probe for that source can get a header.
  bool may_get_header_from(int source) const {
    return takes_headers_ && (source == MPI_ANY_SOURCE || member_of(source) >= 0);
  }
  // What such a one asks for.
  p2p::Address pattern_of(int source, int tag) const {
    constexpr int kAny = p2p::Address::kAny;
    return {source == MPI_ANY_SOURCE ? kAny : member_of(source), context_id_,
            tag == MPI_ANY_TAG ? kAny : tag};
  }

  // Some rank has promised MPI exact lengths, or allowed overtaking, so no more headers may be
  // sent.
  std::atomic<bool> has_assertions = false;

 private:
  class WorldRanks;

  // -1 if there is none.
  int member_of(int rank) const {
    // A node mostly has ranks that follow each other.
    size_t index = static_cast<size_t>(rank) - first_rank_;
    if (index >= ranks_.size() || ranks_[index] != rank)
      index = std::lower_bound(ranks_.begin(), ranks_.end(), rank) - ranks_.begin();
    return index < ranks_.size() && ranks_[index] == rank ? members_[index]
                                                          : remote_member_of(rank);
  }
  int remote_member_of(int rank) const;
  static Addressing* look_up(MPI_Comm comm);
  static int forget(MPI_Comm comm, int key, void* attribute, void* extra);

  static HandleCache<MPI_Comm, Addressing> cache_;

  std::atomic<MPI_Comm> comm_;
  uint64_t context_id_;
  uint64_t children_ = 0;
  mutable uint64_t holds_ = 0;
  mutable std::shared_ptr<const Addressing> kept_;  // while it is held after it was freed
  const p2p::DescriptorTable* table_ = nullptr;
  bool takes_headers_ = false;
  int first_rank_ = 0;
  std::vector<int> ranks_;                   // those on this node, in rising order
  std::vector<int> members_;                 // of the table, for each of those
  std::shared_ptr<WorldRanks> world_ranks_;  // null unless the table reaches other nodes
};

}  // namespace convoy::mpi
