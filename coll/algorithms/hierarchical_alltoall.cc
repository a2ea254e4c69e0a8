// hierarchical(k), for all-to-all. Rail j (rails.h) carries all blocks for the j-th members of the
// nodes. Its keeper collects those of its node, as one bundle for each node, and numbers them from
// its own node's, round the circle. The bundles then travel as in Bruck's algorithm: stage s moves
// those whose number has a digit s in base k, by that many nodes. k is N by default: one stage, in
// which every bundle goes straight to its node. Blocks of different sizes are padded.
//
// With K = ceil(log_k N) stages: K+2 steps. For each of its rails, a rank sends to at most (k-1)K
// ranks on other nodes. Each block crosses the network at most K times.
#include <utility>

#include "coll/algorithms/algorithms.h"
#include "coll/algorithms/rails.h"

namespace convoy::coll {
namespace {

// The bundles that move in one stage, ordered by their digit and then by their number.
struct Digit {
  int64_t radix;
  int64_t distance;  // the worth of a 1
  int64_t nodes;

  bool exists() const { return distance < nodes; }
  Digit next() const { return {radix, distance * radix, nodes}; }
  int64_t of(int64_t number) const { return number / distance % radix; }
  // How many come before those with this digit.
  int64_t before(int64_t digit) const {
    const int64_t period = radix * distance;
    const int64_t span = (digit - 1) * distance;
    return nodes / period * span + std::clamp<int64_t>(nodes % period - distance, 0, span);
  }
  int64_t moving() const { return before(radix); }
  int64_t place_of(int64_t number) const {
    return before(of(number)) + number / (radix * distance) * distance + number % distance;
  }
};

Digit first_digit(const Choice& choice, int nodes) {
  return {std::min(network_radix(choice, nodes), nodes), 1, nodes};
}

// A rail has those of its node, and for each stage, those that leave and those that arrive.
int64_t bundles_per_rail(Digit digit) {
  int64_t bundles = digit.nodes;
  for (; digit.exists(); digit = digit.next()) bundles += 2 * digit.moving();
  return bundles;
}

class Bruck {
 public:
  Bruck(const Problem& problem, const Choice& choice, Builder& builder)
      : problem_(problem),
        b_(builder),
        rails_(problem),
        first_(first_digit(choice, rails_.nodes)),
        bundles_(bundles_per_rail(first_)) {
    b_.cut_bundles(static_cast<int>(slots_for_bundles(choice, rails_.cluster)), 2);
  }

  void plan() {
    collect();
    b_.step(1);
    rails_.wait_for_members(b_, 0);
    int64_t leaving = rails_.nodes;
    int step = 1;
    b_.lag_from(step + 1);
    for (Digit digit = first_; digit.exists(); digit = digit.next()) {
      rails_.each_own([&](int rail) { send(rail, digit, leaving); });
      b_.step(++step);
      rails_.each_own([&](int rail) { receive(rail, digit, leaving + digit.moving()); });
      leaving += 2 * digit.moving();
    }
    unpack();
  }

 private:
  int node_ahead(int64_t nodes) const {
    return wrap(static_cast<int>(rails_.node + nodes), rails_.nodes);
  }
  int slot_of(int rail, int64_t bundle) const {
    return static_cast<int>((rail / rails_.members * bundles_ + bundle) * rails_.count);
  }
  // Only the node's own are in scratch, where the members can write.
  Operand operand_at(int rail, int64_t bundle, int member = 0) const {
    const int slot = slot_of(rail, bundle) + member;
    return bundle < rails_.nodes ? b_.slot(rails_.keeper(rail), slot) : b_.net(slot);
  }
  // Where a bundle lies once the stages below that distance are over.
  int64_t home_of(int64_t number, int64_t distance) const {
    int64_t home = number;
    int64_t leaving = rails_.nodes;
    for (Digit digit = first_; digit.distance < distance; digit = digit.next()) {
      if (digit.of(number) != 0) home = leaving + digit.moving() + digit.place_of(number);
      leaving += 2 * digit.moving();
    }
    return home;
  }

  void collect() {
    b_.step(0);
    for (int turn = 1; turn <= rails_.count; ++turn) {
      const int rail = (rails_.index + turn) % rails_.count;
      for (int number = 0; number < rails_.nodes; ++number) {
        const int node = node_ahead(number);
        if (rail >= rails_.cluster.size_of(node)) continue;
        const int receiver = rails_.cluster.member(node, rail);
        const Part part = b_.block(receiver, problem_.input[receiver]);
        b_.piece(part).from(b_.input(part)).to(operand_at(rail, number, rails_.index));
      }
    }
  }

  // Calls visit(digit's value, first place, part) for each message of a stage.
  template <class Visit>
  void each_message(const Digit& digit, const Visit& visit) const {
    for (int64_t value = 1; value < digit.radix && value * digit.distance < digit.nodes; ++value) {
      const int64_t count = digit.before(value + 1) - digit.before(value);
      visit(value, digit.before(value), b_.bundle(static_cast<int>(count) * rails_.count));
    }
  }
  // The last stage brings a node nothing on a rail for which it has no member.
  bool is_wanted(int rail, const Digit& digit, int node) const {
    return digit.next().exists() || rail < rails_.cluster.size_of(node);
  }

  void send(int rail, const Digit& digit, int64_t leaving) {
    int64_t from = 0;
    int64_t to = leaving;
    int run = 0;
    const auto pack = [&] {
      b_.piece(b_.bundle(run * rails_.count)).from(operand_at(rail, from)).to(operand_at(rail, to));
      to += std::exchange(run, 0);
    };
    each_message(digit, [&](int64_t value, int64_t place, const Part& part) {
      for (int64_t start = value * digit.distance; start < digit.nodes;
           start += digit.radix * digit.distance) {
        for (int64_t number = start; number < std::min(start + digit.distance, digit.nodes);
             ++number) {
          const int64_t home = home_of(number, digit.distance);
          if (home != from + run) pack();
          if (run++ == 0) from = home;
        }
      }
      const int node = node_ahead(value * digit.distance);
      if (is_wanted(rail, digit, node))
        b_.send(rails_.keeper(rail, node), part, slot_of(rail, leaving + place));
    });
    pack();
  }

  void receive(int rail, const Digit& digit, int64_t arriving) {
    if (!is_wanted(rail, digit, rails_.node)) return;
    each_message(digit, [&](int64_t value, int64_t place, const Part& part) {
      b_.receive(rails_.keeper(rail, node_ahead(-value * digit.distance)), part,
                 slot_of(rail, arriving + place));
    });
  }

  void unpack() {
    for (int number = 0; number < rails_.nodes; ++number) {
      const int node = node_ahead(-number);
      const int64_t home = home_of(number, rails_.nodes);
      for (int member = 0; member < rails_.cluster.size_of(node); ++member) {
        const int sender = rails_.cluster.member(node, member);
        const Part part = b_.block(sender, problem_.output[sender]);
        b_.piece(part).from(operand_at(rails_.index, home, member)).to(b_.output(part));
      }
    }
  }

  const Problem& problem_;
  Builder& b_;
  Rails rails_;
  Digit first_;
  int64_t bundles_;  // for each rail
};

}  // namespace

uint64_t slots_for_bundles(const Choice& choice, const Cluster& cluster) {
  return divide_up(cluster.widest(), cluster.narrowest()) * cluster.widest() *
         bundles_per_rail(first_digit(choice, cluster.nodes()));
}

void plan_hierarchical_alltoall(const Problem& problem, const Choice& choice, Builder& b) {
  Bruck(problem, choice, b).plan();
}

}  // namespace convoy::coll
