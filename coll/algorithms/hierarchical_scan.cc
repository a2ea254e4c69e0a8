// hierarchical, for scans: recursive doubling among groups of consecutive ranks. A group is a node
// where the ranks are placed in blocks, and else a single rank. Within it the vector is cut into
// rails, as in rails.h. A keeper sums its group's copies, and in stage s sends its running sum 2^s
// groups ahead. What it has received is then the sum of all groups before its own.
//
// With G groups and K = ceil(log_2 G) stages: K+4 steps, and a group sends up to KS bytes.
#include "base/numbers.h"
#include "coll/algorithms/algorithms.h"

namespace convoy::coll {
namespace {

class Doubling {
 public:
  Doubling(const Problem& problem, Builder& builder)
      : problem_(problem),
        cluster_(*problem.cluster),
        b_(builder),
        by_node_(scans_by_node(cluster_)),
        groups_(by_node_ ? cluster_.nodes() : problem.ranks),
        group_(by_node_ ? cluster_.node_of(problem.rank) : problem.rank),
        rails_(by_node_ ? cluster_.widest() : 1),
        members_(size_of(group_)),
        index_(problem.rank - start_of(group_)) {
    while (1 << stages_ < groups_) ++stages_;
  }

  void plan() {
    int slots = 0;
    for (const int size : cluster_.sizes()) {
      const int members = by_node_ ? size : 1;
      slots = std::max(slots, (rails_ + members - 1) / members * slots_per_rail(members));
    }
    b_.cut_vector(rails_, rails_ + slots, 2);
    sum_within_group();
    for (int stage = 0; stage < stages_; ++stage) take_stage(stage);
    share_out();
  }

 private:
  int start_of(int group) const { return by_node_ ? cluster_.start_of(group) : group; }
  int size_of(int group) const { return by_node_ ? cluster_.size_of(group) : 1; }
  int keeper(int rail, int group) const { return start_of(group) + rail % size_of(group); }
  template <class Visit>
  void each_own_rail(const Visit& visit) const {
    for (int rail = index_; rail < rails_; rail += members_) visit(rail, b_.segment_parts(rail));
  }
  void wait_for_members(int step) {
    for (int member = 0; member < members_; ++member) b_.wait(start_of(group_) + member, step);
  }

  // A rank first has a slot for its result on each rail. A rail then has the running sum, the sum
  // of the groups before, two slots for each stage, and the members' copies.
  int slots_per_rail(int members) const { return 2 + 2 * stages_ + members; }
  int first_slot(int rail) const { return rails_ + rail / members_ * slots_per_rail(members_); }
  Operand running_sum(int rail) const { return b_.own_slot(first_slot(rail)); }
  Operand earlier_groups(int rail) const { return b_.own_slot(first_slot(rail) + 1); }
  int arrival_slot(int rail, int stage) const { return first_slot(rail) + 2 + 2 * stage; }
  Operand copy_of(int rail, int member) const {
    return b_.slot(keeper(rail, group_), arrival_slot(rail, stages_) + member);
  }

  bool sends_in(int stage) const { return group_ + (1 << stage) < groups_; }
  void pass_on(int rail, const Part& part, int stage) {
    const int slot = arrival_slot(rail, stage);
    b_.to(running_sum(rail));
    b_.to(b_.send_slot(keeper(rail, group_ + (1 << stage)), part, slot, slot + 1));
  }

  // The keeper's own input is copied too, since in place its result overwrites that.
  void sum_within_group() {
    b_.step(0);
    for (int turn = 1; turn <= rails_; ++turn) {
      const int rail = (index_ + turn) % rails_;
      const Part part = b_.segment_parts(rail);
      b_.piece(part).from(b_.input(part)).to(copy_of(rail, index_));
    }
    b_.step(1);
    wait_for_members(0);
    if (!sends_in(0)) return;
    each_own_rail([&](int rail, const Part& part) {
      b_.piece(part);
      for (int member = 0; member < members_; ++member) b_.from(copy_of(rail, member));
      pass_on(rail, part, 0);
    });
  }

  void take_stage(int stage) {
    const int sender = group_ - (1 << stage);
    b_.step(2 + stage);
    each_own_rail([&](int rail, const Part& part) {
      Operand arrived{};
      if (sender >= 0) {
        arrived = b_.inbox(keeper(rail, sender), 1 + stage, part, arrival_slot(rail, stage));
        b_.piece(part).from(arrived);
        if (stage > 0) b_.from(earlier_groups(rail));
        b_.to(earlier_groups(rail));
      }
      if (!sends_in(stage + 1)) return;
      b_.piece(part);
      if (sender >= 0) b_.from(arrived);
      b_.from(running_sum(rail));
      pass_on(rail, part, stage + 1);
    });
  }

  void share_out() {
    b_.step(2 + stages_);
    each_own_rail([&](int rail, const Part& part) {
      for (int member = 0; member < members_; ++member) {
        const int copies = member + (problem_.collective == Collective::scan ? 1 : 0);
        if (group_ == 0 && copies == 0) continue;
        b_.piece(part);
        if (group_ > 0) b_.from(earlier_groups(rail));
        for (int other = 0; other < copies; ++other) b_.from(copy_of(rail, other));
        b_.to(member == index_ ? b_.output(part) : b_.slot(start_of(group_) + member, rail));
      }
    });
    b_.step(3 + stages_);
    wait_for_members(2 + stages_);
    for (int rail = 0; rail < rails_ && problem_.contributes(0, problem_.rank); ++rail) {
      const Part part = b_.segment_parts(rail);
      if (rail % members_ != index_) b_.piece(part).from(b_.own_slot(rail)).to(b_.output(part));
    }
  }

  const Problem& problem_;
  const Cluster& cluster_;
  Builder& b_;
  bool by_node_;
  int groups_;
  int group_;
  int rails_;
  int members_;
  int index_;
  int stages_ = 0;
};

}  // namespace

// A keeper's work grows with the square of its members.
bool scans_by_node(const Cluster& cluster) {
  return cluster.is_in_blocks() && cluster.widest() <= 16;
}

void plan_hierarchical_scan(const Problem& problem, Builder& b) { Doubling(problem, b).plan(); }

}  // namespace convoy::coll
