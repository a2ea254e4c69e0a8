// bcube: a mixed-radix reduce-scatter, and its mirror image, an allgather.
//
// Write each rank's position as digits in the radices g0, g1, ..., whose product is P. Stage s
// groups the ranks that differ only in digit s. Each member takes one of g_s shares of what the
// group still owns, and combines the members' copies of it in order. The allgather walks the stages
// backwards.
//
// The data is P parts, numbered so that every share is a range of them: rank r ends up with the
// part whose number has r's digits in reverse. In a reduce-scatter or allgather, that part is block
// r.
//
// With k stages: reduce-scatter and allgather take k+1 steps and S(P-1)/P bytes per rank;
// allreduce takes 2k+1 steps and twice the bytes.
#include "base/numbers.h"
#include "coll/algorithms/algorithms.h"

namespace convoy::coll {
namespace {

// The largest divisor up to the limit or, failing that, the smallest there is.
int next_radix(int ranks, int limit) {
  for (int radix = std::min(ranks, limit); radix > 1; --radix) {
    if (ranks % radix == 0) return radix;
  }
  int radix = limit;
  while (ranks % radix != 0) ++radix;
  return radix;
}

struct Stage {
  int radix;
  int digit;     // this rank's
  int distance;  // between neighbouring members' positions
  int share;     // parts per member
  int first;     // the first part that the group owns
  // The stage's first slot. Copies from the other members lie one after another from here, and
  // this rank's own share replaces the first of them, which keeps the host's working set small.
  int home;

  int first_of(int member) const { return first + member * share; }
  int inbox(int owner, int sender) const { return home + wrap(sender - owner - 1, radix) * share; }
};

class Bcube {
 public:
  Bcube(const Problem& problem, const Choice& choice, Builder& builder)
      : problem_(problem), b_(builder), kind_(family(problem.collective)) {
    const Cluster& cluster = *problem.cluster;
    position_ = cluster.position_of(problem.rank);
    const int* radices = choice.count > 1 ? choice.numbers.data() : nullptr;
    if (choice.count == 0 && !cluster.radices().empty()) radices = cluster.radices().data();
    int first = 0;
    for (int distance = 1; distance < problem.ranks; ++count_) {
      const int left = problem.ranks / distance;
      const int radix =
          radices != nullptr ? radices[count_] : next_radix(left, choice.number_or(left));
      const Stage stage{radix, position_ / distance % radix, distance, left / radix, first, slots_};
      stages_[count_] = stage;
      first = stage.first_of(stage.digit);
      slots_ += stage.share * (kind_ == Collective::allgather ? 1 : radix - 1);
      distance *= radix;
    }
    own_part_ = first;
  }

  void plan() {
    if (kind_ == Collective::allreduce) {
      b_.cut_vector(problem_.ranks, slots_);
    } else {
      b_.cut_blocks(kind_ == Collective::reduce_scatter ? slots_ + 1 : slots_);
    }
    if (kind_ != Collective::allgather) {
      for (int s = 0; s < count_; ++s) scatter(s);
    }
    turn();
    if (kind_ != Collective::reduce_scatter) {
      for (int s = count_ - 1; s >= 0; --s) gather(s);
    }
  }

 private:
  int rank_of(const Stage& stage, int member) const {
    return problem_.cluster->rank_at(position_ + (member - stage.digit) * stage.distance);
  }

  // Calls visit(part, number) for a range of parts, with as few pieces as the layout allows.
  template <class Visit>
  void each_part(int first, int count, const Visit& visit) const {
    if (kind_ == Collective::allreduce) return visit(b_.segment_parts(first, count), first);
    for (int number = first; number < first + count; ++number) {
      int owner = 0;
      for (int s = 0; s < count_; ++s) {
        owner += number / stages_[s].share % stages_[s].radix * stages_[s].distance;
      }
      visit(b_.part_of(problem_.cluster->rank_at(owner)), number);
    }
  }

  // Where this rank keeps a part of its own share of stage s.
  Operand home(int s, int number) const {
    const Stage& stage = stages_[s];
    return b_.own_slot(stage.home + number - stage.first_of(stage.digit));
  }

  void wait_for_group(int s, int step) {
    for (int member = 0; member < stages_[s].radix; ++member) {
      b_.wait(rank_of(stages_[s], member), step);
    }
  }

  void lend_to_group(int s) {
    for (int member = 0; member < stages_[s].radix; ++member) b_.lend(rank_of(stages_[s], member));
  }

  // Starts a piece that combines the copies which the members of stage s have sent.
  void combine(int s, const Part& part, int number, const Operand& own_input) {
    const Stage& stage = stages_[s];
    const int within = number - stage.first_of(stage.digit);
    b_.piece(part);
    for (int member = 0; member < stage.radix; ++member) {
      if (member != stage.digit) {
        b_.from(b_.own_slot(stage.inbox(stage.digit, member) + within));
      } else {
        b_.from(s == 0 ? own_input : home(s - 1, number));
      }
    }
  }

  // Sends each member its share. The sums of the stage before go straight there.
  void scatter(int s) {
    const Stage& stage = stages_[s];
    b_.step(s);
    if (s > 0) wait_for_group(s - 1, s - 1);
    for (int turn = 1; turn <= stage.radix; ++turn) {
      const int member = (stage.digit + turn) % stage.radix;
      const bool own = member == stage.digit;
      if (own && s == 0) continue;
      each_part(stage.first_of(member), stage.share, [&](const Part& part, int number) {
        if (s == 0) {
          b_.piece(part).from(b_.input(part));
        } else {
          combine(s - 1, part, number, b_.input(part));
        }
        const int slot = stage.inbox(member, stage.digit) + number - stage.first_of(member);
        b_.to(own ? home(s - 1, number) : b_.slot(rank_of(stage, member), slot));
      });
    }
    // With more stages, the input has all been read by the time the result is written.
    if (count_ > 1) return;
    each_part(own_part_, 1,
              [&](const Part& part, int) { own_input_ = b_.save_own_part(part, slots_); });
  }

  // Where the allgather puts a part that it collects in stage s.
  Operand collected(int s, const Part& part, int number) const {
    return s == 0 ? b_.output(part) : home(s - 1, number);
  }

  // Completes this rank's own part, between the two halves.
  void turn() {
    const int last = count_ - 1;
    b_.step(count_);
    if (kind_ != Collective::allgather) wait_for_group(last, last);
    if (kind_ != Collective::reduce_scatter) lend_to_group(last);
    // In an allreduce, the waits of the first half already show that this group has moved on.
    if (kind_ == Collective::allgather && last > 0) lend_to_group(last - 1);
    each_part(own_part_, 1, [&](const Part& part, int number) {
      if (kind_ == Collective::allgather) {
        b_.piece(part).from(b_.input(part));
      } else {
        combine(last, part, number, own_input_);
      }
      if (kind_ == Collective::reduce_scatter) {
        b_.to(b_.output(part));
        return;
      }
      b_.to(home(last, number));
      const bool there_already = kind_ == Collective::allgather && problem_.in_place && last == 0;
      if (!there_already) b_.to(collected(last, part, number));
    });
  }

  // Fetches each member's share.
  void gather(int s) {
    const Stage& stage = stages_[s];
    const int id = 2 * count_ - s;
    b_.step(id);
    wait_for_group(s, id - 1);
    if (s > 0) lend_to_group(s - 1);
    for (int turn = 1; turn <= stage.radix; ++turn) {
      const int member = (stage.digit + turn) % stage.radix;
      if (member == stage.digit && s == count_ - 1) continue;
      each_part(stage.first_of(member), stage.share, [&](const Part& part, int number) {
        b_.piece(part)
            .from(b_.slot(rank_of(stage, member), stage.home + number - stage.first_of(member)))
            .to(collected(s, part, number));
      });
    }
  }

  const Problem& problem_;
  Builder& b_;
  Collective kind_;
  std::array<Stage, 31> stages_;  // every radix is at least 2
  int position_ = 0;
  int count_ = 0;
  int slots_ = 0;
  int own_part_ = 0;
  Operand own_input_{};
};

}  // namespace

void plan_bcube(const Problem& problem, const Choice& choice, Builder& b) {
  Bcube(problem, choice, b).plan();
}

}  // namespace convoy::coll
