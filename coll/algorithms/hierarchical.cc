// hierarchical(k), for allreduce, reduce-scatter and allgather: bcube with the node as its first
// radix, and network radices of at most k (8 by default) that need not divide the number of nodes.
//
// Each rail (rails.h) has a part for each of the N nodes. A keeper first combines its node's
// copies. It numbers the parts from its own node's, round the circle of nodes. While it holds s of
// them, it keeps the first s' = ceil(s/k), and sends each further run of s' to the node whose own
// part starts that run. Every partial result thus reaches its node by one path. The allgather walks
// back.
//
// With K = ceil(log_k N) stages: reduce-scatter and allgather take K+2 steps, and a node sends
// S(N-1)/N bytes; allreduce takes 2K+3 steps and twice the bytes. For each of its rails, a rank
// talks to at most 2(k-1)K ranks on other nodes.
#include "coll/algorithms/algorithms.h"
#include "coll/algorithms/rails.h"

namespace convoy::coll {
namespace {

// What a keeper has in scratch for one rail, as its first slots.
struct Shelves {
  int inboxes;    // the other members' copies
  int sums;       // these three are net slots
  int arrivals;   // other nodes' partial results
  int collected;  // the allgather's
  int display;    // the same, for the other members to read
  int end;
};

class Hierarchical {
 public:
  Hierarchical(const Problem& problem, const Choice& choice, Builder& builder)
      : b_(builder),
        rails_(problem),
        kind_(family(problem.collective)),
        reduces_(kind_ != Collective::allgather),
        gathers_(kind_ != Collective::reduce_scatter) {
    const int radix = network_radix(choice);
    for (held_[0] = rails_.nodes; held_[stages_] > 1; ++stages_) {
      held_[stages_ + 1] = (held_[stages_] + radix - 1) / radix;
    }
  }

  void plan() {
    const int slots = rails_.most_slots([&](int members) { return shelves_from(0, members).end; });
    // Rounds overlap the work within the nodes and that between them.
    constexpr int kDepth = 2;
    if (kind_ == Collective::allreduce) {
      b_.cut_vector_alike(rails_.count * rails_.nodes, slots, kDepth);
    } else {
      b_.cut_blocks(slots, kDepth);
    }
    if (reduces_) {
      reduce_within_node();
      b_.lag_from(step_);
      for (int stage = 0; stage < stages_; ++stage) reduce_across_nodes(stage);
    } else {
      b_.step(step_++);
      each_part(rails_.index, 0, 1, [&](const Part& part, int) {
        b_.piece(part).from(b_.input(part)).to(b_.net(shelves(rails_.index).collected));
      });
    }
    if (!gathers_) return;
    b_.lag_from(step_);
    for (int stage = stages_ - 1; stage >= 0; --stage) gather_across_nodes(stage);
    gather_within_node();
  }

 private:
  Shelves shelves_from(int first, int members) const {
    const int n = rails_.nodes;
    Shelves s{};
    s.inboxes = first;
    s.sums = s.inboxes + (reduces_ ? (members - 1) * n : 0);
    s.arrivals = s.sums + (reduces_ ? n : 0);
    s.collected = s.arrivals + (reduces_ ? n - 1 : 0);
    s.display = s.collected + (gathers_ ? n : 0);
    s.end = s.display + (gathers_ && members > 1 ? n : 0);
    return s;
  }

  // At the rail's keeper on this node.
  Shelves shelves(int rail) const {
    return shelves_from(rail / rails_.members * shelves_from(0, rails_.members).end,
                        rails_.members);
  }

  int keeper_ahead(int rail, int nodes) const {
    return rails_.keeper(rail, wrap(rails_.node + nodes, rails_.nodes));
  }

  // Calls visit(part, number) for a run of a rail's parts, with as few pieces as the layout allows.
  template <class Visit>
  void each_part(int rail, int first, int end, const Visit& visit) const {
    for (int number = first; number < end;) {
      const int node = (rails_.node + number) % rails_.nodes;
      int count = 1;
      if (kind_ == Collective::allreduce) {
        if (b_.parts_adjoin()) count = std::min(end - number, rails_.nodes - node);
        visit(b_.segment_parts(rail * rails_.nodes + node, count), number);
      } else if (rail < rails_.cluster.size_of(node)) {
        visit(b_.part_of(rails_.cluster.member(node, rail)), number);
      }
      number += count;
    }
  }

  // Calls visit(rail, start, length) for each run that changes hands in a stage.
  template <class Visit>
  void each_run(int stage, const Visit& visit) const {
    const int kept = held_[stage + 1];
    rails_.each_own([&](int rail) {
      for (int start = kept; start < held_[stage]; start += kept) {
        visit(rail, start, std::min(kept, held_[stage] - start));
      }
    });
  }

  // `base` is the slot of part 0.
  void send_run(int rail, int first, int length, int rank, int base) {
    b_.begin_message();
    each_part(rail, first, first + length,
              [&](const Part& part, int number) { b_.send(rank, part, base + number); });
  }
  void receive_run(int rail, int first, int length, int rank, int base) {
    b_.begin_message();
    each_part(rail, first, first + length,
              [&](const Part& part, int number) { b_.receive(rank, part, base + number); });
  }

  void reduce_within_node() {
    const int n = rails_.nodes;
    b_.step(step_++);
    rails_.each_other([&](int rail) {
      const int base = shelves(rail).inboxes + rails_.inbox(rail, rails_.index) * n;
      each_part(rail, 0, n, [&](const Part& part, int number) {
        b_.piece(part).from(b_.input(part)).to(b_.slot(rails_.keeper(rail), base + number));
      });
    });
    b_.step(step_++);
    rails_.wait_for_members(b_, 0);
    rails_.each_own([&](int rail) {
      const Shelves s = shelves(rail);
      each_part(rail, 0, n, [&](const Part& part, int number) {
        b_.piece(part);
        for (int member = 0; member < rails_.members; ++member) {
          b_.from(member == rails_.index
                      ? b_.input(part)
                      : b_.own_slot(s.inboxes + rails_.inbox(rail, member) * n + number));
        }
        b_.to(b_.net(s.sums + number));
      });
    });
  }

  // The sends belong to the step before.
  void reduce_across_nodes(int stage) {
    const int kept = held_[stage + 1];
    each_run(stage, [&](int rail, int start, int length) {
      send_run(rail, start, length, keeper_ahead(rail, start), shelves(rail).sums);
    });
    b_.step(step_++);
    // A run arrives where the sender had it, since every stage's runs start at different numbers.
    each_run(stage, [&](int rail, int start, int length) {
      receive_run(rail, 0, length, keeper_ahead(rail, -start), shelves(rail).arrivals + start - 1);
    });
    // The last run may be short, and then the later parts have one arrival fewer.
    const int in_every_run = (held_[stage] - 1) % kept + 1;
    rails_.each_own([&](int rail) {
      const Shelves s = shelves(rail);
      const auto combine = [&](const Part& part, int number) {
        if (number + kept >= held_[stage]) return;
        b_.piece(part).from(b_.net(s.sums + number));
        for (int at = number + kept; at < held_[stage]; at += kept) {
          b_.from(b_.net(s.arrivals + at - 1));
        }
        b_.to(kept > 1   ? b_.net(s.sums + number)
              : gathers_ ? b_.net(s.collected)
                         : b_.output(part));
      };
      each_part(rail, 0, in_every_run, combine);
      each_part(rail, in_every_run, kept, combine);
    });
  }

  void gather_across_nodes(int stage) {
    each_run(stage, [&](int rail, int start, int length) {
      send_run(rail, 0, length, keeper_ahead(rail, -start), shelves(rail).collected);
    });
    b_.step(step_++);
    each_run(stage, [&](int rail, int start, int length) {
      receive_run(rail, start, length, keeper_ahead(rail, start), shelves(rail).collected);
    });
  }

  // It begins in the step before.
  void gather_within_node() {
    rails_.lend_to_members(b_);
    rails_.each_own([&](int rail) {
      const Shelves s = shelves(rail);
      each_part(rail, 0, rails_.nodes, [&](const Part& part, int number) {
        b_.piece(part).from(b_.net(s.collected + number)).to(b_.output(part));
        if (rails_.members > 1) b_.to(b_.own_slot(s.display + number));
      });
    });
    b_.step(step_);
    rails_.wait_for_members(b_, step_ - 1);
    rails_.each_other([&](int rail) {
      const int base = shelves(rail).display;
      each_part(rail, 0, rails_.nodes, [&](const Part& part, int number) {
        b_.piece(part).from(b_.slot(rails_.keeper(rail), base + number)).to(b_.output(part));
      });
    });
  }

  Builder& b_;
  Rails rails_;
  Collective kind_;
  bool reduces_;
  bool gathers_;
  std::array<int, 33> held_{};  // the parts that a keeper holds before each stage
  int stages_ = 0;
  int step_ = 0;
};

}  // namespace

void plan_hierarchical(const Problem& problem, const Choice& choice, Builder& b) {
  switch (family(problem.collective)) {
    case Collective::bcast:
    case Collective::reduce:
      return plan_hierarchical_tree(problem, choice, b);
    case Collective::gather:
    case Collective::scatter:
      return plan_hierarchical_gather(problem, choice, b);
    case Collective::alltoall:
      return plan_hierarchical_alltoall(problem, choice, b);
    case Collective::scan:
    case Collective::exscan:
      return plan_hierarchical_scan(problem, b);
    default:
      Hierarchical(problem, choice, b).plan();
  }
}

}  // namespace convoy::coll
