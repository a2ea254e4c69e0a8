#include "coll/cluster.h"

#include <algorithm>
#include <numeric>

namespace convoy::coll {

Cluster::Cluster(const std::vector<std::vector<int>>& nodes, Shape shape, std::vector<int> radices)
    : shape_(nodes.size() > 1 ? Shape::nodes : shape), radices_(std::move(radices)) {
  for (const std::vector<int>& members : nodes) {
    order_.insert(order_.end(), members.begin(), members.end());
    starts_.push_back(ranks());
    widest_ = std::max(widest_, static_cast<int>(members.size()));
  }
  places_.resize(order_.size());
  for (int position = 0, node = 0; position < ranks(); ++position) {
    if (position == starts_[node + 1]) ++node;
    places_[order_[position]] = {position, node};
  }
}

Cluster Cluster::in_blocks(const std::vector<int>& sizes) {
  std::vector<std::vector<int>> nodes;
  int first = 0;
  for (const int size : sizes) {
    std::vector<int>& members = nodes.emplace_back(size);
    std::iota(members.begin(), members.end(), first);
    first += size;
  }
  return Cluster(nodes);
}

}  // namespace convoy::coll
