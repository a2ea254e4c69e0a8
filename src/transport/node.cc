#include "transport/node.h"

namespace convoy::transport {

Node::Node(Peers& peers, int rank, int ranks, uint64_t scratch_bytes, uint64_t granted)
    : peers_(peers),
      rank_(rank),
      scratch_bytes_(scratch_bytes),
      granted_(granted),
      segments_(ranks),
      blocks_(ranks) {
  // So that most programs never need a second segment.
  constexpr uint64_t kBlocksInSegment = 20;
  const uint64_t bytes =
      scratch_bytes + sizeof(Control) + kVoteBytes + table_bytes(ranks) + ranks * sizeof(uint64_t);
  block_ = peers.shared_memory.take(bytes, kBlocksInSegment * std::max(bytes, 8 * kMiB));
  if (!block_.value) return;
  attach(rank, peers.seat.world_rank, block_.value);
  std::memset(blocks_[rank], 0, sizeof(Control));
}

std::string Node::attach(int rank, int owner, const SharedLease& block) {
  auto [segment, refusal] = peers_.attach(owner, block);
  if (segment) blocks_[rank] = segment->data() + block.start + scratch_bytes_;
  segments_[rank] = std::move(segment);
  return std::move(refusal);
}

// Peers may still be reading this rank's block, in their last call.
Node::~Node() {
  peers_.shared_scratch.give_back(granted_);
  if (!has_entered_) {
    if (block_.value && !is_withheld_) peers_.shared_memory.give_back(block_.value);
    return;
  }
  for (int rank = 0; rank < ranks(); ++rank)
    is_withheld_ ? segments_[rank]->keep_mapped() : static_cast<void>(++control(rank).left);
  if (is_withheld_) return;
  peers_.shared_memory.give_back_after(block_.value, control(rank_).left, ranks(),
                                       uses_scratch_ ? scratch_bytes_ : 0);
}

void Node::use_scratch(int numa_domain) {
  uses_scratch_ = true;
  seen_.resize(blocks_.size() * kMaxLanes);
  if (numa_domain >= 0 && scratch_bytes_ > 0)
    segments_[rank_]->prefer_numa_domain(block_.value.start, scratch_bytes_, numa_domain);
}

std::optional<int> Node::find_dead() const {
  for (int rank = 0; rank < ranks(); ++rank) {
    if (segments_[rank]->creator_has_ended()) return rank;
  }
  return std::nullopt;
}

void Node::abandon(int culprit) {
  int nobody = 0;
  control(0).abandoned.compare_exchange_strong(nobody, culprit + 1);
}

std::optional<int> Node::abandoned_by() const {
  const int mark = control(0).abandoned.load(std::memory_order_relaxed);
  return mark == 0 ? std::nullopt : std::optional(mark - 1);
}

}  // namespace convoy::transport
