// hierarchical(k), for broadcast and reduce: each rail (rails.h) goes along a pipelined tree of the
// nodes, with k children per node (2 by default). The root's node has one child. If the nodes are
// alike, every other rail takes them in reverse order, so that a binary tree's leaves are its
// neighbour's inner nodes.
//
// At most log_k(N) + 4 steps in sequence. S(N-1) bytes cross the network in all. A node sends at
// most kS of them, or about S with binary trees on an even number of rails.
#include "coll/algorithms/algorithms.h"
#include "coll/algorithms/rails.h"

namespace convoy::coll {
namespace {

class Trees {
 public:
  Trees(const Problem& problem, const Choice& choice, Builder& builder)
      : problem_(problem),
        b_(builder),
        rails_(problem),
        root_node_(rails_.cluster.node_of(problem.root)),
        arity_(std::min(choice.number_or(2), std::max(rails_.nodes - 2, 1))),
        is_root_(problem.rank == problem.root),
        beside_root_(rails_.node == root_node_) {}

  void plan() {
    int depth = 3;
    for (int place = rails_.nodes - 1; place > 0; place = parent_of(place)) ++depth;
    const bool broadcast = problem_.collective == Collective::bcast;
    const auto slots = [&](int members) { return broadcast ? 2 : members + arity_; };
    b_.cut_vector_alike(rails_.count, rails_.most_slots(slots), depth);
    slots_per_rail_ = slots(rails_.members);
    broadcast ? plan_broadcast() : plan_reduction();
  }

 private:
  // Places after the first are a heap.
  int parent_of(int place) const { return place == 1 ? 0 : (place - 2) / arity_ + 1; }
  // A rank with several rails sends none before it has received all, so theirs must run alike.
  int direction(int rail) const {
    return rail % 2 == 1 && rails_.count * rails_.nodes == problem_.ranks ? -1 : 1;
  }
  int own_place(int rail) const {
    return wrap((rails_.node - root_node_) * direction(rail), rails_.nodes);
  }
  int keeper_at(int rail, int place) const {
    return rails_.keeper(rail, wrap(root_node_ + place * direction(rail), rails_.nodes));
  }
  int parent(int rail) const { return keeper_at(rail, parent_of(own_place(rail))); }

  // Calls visit(rank, number).
  template <class Visit>
  void each_child(int rail, const Visit& visit) const {
    const int64_t place = own_place(rail);
    const int64_t first = place == 0 ? 1 : (place - 1) * arity_ + 2;
    for (int child = 0; child < (place == 0 ? 1 : arity_) && first + child < rails_.nodes;
         ++child) {
      visit(keeper_at(rail, static_cast<int>(first + child)), child);
    }
  }

  int first_slot(int rail) const { return rail / rails_.members * slots_per_rail_; }
  // Where the other members find the rail.
  Operand display(int rail) const { return b_.slot(rails_.keeper(rail), first_slot(rail)); }

  void plan_broadcast() {
    b_.step(0);
    if (is_root_) {
      rails_.lend_to_members(b_);
      for (int rail = 0; rail < rails_.count && rails_.members > 1; ++rail) {
        const Part part = b_.segment_parts(rail);
        b_.piece(part).from(b_.input(part)).to(display(rail));
      }
    }
    b_.step(1);
    if (beside_root_) b_.wait(problem_.root, 0);
    rails_.each_own([&](int rail) {
      const Part part = b_.segment_parts(rail);
      const int slot = first_slot(rail) + 1;
      if (beside_root_) {
        b_.piece(part).from(is_root_ ? b_.input(part) : display(rail)).to(b_.net(slot));
      } else {
        b_.receive(parent(rail), part, slot);
      }
      each_child(rail, [&](int child, int) { b_.send(child, part, slot); });
    });
    if (is_root_) return;

    b_.step(2);
    rails_.lend_to_members(b_);
    rails_.each_own([&](int rail) {
      const Part part = b_.segment_parts(rail);
      b_.piece(part).from(beside_root_ ? display(rail) : b_.net(first_slot(rail) + 1));
      b_.to(b_.output(part));
      if (!beside_root_ && rails_.members > 1) b_.to(display(rail));
    });
    if (!beside_root_) {
      b_.step(3);
      rails_.wait_for_members(b_, 2);
    }
    fetch_other_rails();
  }

  void fetch_other_rails() {
    rails_.fetch_other_rails(b_, [&](int rail) { return display(rail); });
  }

  // A rail's slots are its result, the other members' copies, and the children's.
  void plan_reduction() {
    const auto inbox = [&](int rail, int member) {
      return b_.slot(rails_.keeper(rail), first_slot(rail) + 1 + rails_.inbox(rail, member));
    };
    b_.step(0);
    rails_.deliver_other_rails(b_, [&](int rail) { return inbox(rail, rails_.index); });
    b_.step(1);
    rails_.wait_for_members(b_, 0);
    if (beside_root_) b_.lend(problem_.root);
    rails_.each_own([&](int rail) {
      const Part part = b_.segment_parts(rail);
      b_.piece(part);
      for (int member = 0; member < rails_.members; ++member) {
        b_.from(member == rails_.index ? b_.input(part) : inbox(rail, member));
      }
      each_child(rail, [&](int child, int number) {
        b_.from(b_.inbox(child, 0, part, first_slot(rail) + rails_.members + number));
      });
      if (beside_root_) {
        b_.to(is_root_ ? b_.output(part) : display(rail));
      } else {
        b_.to(b_.send_slot(parent(rail), part, 0, first_slot(rail)));
      }
    });
    if (!is_root_) return;
    b_.step(2);
    rails_.wait_for_members(b_, 1);
    fetch_other_rails();
  }

  const Problem& problem_;
  Builder& b_;
  Rails rails_;
  int root_node_;
  int arity_;
  bool is_root_;
  bool beside_root_;
  int slots_per_rail_ = 0;
};

}  // namespace

void plan_hierarchical_tree(const Problem& problem, const Choice& choice, Builder& b) {
  Trees(problem, choice, b).plan();
}

}  // namespace convoy::coll
