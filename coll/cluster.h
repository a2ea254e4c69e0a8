#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <tuple>
#include <vector>

namespace convoy::coll {

// How the ranks are linked, as far as the choice of an algorithm goes.
enum class Shape : uint8_t {
  mesh,   // each to each, or not known
  tree,   // in groups within groups, as over PCIe
  ring,   // each to a few others
  nodes,  // on several nodes
};
inline constexpr std::array kShapeNames = {"mesh", "tree", "ring", "nodes"};

// The network cards of the node that is worst off. They come from the hardware, never from a
// timing.
struct Cards {
  bool rdma = false;
  int count = 1;
  int gigabits = 10;  // per second, of each

  auto tie() const { return std::tie(rdma, count, gigabits); }
};

// Every position of a node, in the order in which data passes them.
using Ring = std::vector<int>;
// With more, a schedule would be too long for a kernel.
constexpr size_t kMaxRings = 6;
constexpr size_t kMaxRanksInRings = 8;

// Those that can carry data at once, since they share no link. There may be none.
struct Rings {
  std::vector<Ring> all;
  // In each, the first two places are the GPUs of one card, and so on. Their link has room to
  // spare.
  bool pass_pairs = false;

  bool operator==(const Rings& other) const {
    return all == other.all && pass_pairs == other.pass_pairs;
  }
};

// Where a communicator's ranks are. All of them have the same value. Each rank has a position, and
// near ranks have near positions; those of a node are consecutive.
class Cluster {
 public:
  // Takes each node's ranks, by position. For a tree, `radices` are the sizes of its groups, from
  // the innermost out.
  explicit Cluster(const std::vector<std::vector<int>>& nodes, Shape shape = Shape::mesh,
                   std::vector<int> radices = {}, const Cards& cards = {}, Rings rings = {});
  // Nodes of these sizes, filled one after another.
  static Cluster in_blocks(const std::vector<int>& sizes);

  Shape shape() const { return shape_; }
  const std::vector<int>& radices() const { return radices_; }
  const Rings& rings() const { return rings_; }
  const Cards& cards() const { return cards_; }

  int ranks() const { return static_cast<int>(order_.size()); }
  int rank_at(int position) const { return order_[position]; }
  int position_of(int rank) const { return places_[rank].position; }

  int nodes() const { return static_cast<int>(starts_.size()) - 1; }
  int size_of(int node) const { return starts_[node + 1] - starts_[node]; }
  // The different sizes of nodes, in rising order.
  const std::vector<int>& sizes() const { return sizes_; }
  int narrowest() const { return sizes_.front(); }
  int widest() const { return sizes_.back(); }
  // Whether each node has the ranks from its start on, in whatever order.
  bool is_in_blocks() const { return is_in_blocks_; }
  int start_of(int node) const { return starts_[node]; }
  int node_of(int rank) const { return places_[rank].node; }
  bool share_a_node(int one, int other) const { return node_of(one) == node_of(other); }
  // A node's members are counted from 0.
  int member(int node, int index) const { return order_[starts_[node] + index]; }
  int index_of(int rank) const { return position_of(rank) - starts_[node_of(rank)]; }

  bool operator==(const Cluster& other) const {
    const auto fields = [](const Cluster& c) {
      return std::tie(c.shape_, c.radices_, c.rings_, c.order_, c.starts_);
    };
    return fields(*this) == fields(other) && cards_.tie() == other.cards_.tie();
  }

 private:
  struct Place {
    int position;
    int node;
  };

  Shape shape_;
  std::vector<int> radices_;
  Rings rings_;
  Cards cards_;
  std::vector<int> order_;
  std::vector<Place> places_;
  std::vector<int> starts_ = {0};
  std::vector<int> sizes_;
  bool is_in_blocks_ = true;
};

}  // namespace convoy::coll
