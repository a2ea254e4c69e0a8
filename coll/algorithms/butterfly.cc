// butterfly(k), an allreduce for medium sizes: each rail (rails.h) is summed by recursive exchange,
// in groups of at most k nodes (8 by default). Every node of a group gets all the group's sums, and
// adds them in the same order. The radices multiply to more than half of the nodes; each of the
// rest gives its sum to one of those first, and gets the result from it.
//
// With K stages, at most ceil(log_k N): K+4 steps, or K+5 with nodes left over. A node sends up to
// (k-1)KS bytes, and S more. That is half the messages in sequence of `hierarchical`.
#include "coll/algorithms/algorithms.h"
#include "coll/algorithms/rails.h"
#include "coll/pipeline.h"

namespace convoy::coll {
namespace {

class Butterfly {
 public:
  Butterfly(const Problem& problem, const Choice& choice, Builder& builder)
      : b_(builder), rails_(problem) {
    for (int left = rails_.nodes; left > 1; left /= radices_[stages_++]) {
      radices_[stages_] = std::min({network_radix(choice), left, kMaxRanks});
      core_ *= radices_[stages_];
      net_slots_ += radices_[stages_];
    }
  }

  void plan() {
    // Rounds overlap the work within the nodes and that between them.
    constexpr int kDepth = 2;
    b_.cut_vector(rails_.count, rails_.most_slots([&](int size) { return slots(size); }), kDepth);
    reduce_within_node();
    b_.lag_from(step_);
    if (rails_.node >= core_) {
      send_sums(rails_.node - core_);
      b_.step(step_++);
      sum_ = kFolded;
      rails_.each_own([&](int rail) { arrival(rail, rails_.node - core_, kFolded); });
    } else {
      exchange();
    }
    gather_within_node();
  }

 private:
  // A rail's slots begin with its node's sum, and that of a node which is left over. Those of the
  // stages follow, and then the members' copies and the result.
  static constexpr int kFolded = 1;
  int slots(int members) const { return net_slots_ + (members > 1 ? members : 0); }
  int first_slot(int rail) const { return rail / rails_.members * slots(rails_.members); }
  Operand sum(int rail) const { return b_.net(first_slot(rail) + sum_); }
  Operand inbox(int rail, int member) const {
    return b_.slot(rails_.keeper(rail), first_slot(rail) + net_slots_ + rails_.inbox(rail, member));
  }
  Operand display(int rail) const { return inbox(rail, rail % rails_.members); }

  Operand arrival(int rail, int node, int slot) {
    return b_.inbox(rails_.keeper(rail, node), 0, b_.segment_parts(rail), first_slot(rail) + slot);
  }
  void send_sums(int node) {
    rails_.each_own([&](int rail) {
      b_.send(rails_.keeper(rail, node), b_.segment_parts(rail), first_slot(rail) + sum_);
    });
  }

  void reduce_within_node() {
    b_.step(step_++);
    rails_.deliver_other_rails(b_, [&](int rail) { return inbox(rail, rails_.index); });
    b_.step(step_++);
    rails_.wait_for_members(b_, 0);
    const int left_over = rails_.node + core_;
    rails_.each_own([&](int rail) {
      const Part part = b_.segment_parts(rail);
      b_.piece(part);
      for (int member = 0; member < rails_.members; ++member) {
        b_.from(member == rails_.index ? b_.input(part) : inbox(rail, member));
      }
      if (left_over < rails_.nodes) b_.from(arrival(rail, left_over, kFolded));
      b_.to(sum(rail));
    });
  }

  // A sum may be on the wire until the round ends, so the next takes another slot.
  void exchange() {
    for (int stage = 0, distance = 1, first = kFolded + 1; stage < stages_; ++stage) {
      const int radix = radices_[stage];
      const int digit = rails_.node / distance % radix;
      const auto node_at = [&](int other) { return rails_.node + (other - digit) * distance; };
      for (int turn = 1; turn < radix; ++turn) send_sums(node_at((digit + turn) % radix));
      b_.step(step_++);
      rails_.each_own([&](int rail) {
        b_.piece(b_.segment_parts(rail));
        for (int other = 0; other < radix; ++other) {
          b_.from(other == digit ? sum(rail) : arrival(rail, node_at(other), first + other));
        }
        b_.to(b_.net(first_slot(rail) + first + digit));
      });
      sum_ = first + digit;
      first += radix;
      distance *= radix;
    }
    if (rails_.node + core_ < rails_.nodes) send_sums(rails_.node + core_);
  }

  void gather_within_node() {
    if (rails_.node < core_) b_.step(step_++);
    rails_.lend_to_members(b_);
    rails_.each_own([&](int rail) {
      const Part part = b_.segment_parts(rail);
      b_.piece(part).from(sum(rail)).to(b_.output(part));
      if (rails_.members > 1) b_.to(display(rail));
    });
    b_.step(step_);
    rails_.wait_for_members(b_, step_ - 1);
    rails_.fetch_other_rails(b_, [&](int rail) { return display(rail); });
  }

  Builder& b_;
  Rails rails_;
  std::array<int, 31> radices_{};
  int stages_ = 0;
  int core_ = 1;  // the nodes that take part in the stages
  int net_slots_ = kFolded + 1;
  int sum_ = 0;  // the slot of the latest
  int step_ = 0;
};

}  // namespace

void plan_butterfly(const Problem& problem, const Choice& choice, Builder& b) {
  Butterfly(problem, choice, b).plan();
}

}  // namespace convoy::coll
