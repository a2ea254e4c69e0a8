#include "transport/node.h"

namespace convoy::transport {

uint64_t Node::segment_bytes(int ranks, uint64_t scratch_bytes) {
  return ranks * (scratch_bytes + sizeof(RankControl) + table_bytes(ranks) + inboxes_bytes(ranks)) +
         kApart + kMailboxBytes;
}

Node::Node(std::unique_ptr<SharedSegment> segment, int rank, int ranks, uint64_t scratch_bytes)
    : segment_(std::move(segment)),
      rank_(rank),
      ranks_(ranks),
      scratch_bytes_(scratch_bytes),
      controls_(reinterpret_cast<RankControl*>(segment_->data() + ranks * scratch_bytes)),
      abandoned_(reinterpret_cast<std::atomic<int>*>(controls_ + ranks)),
      seen_(static_cast<size_t>(ranks) * kMaxLanes) {
  controls_[rank].process.enter();
}

Node::~Node() { controls_[rank_].process.leave(); }

std::optional<int> Node::find_dead() const {
  for (int rank = 0; rank < ranks_; ++rank) {
    if (controls_[rank].process.has_died(controls_[rank_].process)) return rank;
  }
  return std::nullopt;
}

void Node::abandon(int culprit) {
  int nobody = 0;
  abandoned_->compare_exchange_strong(nobody, culprit + 1);
}

std::optional<int> Node::abandoned_by() const {
  const int mark = abandoned_->load(std::memory_order_relaxed);
  return mark == 0 ? std::nullopt : std::optional(mark - 1);
}

}  // namespace convoy::transport
