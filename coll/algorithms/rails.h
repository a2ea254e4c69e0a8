// How the hierarchical algorithms share out the work of a node.
//
// The data is cut into as many rails as the widest node has ranks. On each node, one member looks
// after each rail, and talks to that rail's keepers on the other nodes. So every rank, and the
// network card beside it, carries a share. On a narrower node, members keep several rails.
#pragma once

#include "base/numbers.h"
#include "coll/builder.h"

namespace convoy::coll {

class Rails {
 public:
  explicit Rails(const Problem& problem)
      : cluster(*problem.cluster),
        count(cluster.widest()),
        nodes(cluster.nodes()),
        node(cluster.node_of(problem.rank)),
        members(cluster.size_of(node)),
        index(cluster.index_of(problem.rank)) {}

  int keeper(int rail, int on_node) const {
    return cluster.member(on_node, rail % cluster.size_of(on_node));
  }
  int keeper(int rail) const { return keeper(rail, node); }
  int member(int which) const { return cluster.member(node, which); }
  bool is_own(int rail) const { return rail % members == index; }
  // Which of the keeper's inboxes takes a member's copy.
  int inbox(int rail, int sender) const { return wrap(sender - rail - 1, members); }

  template <class Visit>
  void each_own(const Visit& visit) const {
    for (int rail = index; rail < count; rail += members) visit(rail);
  }
  // From the next member's on, so that the members do not all start with the same one.
  template <class Visit>
  void each_other(const Visit& visit) const {
    for (int turn = 1; turn < count; ++turn) {
      if (!is_own((index + turn) % count)) visit((index + turn) % count);
    }
  }

  // The most slots that any rank needs, if a rail takes slots_per_rail(the members of its node).
  template <class Slots>
  int most_slots(const Slots& slots_per_rail) const {
    int most = 0;
    for (const int size : cluster.sizes()) {
      most = std::max(most, (count + size - 1) / size * slots_per_rail(size));
    }
    return most;
  }

  void wait_for_members(Builder& b, int step) const {
    for (int other = 0; other < members; ++other) b.wait(member(other), step);
  }
  void lend_to_members(Builder& b) const {
    for (int other = 0; other < members; ++other) b.lend(member(other));
  }

  // These two are for a vector that has a part for each rail. where(rail) is in its keeper's
  // scratch.
  template <class Where>
  void deliver_other_rails(Builder& b, const Where& where) const {
    each_other([&](int rail) {
      const Part part = b.segment_parts(rail);
      b.piece(part).from(b.input(part)).to(where(rail));
    });
  }
  template <class Where>
  void fetch_other_rails(Builder& b, const Where& where) const {
    each_other([&](int rail) {
      const Part part = b.segment_parts(rail);
      b.piece(part).from(where(rail)).to(b.output(part));
    });
  }

  const Cluster& cluster;
  int count;
  int nodes;
  int node;
  int members;
  int index;
};

}  // namespace convoy::coll
