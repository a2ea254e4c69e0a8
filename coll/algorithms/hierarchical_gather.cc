// hierarchical(k), for gather and scatter. Rail j (rails.h) carries the blocks of the j-th members
// of the nodes, along a k-nomial tree (8 by default) that is numbered from the root's node. The
// blocks of a subtree adjoin, and so are passed on as one message without a copy. On the root's
// node, the keepers hand them over in scratch. Blocks of different sizes are padded.
//
// With K = ceil(log_k N) levels: at most K+2 steps in sequence. For each of its rails, a rank talks
// to at most (k-1)K ranks on other nodes. Each block crosses the network at most K times, and all
// cards of the root's node carry a share.
#include "coll/algorithms/algorithms.h"
#include "coll/algorithms/rails.h"

namespace convoy::coll {
namespace {

class Knomial {
 public:
  Knomial(const Problem& problem, const Choice& choice, Builder& builder)
      : problem_(problem),
        b_(builder),
        rails_(problem),
        radix_(network_radix(choice)),
        root_node_(rails_.cluster.node_of(problem.root)),
        place_(wrap(rails_.node - root_node_, rails_.nodes)),
        is_root_(problem.rank == problem.root) {
    while (span_ < rails_.nodes && place_ % (span_ * radix_) == 0) span_ *= radix_;
  }

  void plan() {
    b_.cut_bundles(rails_.most_slots([&](int) { return 2 * rails_.nodes; }), 2);
    family(problem_.collective) == Collective::gather ? plan_gather() : plan_scatter();
  }

 private:
  int node_at(int64_t place) const { return static_cast<int>((root_node_ + place) % rails_.nodes); }
  int parent(int rail) const {
    return rails_.keeper(rail, node_at(place_ - place_ % (span_ * radix_)));
  }
  Part subtree(int64_t place, int64_t span) const {
    return b_.bundle(static_cast<int>(std::min(span, rails_.nodes - place)));
  }

  // Calls visit(rank, subtree, slot), for the largest first.
  template <class Visit>
  void each_child(int rail, const Visit& visit) const {
    for (int64_t span = span_ / radix_; span > 0; span /= radix_) {
      const int64_t end = std::min<int64_t>(place_ + span * radix_, rails_.nodes);
      for (int64_t child = place_ + span; child < end; child += span) {
        visit(rails_.keeper(rail, node_at(child)), subtree(child, span),
              first_slot(rail) + static_cast<int>(child - place_));
      }
    }
  }

  // A rail has a net slot for each node of the subtree, and beside the root, as many in scratch.
  int first_slot(int rail) const { return rail / rails_.members * 2 * rails_.nodes; }
  Operand display(int rail, int place) const {
    return b_.slot(rails_.keeper(rail), first_slot(rail) + rails_.nodes + place);
  }

  // For the root. Calls visit(part, where it lies) for the blocks of a rail.
  template <class Visit>
  void each_block(int rail, const std::vector<uint64_t>& blocks, const Visit& visit) const {
    for (int place = 0; place < rails_.nodes; ++place) {
      if (rail >= rails_.cluster.size_of(node_at(place))) continue;
      const int rank = rails_.cluster.member(node_at(place), rail);
      if (rank == problem_.root) continue;
      visit(b_.block(rank, blocks[rank]),
            rails_.is_own(rail) ? b_.net(first_slot(rail) + place) : display(rail, place));
    }
  }
  void copy_own_block(const std::vector<uint64_t>& blocks) {
    if (problem_.in_place) return;
    const Part part = b_.block(problem_.rank, blocks[problem_.rank]);
    b_.piece(part).from(b_.input(part)).to(b_.output(part));
  }

  void plan_gather() {
    b_.step(0);
    if (!is_root_) {
      const Part own = b_.block(0, problem_.input[0]);
      b_.piece(own).from(b_.input(own)).to(place_ == 0 ? display(rails_.index, 0) : b_.net(0));
      if (place_ == 0) b_.lend(problem_.root);
    }
    rails_.each_own([&](int rail) {
      each_child(rail,
                 [&](int child, const Part& part, int slot) { b_.receive(child, part, slot); });
      if (place_ > 0) {
        b_.send(parent(rail), subtree(place_, span_), first_slot(rail));
      } else if (!is_root_) {
        b_.piece(b_.bundle(rails_.nodes - 1)).from(b_.net(first_slot(rail) + 1));
        b_.to(display(rail, 1));
      }
    });
    if (!is_root_) return;
    b_.step(1);
    rails_.wait_for_members(b_, 0);
    copy_own_block(problem_.output);
    for (int rail = 0; rail < rails_.count; ++rail) {
      each_block(rail, problem_.output, [&](const Part& part, const Operand& where) {
        b_.piece(part).from(where).to(b_.output(part));
      });
    }
  }

  void plan_scatter() {
    b_.step(0);
    if (is_root_) {
      copy_own_block(problem_.input);
      for (int rail = 0; rail < rails_.count; ++rail) {
        each_block(rail, problem_.input, [&](const Part& part, const Operand& where) {
          b_.piece(part).from(b_.input(part)).to(where);
        });
      }
    } else {
      if (place_ == 0) b_.wait(problem_.root, 0);
      const Part own = b_.block(0, problem_.output[0]);
      b_.piece(own).from(place_ == 0 ? display(rails_.index, 0) : b_.net(0)).to(b_.output(own));
    }
    rails_.each_own([&](int rail) {
      if (place_ > 0) {
        b_.receive(parent(rail), subtree(place_, span_), first_slot(rail));
      } else if (!is_root_) {
        b_.piece(b_.bundle(rails_.nodes - 1)).from(display(rail, 1));
        b_.to(b_.net(first_slot(rail) + 1));
      }
      each_child(rail, [&](int child, const Part& part, int slot) { b_.send(child, part, slot); });
    });
  }

  const Problem& problem_;
  Builder& b_;
  Rails rails_;
  int64_t radix_;
  int root_node_;
  int place_;
  bool is_root_;
  int64_t span_ = 1;  // of this node's subtree, if that were full
};

}  // namespace

void plan_hierarchical_gather(const Problem& problem, const Choice& choice, Builder& b) {
  Knomial(problem, choice, b).plan();
}

}  // namespace convoy::coll
