#include "coll/cluster.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace convoy::coll {

Cluster::Cluster(const std::vector<std::vector<int>>& nodes, Shape shape, std::vector<int> radices,
                 const Cards& cards, Rings rings)
    : shape_(nodes.size() > 1 ? Shape::nodes : shape), radices_(std::move(radices)), cards_(cards) {
  if (shape_ == Shape::ring) rings_ = std::move(rings);
  std::set<int> sizes;
  for (const std::vector<int>& members : nodes) {
    order_.insert(order_.end(), members.begin(), members.end());
    starts_.push_back(ranks());
    sizes.insert(static_cast<int>(members.size()));
  }
  sizes_.assign(sizes.begin(), sizes.end());
  places_.resize(order_.size());
  for (int position = 0, node = 0; position < ranks(); ++position) {
    if (position == starts_[node + 1]) ++node;
    places_[order_[position]] = {position, node};
    is_in_blocks_ &= order_[position] < starts_[node + 1];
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
