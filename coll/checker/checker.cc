#include "coll/checker/checker.h"

#include <deque>
#include <limits>
#include <numeric>

#include "base/error.h"
#include "coll/checker/expectation.h"
#include "coll/checker/symbolic_memory.h"

namespace convoy::coll {
namespace {

// One step of one round, once it has run.
struct Event {
  Clock clock;  // of the node's chains, since no other touches its memory
  int depth = 0;
};

struct Parcel {
  uint64_t round;
  Transfer transfer;
  std::vector<Run> runs;
  int depth;
};

// Net slots share the scratch's memory here, to show that they do not overlap. Data in them is
// disguised, to show that it is not read as scratch either.
std::vector<Run> disguised(Space space, std::vector<Run> runs) {
  for (Run& run : runs) run.origin ^= space == Space::net ? uint64_t{1} << 60U : 0;
  return runs;
}

// Or may be.
bool is_anothers(Space space) {
  return space == Space::scratch || space == Space::their_input || space == Space::their_output;
}

struct Rank {
  std::map<int, std::deque<Parcel>> parcels;  // on their way here, by sender
  Placement placement;
  SymbolicMemory user;
  SymbolicMemory scratch;
  std::vector<Event> events;  // by round, then step
  std::map<int, int> visits;  // the last position of each chain that touched this rank's memory
};

// Both lists cover the same number of bytes.
std::vector<Run> combine(Terms& terms, const std::vector<Run>& left,
                         const std::vector<Run>& right) {
  std::vector<Run> result;
  auto other = right.begin();
  uint64_t other_used = 0;
  for (const Run& run : left) {
    for (uint64_t used = 0; used < run.bytes;) {
      const uint64_t bytes = std::min(run.bytes - used, other->bytes - other_used);
      const bool same_element = run.origin + used == other->origin + other_used;
      result.push_back({bytes,
                        same_element ? terms.combine(run.term, other->term) : Terms::kGarbage,
                        run.origin + used});
      used += bytes;
      other_used += bytes;
      if (other_used == other->bytes) {
        ++other;
        other_used = 0;
      }
    }
  }
  return result;
}

class Simulation {
 public:
  Simulation(const std::vector<Problem>& problems, const std::vector<Schedule>& schedules,
             Proof& proof)
      : problems_(problems),
        schedules_(schedules),
        proof_(proof),
        cluster_(*problems[0].cluster),
        size_(static_cast<int>(problems.size())),
        lanes_(problems[0].pipeline.lanes),
        rounds_(schedules[0].rounds),
        terms_(size_),
        ranks_(size_) {
    proof.sent.assign(size_, 0);
    proof.received.assign(size_, 0);
    proof.node_sent.assign(cluster_.nodes(), 0);
    for (int r = 0; r < size_; ++r) {
      check_shape(schedules[r]);
      check_locality(r);
      Rank& rank = ranks_[r];
      rank.placement = place_blocks(problems[r]);
      uint64_t origin = 0;
      for (size_t i = 0; i < problems[r].input.size(); ++i) {
        rank.user.fill(rank.placement.input[i], {problems[r].input[i], r, origin});
        origin += problems[r].input[i];
      }
    }
  }

  // Each rank takes its steps round by round, which is one of the orders that the rules allow.
  // Waits never point to a later round, so if this order sticks, all do. The clocks then show any
  // pair of accesses that another order could swap.
  void run() {
    for (bool moved = true; moved;) {
      moved = false;
      for (int r = 0; r < size_; ++r) {
        while (!finished(r) && try_step(r)) moved = true;
      }
    }
    for (int r = 0; r < size_; ++r) {
      if (!finished(r)) fail("deadlock at ", where(r));
    }
    for (int r = 0; r < size_; ++r) {
      check_departure(r);
      for (const auto& [sender, parcels] : ranks_[r].parcels) {
        if (!parcels.empty()) fail("rank ", r, " leaves a message of rank ", sender, " unreceived");
      }
    }
    check_outputs();
  }

 private:
  void check_shape(const Schedule& schedule) const {
    if (schedule.rounds != rounds_) fail("ranks differ in their number of rounds");
    if (schedule.steps.empty()) fail("a rank has no step");
    for (size_t s = 1; s < schedule.steps.size(); ++s) {
      if (schedule.steps[s].id <= schedule.steps[s - 1].id) fail("step ids do not rise");
    }
    if (2 * schedule.steps.size() * rounds_ > std::numeric_limits<Clock::value_type>::max()) {
      fail("too many rounds and steps to check");
    }
  }

  void check_locality(int r) const {
    const Schedule& schedule = schedules_[r];
    const auto require = [&](int other, bool same_node) {
      if (other < 0 || other >= size_) fail("access outside the scratch lane");
      if (cluster_.share_a_node(r, other) != same_node)
        fail("rank ", r, " takes the wrong way to rank ", other);
    };
    for (const Operand& operand : schedule.operands) {
      if (is_anothers(operand.space)) require(operand.index, true);
    }
    for (const Wait& wait : schedule.waits) require(wait.rank, true);
    for (const int other : schedule.sharers) require(other, true);
    for (const int other : schedule.borrowers) require(other, true);
    for (const Transfer& transfer : schedule.sends) require(transfer.rank, false);
    for (const Transfer& transfer : schedule.receives) require(transfer.rank, false);
  }

  size_t steps(int r) const { return schedules_[r].steps.size(); }
  bool finished(int r) const { return ranks_[r].events.size() == rounds_ * steps(r); }

  std::string where(int r) const {
    const size_t done = ranks_[r].events.size();
    return text("rank ", r, ", round ", done / steps(r), ", step ",
                schedules_[r].steps[done % steps(r)].id);
  }

  const Event* event(int r, uint64_t round, size_t step) const {
    const size_t index = round * steps(r) + step;
    return index < ranks_[r].events.size() ? &ranks_[r].events[index] : nullptr;
  }

  const Event* awaited(const Wait& wait, uint64_t round) const {
    const std::vector<Step>& all = schedules_.at(wait.rank).steps;
    const auto found = std::partition_point(all.begin(), all.end(),
                                            [&](const Step& step) { return step.id < wait.step; });
    if (found == all.end() || found->id != wait.step) fail("a wait for a step that does not exist");
    return event(wait.rank, round, found - all.begin());
  }

  static void join(Clock& clock, const Event& event) {
    std::transform(clock.begin(), clock.end(), event.clock.begin(), clock.begin(),
                   [](auto a, auto b) { return std::max(a, b); });
  }

  bool try_step(int r) {
    const Schedule& schedule = schedules_[r];
    const uint64_t round = ranks_[r].events.size() / steps(r);
    const size_t index = ranks_[r].events.size() % steps(r);
    const Step& step = schedule.steps[index];

    std::vector<const Event*> before;
    if (index > 0) before.push_back(event(r, round, index - 1));
    for (const Wait& wait : view(schedule.waits, step.waits))
      before.push_back(awaited(wait, round));
    const size_t in_this_round = before.size();
    if (round > 0) before.push_back(event(r, round - 1, index));
    if (round >= lanes_) {
      before.push_back(event(r, round - lanes_, steps(r) - 1));
      for (const int sharer : view(schedule.sharers, step.sharers)) {
        before.push_back(event(sharer, round - lanes_, steps(sharer) - 1));
      }
    }
    if (std::count(before.begin(), before.end(), nullptr) > 0 || !parcels_are_there(r, round, step))
      return false;

    Event now{Clock(cluster_.size_of(cluster_.node_of(r)) * lanes_), 1};
    for (size_t i = 0; i < before.size(); ++i) {
      join(now.clock, *before[i]);
      if (i < in_this_round) now.depth = std::max(now.depth, before[i]->depth + 1);
    }
    Access access{static_cast<int>(cluster_.index_of(r) * lanes_ + round % lanes_),
                  static_cast<int>(2 * (round / lanes_ * steps(r) + index + 1))};
    try {
      receive(r, round, step, access, now);
      for (const Piece& piece : view(schedule.pieces, step.pieces)) {
        run_piece(r, round, piece, access, now.clock);
        ++access.piece;
      }
      now.clock[access.chain] = access.position;
      send(r, round, step, access, now);
    } catch (const Error& error) {
      fail(error.what(), " at ", where(r));
    }
    proof_.depth = std::max(proof_.depth, now.depth);
    ranks_[r].events.push_back(std::move(now));
    return true;
  }

  bool parcels_are_there(int r, uint64_t round, const Step& step) {
    std::map<int, size_t> needed;
    for (const Transfer& transfer : view(schedules_[r].receives, step.receives)) {
      if (schedules_[r].bytes_in_round(transfer, round) == 0) continue;
      if (++needed[transfer.rank] > ranks_[r].parcels[transfer.rank].size()) return false;
    }
    return true;
  }

  // A message may land at any time from the start of the round until just before this step.
  void receive(int r, uint64_t round, const Step& step, Access access, Event& now) {
    const Clock at_start =
        round < lanes_ ? Clock(now.clock.size()) : event(r, round - lanes_, steps(r) - 1)->clock;
    now.clock[access.chain] = --access.position;
    access.piece = -1;
    for (const Transfer& transfer : view(schedules_[r].receives, step.receives)) {
      const uint64_t bytes = schedules_[r].bytes_in_round(transfer, round);
      if (bytes == 0) continue;
      std::deque<Parcel>& parcels = ranks_[r].parcels[transfer.rank];
      const Parcel& parcel = parcels.front();
      const auto form = [](const Transfer& t) { return std::tuple(t.bytes, t.chunk, t.continues); };
      if (parcel.round != round || form(parcel.transfer) != form(transfer)) {
        fail("a message from rank ", transfer.rank, " is not the one that is expected");
      }
      --access.piece;
      resolve(r, round, {Space::net, r, transfer.offset}, bytes, access)
          .write(access, parcel.runs, at_start);
      now.depth = std::max(now.depth, parcel.depth + 1);
      count_traffic(transfer.rank, r, bytes);
      parcels.pop_front();
    }
  }

  // A message may be read at any time until the end of the round.
  void send(int r, uint64_t round, const Step& step, Access access, const Event& now) {
    for (const Transfer& transfer : view(schedules_[r].sends, step.sends)) {
      const uint64_t bytes = schedules_[r].bytes_in_round(transfer, round);
      if (bytes == 0) continue;
      SymbolicMemory& memory = resolve(r, round, {Space::net, r, transfer.offset}, bytes, access);
      const auto last = static_cast<int>(2 * (round / lanes_ + 1) * steps(r));
      ranks_[transfer.rank].parcels[r].push_back(
          {round, transfer, memory.read_until(access, last, bytes, now.clock), now.depth});
    }
  }

  // Finds the operand's memory, and its address there.
  SymbolicMemory& resolve(int r, uint64_t round, const Operand& operand, uint64_t bytes,
                          Access& access, uint64_t passed = 0) {
    const Problem& problem = problems_[r];
    if (operand.space == Space::scratch || operand.space == Space::net) {
      const uint64_t lane_bytes = schedules_[r].lane_bytes;
      if (operand.offset + bytes > lane_bytes || lane_bytes > problem.pipeline.lane_bytes) {
        fail("access outside the scratch lane");
      }
      access.start = round % lanes_ * lane_bytes + operand.offset;
      ranks_[operand.index].visits[access.chain] = access.position;
      return ranks_[operand.index].scratch;
    }
    const bool input = operand.space == Space::input || operand.space == Space::their_input;
    const int owner = is_anothers(operand.space) ? operand.index : r;
    const std::vector<uint64_t>& blocks = input ? problems_[owner].input : problems_[owner].output;
    const size_t block = owner == r ? operand.index : blocks.size() > 1 ? r : 0;
    const uint64_t offset = operand.offset + passed;
    if (block >= blocks.size() || offset + bytes > blocks[block]) fail("access outside a block");
    const Placement& placement = ranks_[owner].placement;
    access.start = (input ? placement.input : placement.output)[block] + offset;
    if (owner != r) ranks_[owner].visits[access.chain] = access.position;
    return ranks_[owner].user;
  }

  void count_traffic(int from, int to, uint64_t bytes) {
    if (from == to) return;
    proof_.sent[from] += bytes;
    proof_.received[to] += bytes;
    if (!cluster_.share_a_node(from, to)) proof_.node_sent[cluster_.node_of(from)] += bytes;
  }

  void run_piece(int r, uint64_t round, const Piece& piece, Access access, const Clock& clock) {
    const uint64_t bytes = schedules_[r].bytes_in_round(piece, round);
    if (bytes == 0) return;
    if (piece.sources == 0 || piece.destinations == 0) fail("a piece that goes nowhere");
    std::vector<Run> value;
    uint32_t seen = 0;
    for (const Operand& operand : schedules_[r].operands_of(piece)) {
      SymbolicMemory& memory =
          resolve(r, round, operand, bytes, access, schedules_[r].offset_of(piece, round));
      const int owner = is_anothers(operand.space) ? operand.index : r;
      if (seen++ < piece.sources) {
        std::vector<Run> runs = disguised(operand.space, memory.read(access, bytes, clock));
        value = seen == 1 ? std::move(runs) : combine(terms_, value, runs);
        count_traffic(owner, r, bytes);
      } else {
        if (operand.space == Space::input || operand.space == Space::their_input)
          fail("a write to the input");
        memory.write(access, disguised(operand.space, value), clock);
        count_traffic(r, owner, bytes);
      }
    }
  }

  // A program may reset its GPU as soon as the call returns.
  void check_departure(int r) const {
    if (rounds_ == 0) return;
    Clock clock = ranks_[r].events.back().clock;
    for (const int borrower : schedules_[r].borrowers) join(clock, ranks_[borrower].events.back());
    for (const auto& [chain, position] : ranks_[r].visits) {
      if (clock[chain] < position) fail("rank ", r, " may leave while its scratch is in use");
    }
  }

  void check_outputs() {
    std::vector<Run> first_result;
    for (int r = 0; r < size_; ++r) {
      for (size_t block = 0; block < problems_[r].output.size(); ++block) {
        const std::optional<Expectation> expected = expect(problems_, r, static_cast<int>(block));
        const std::vector<Run> runs =
            ranks_[r].user.peek(ranks_[r].placement.output[block], problems_[r].output[block]);
        uint64_t offset = 0;
        for (const Run& run : runs) {
          const bool right = expected ? run.origin == expected->origin + offset &&
                                            terms_.holds_exactly(run.term, expected->first_rank,
                                                                 expected->end_rank)
                                      : run.term == Terms::kGarbage;
          if (!right) fail("wrong contributions at rank ", r, ", block ", block, ", byte ", offset);
          offset += run.bytes;
        }
        if (problems_[r].collective != Collective::allreduce) continue;
        if (r == 0) first_result = runs;
        const auto same = [](const Run& a, const Run& b) {
          return a.bytes == b.bytes && a.term == b.term;
        };
        if (!std::equal(runs.begin(), runs.end(), first_result.begin(), first_result.end(), same)) {
          fail("ranks 0 and ", r, " combine in different orders");
        }
      }
    }
  }

  const std::vector<Problem>& problems_;
  const std::vector<Schedule>& schedules_;
  Proof& proof_;
  const Cluster& cluster_;
  int size_;
  uint64_t lanes_;
  uint64_t rounds_;
  Terms terms_;
  std::vector<Rank> ranks_;
};

}  // namespace

Proof check(const std::vector<Problem>& problems, const std::vector<Schedule>& schedules) {
  Proof proof;
  try {
    Simulation(problems, schedules, proof).run();
  } catch (const Error& error) {
    proof.flaw = error.what();
  }
  return proof;
}

}  // namespace convoy::coll
