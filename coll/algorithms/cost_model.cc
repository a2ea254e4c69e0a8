#include "coll/cost_model.h"

#include <utility>

#include "coll/algorithms/algorithms.h"
#include "coll/costs.h"

namespace convoy::coll {
namespace {

using C = Collective;

uint64_t time_for(uint64_t bytes, uint64_t rate) {
  return bytes / rate * 1000 + bytes % rate * 1000 / rate;
}

uint64_t rate_within_node(Link link, Shape shape) {
  if (link == Link::host) return kHostRate;
  if (link == Link::pinned || shape == Shape::tree) return kPcieRate;
  return shape == Shape::ring ? kRingRate : kMeshRate;
}

// For one node, of whose ranks so many share the work.
uint64_t rate_between_nodes(const Cards& cards, uint64_t carriers) {
  return uint64_t{125} * cards.gigabits * std::min<uint64_t>(cards.count, carriers);
}

Term times(uint64_t count, uint64_t nanoseconds_each) { return {count, count * nanoseconds_each}; }

struct Traffic {
  uint64_t steps = 0;   // in sequence
  uint64_t bytes = 0;   // on the busiest link
  uint64_t relays = 1;  // links like that, which the data crosses one after another
};

// What an algorithm's file says of it, for the busiest rank and node.
struct Effort {
  Traffic local;
  Traffic net;
  uint64_t messages = 0;  // in each round
  uint64_t carriers = 1;
  // As the algorithm tells the builder.
  uint64_t block = 0;
  uint64_t slots = 1;
  uint64_t depth = 1;
};

struct Stages {
  uint64_t count = 0;
  uint64_t partners = 0;  // in all of them
};

Stages stages_among(uint64_t members, uint64_t radix) {
  Stages stages;
  for (; members > 1; members = divide_up(members, radix), ++stages.count)
    stages.partners += std::min(members, radix) - 1;
  return stages;
}

uint64_t levels_of_heap(uint64_t members, uint64_t arity) {
  if (arity == 1) return members - 1;
  uint64_t levels = 0;
  for (uint64_t last = members - 1; last > 0; last = (last - 1) / arity) ++levels;
  return levels;
}

class Estimate {
 public:
  explicit Estimate(const Facts& facts)
      : cluster_(*facts.cluster),
        kind_(family(facts.collective)),
        ranks_(cluster_.ranks()),
        nodes_(cluster_.nodes()),
        rails_(cluster_.widest()),
        bytes_(facts.bytes),
        block_(has_one_vector(kind_) ? bytes_
                                     : std::max(facts.largest_block, divide_up(bytes_, ranks_))),
        is_even_(traits(facts.collective).shared_size),
        inbox_bytes_(facts.link == Link::gpu ? facts.inbox_bytes : 0),
        passes_(kind_ == C::allreduce ? 2 : 1),
        // Where not all are linked to all, half of the ranks share the link in the middle.
        crowding_(facts.link == Link::gpu && nodes_ == 1 && cluster_.shape() != Shape::mesh
                      ? std::max<uint64_t>(ranks_ / 2, 1)
                      : 1) {}

  // Packets need no flags, but carry a tag as long as their data, and must fit the inbox. From 1
  // MiB up, Convoy promises to move no more than the lower bound.
  bool suits_ll(Algorithm algorithm) const {
    if (algorithm == Algorithm::twoshot)
      return bytes_ < kMiB && 4 * (ranks_ - 1) * round_up(part(), kChunkAlignment) <= inbox_bytes_;
    return algorithm == Algorithm::push && bytes_ <= 64 * kKiB && ranks_ * block_ <= 512 * kKiB;
  }

  Effort of(const Choice& choice) const {
    const uint64_t others = bytes_ - bytes_ / ranks_;
    const uint64_t with_tags = suits_ll(choice.algorithm) ? 2 : 1;
    switch (choice.algorithm) {
      case Algorithm::push:
        return within_node(1, with_tags * (ranks_ - 1) * block_, block_, ranks_);
      case Algorithm::twoshot:
        return within_node(2, with_tags * 2 * (ranks_ - 1) * bytes_ / ranks_, part(),
                           2 * (ranks_ - 1));
      case Algorithm::onestep:
        return within_node(1, (ranks_ - 1) * bytes_, bytes_, 1);
      case Algorithm::direct:
        return within_node(1, (has_one_vector(kind_) ? 2 : 1) * others, 0, 1);
      case Algorithm::spread:
        return {{2, bytes_ * crowding_, 2}, {}, 0, 1, bytes_ / (ranks_ - 1), 1, 2};
      case Algorithm::bcube:
        return bcube(choice);
      case Algorithm::ring:
        return ring();
      case Algorithm::tree:
        return tree(std::min<uint64_t>(choice.number_or(2), ranks_ - 1));
      case Algorithm::scan:
        return chain();
      case Algorithm::pairwise:
        return pairwise();
      case Algorithm::butterfly:
        return butterfly(network_radix(choice));
      default:
        return hierarchical(choice);
    }
  }

 private:
  Effort within_node(uint64_t steps, uint64_t bytes, uint64_t block, uint64_t slots) const {
    return {{steps, bytes * crowding_}, {}, 0, 1, block, slots};
  }
  // For the algorithms that share the work of a node out over rails.
  Effort on_rails(uint64_t steps, uint64_t bytes, const Traffic& net, uint64_t messages,
                  uint64_t block, uint64_t slots, uint64_t depth = 2) const {
    const uint64_t kept = divide_up(rails_, cluster_.narrowest());
    return {{steps, rails_ > 1 ? bytes : 0},
            net,
            messages * kept,
            rails_ / kept,
            block,
            slots * kept,
            depth};
  }
  uint64_t part() const { return kind_ == C::allreduce ? divide_up(bytes_, ranks_) : block_; }
  uint64_t for_other_nodes(uint64_t bytes) const { return bytes - bytes / nodes_; }

  Effort bcube(const Choice& choice) const {
    const bool follows_links = choice.count == 0 && !cluster_.radices().empty();
    uint64_t stages = follows_links ? cluster_.radices().size() : choice.count;
    if (choice.count <= 1 && !follows_links)
      stages = stages_among(ranks_, choice.number_or(cluster_.ranks())).count;
    const uint64_t bytes = passes_ * (bytes_ - bytes_ / ranks_);
    return {
        {passes_ * stages, follows_links ? bytes : bytes * crowding_}, {}, 0, 1, part(), ranks_};
  }

  Effort ring() const {
    const Traffic all{passes_ * (ranks_ - 1), passes_ * (bytes_ - bytes_ / ranks_)};
    const uint64_t rings = rings_for(kind_, cluster_);
    const uint64_t sharing = ranks_per_part(kind_, cluster_);
    const uint64_t narrowest = passes_ * (bytes_ - bytes_ / ranks_ * sharing) / rings;
    if (nodes_ == 1)
      return {{all.steps, narrowest},     {}, 0, 1, part() * sharing / rings,
              rings * all.steps / sharing};
    return {{0, all.bytes}, all, all.steps, 1, part(), 2 * all.steps};
  }

  Effort tree(uint64_t arity) const {
    const uint64_t levels = levels_of_heap(ranks_, arity);
    const uint64_t bytes = arity == 1 ? bytes_ : arity * bytes_ * crowding_;
    return {{levels, bytes, levels}, {}, 0, 1, bytes_, kind_ == C::bcast ? 1 : arity, levels + 1};
  }

  Effort chain() const {
    const bool in_blocks = cluster_.is_in_blocks();
    const uint64_t hops = in_blocks ? nodes_ - 1 : ranks_ - 1;
    const uint64_t carriers = in_blocks ? 1 : rails_;
    const uint64_t steps = ranks_ - 1 - hops;
    return {{steps, bytes_, steps},
            {hops, hops > 0 ? carriers * bytes_ : 0, hops / carriers},
            std::min<uint64_t>(hops, 1),
            carriers,
            bytes_,
            2,
            ranks_};
  }

  Effort pairwise() const {
    if (nodes_ == 1) return within_node(1, bytes_ - bytes_ / ranks_, block_, 1);
    const uint64_t partners = for_other_nodes(divide_up(bytes_, std::max<uint64_t>(block_, 1)));
    const uint64_t senders = kind_ == C::alltoall ? rails_ : 1;
    const uint64_t sides = kind_ == C::alltoall ? 2 : 1;
    return {{1, bytes_ / nodes_},       {1, senders * for_other_nodes(bytes_)}, partners, senders,
            is_even_ ? block_ : bytes_, is_even_ ? sides * ranks_ : sides,      3 - sides};
  }

  Effort butterfly(uint64_t radix) const {
    Stages stages;
    uint64_t core = 1;
    for (uint64_t left = nodes_; left > 1; left /= std::min(radix, left), ++stages.count) {
      stages.partners += std::min(radix, left) - 1;
      core *= std::min(radix, left);
    }
    const uint64_t folds = core < nodes_ ? 2 : 0;
    return on_rails(3, 2 * bytes_, {stages.count + folds, (stages.partners + folds) * bytes_},
                    stages.partners + folds, divide_up(bytes_, rails_),
                    rails_ + 2 + stages.partners + stages.count);
  }

  Effort hierarchical(const Choice& choice) const {
    const uint64_t padded = block_ * nodes_ * rails_;
    const Stages stages = stages_among(nodes_, network_radix(choice));
    switch (kind_) {
      case C::bcast:
      case C::reduce:
        return trees(std::min<uint64_t>(choice.number_or(2), std::max<uint64_t>(nodes_ - 2, 1)));
      case C::gather:
      case C::scatter:
        return on_rails(2, padded,
                        {stages.count, for_other_nodes(padded), stages.count > 1 ? 2U : 1U},
                        stages.partners, block_, 2 * nodes_);
      case C::alltoall:
        return bruck(choice);
      case C::scan:
      case C::exscan:
        return doubling();
      default:
        return on_rails(passes_ + 1, passes_ * bytes_,
                        {passes_ * stages.count, passes_ * for_other_nodes(bytes_)},
                        passes_ * stages.partners,
                        kind_ == C::allreduce ? divide_up(bytes_, nodes_ * rails_) : block_,
                        (kind_ == C::allgather ? 2 : rails_ + 2 * passes_ - 1) * nodes_);
    }
  }

  Effort trees(uint64_t arity) const {
    const uint64_t levels = 1 + levels_of_heap(nodes_ - 1, arity);
    // Every other rail takes the nodes in reverse order.
    const uint64_t share = arity > 1 && rails_ % 2 == 0 && rails_ * nodes_ == ranks_ ? 2 : 1;
    return on_rails(2, bytes_, {levels, arity * bytes_ / share, 1 + (levels - 1) * share}, arity,
                    divide_up(bytes_, rails_), kind_ == C::bcast ? 2 : rails_ + arity, levels + 3);
  }

  Effort bruck(const Choice& choice) const {
    const Stages stages = stages_among(nodes_, network_radix(choice, cluster_.nodes()));
    const uint64_t kept = divide_up(rails_, cluster_.narrowest());
    const uint64_t slots = slots_for_bundles(choice, cluster_) / kept;
    const uint64_t chunk = round_up(block_, kSmallestChunk);
    const uint64_t leaving = (slots - nodes_ * rails_) / 2 * chunk;
    return on_rails(2, bytes_ + leaving, {stages.count, rails_ * leaving}, stages.partners, block_,
                    slots);
  }

  Effort doubling() const {
    if (scans_by_node(cluster_)) {
      const uint64_t stages = stages_among(nodes_, 2).count;
      return on_rails(4, 2 * bytes_, {stages, stages * bytes_}, stages, divide_up(bytes_, rails_),
                      2 * (rails_ + 1 + stages));
    }
    const uint64_t stages = stages_among(ranks_, 2).count;
    return {{3, 0}, {stages, stages * rails_ * bytes_}, stages, rails_, bytes_, 4 + 2 * stages, 2};
  }

  const Cluster& cluster_;
  C kind_;
  uint64_t ranks_;
  uint64_t nodes_;
  uint64_t rails_;
  uint64_t bytes_;
  uint64_t block_;
  bool is_even_;
  uint64_t inbox_bytes_;
  uint64_t passes_;
  uint64_t crowding_;
};

Choice with_number(Algorithm algorithm, int number) { return {algorithm, {number}, 1}; }

void each_across_nodes(const Facts& facts, FunctionRef<void(const Choice&)> offer) {
  // A longer chain would have every rank wait for the slowest of very many.
  constexpr uint64_t kLongestChain = 20;
  const C kind = family(facts.collective);
  const int nodes = facts.cluster->nodes();
  offer({Algorithm::pairwise});
  offer({Algorithm::hierarchical});
  offer({Algorithm::butterfly});
  if (nodes > 3) offer(with_number(Algorithm::butterfly, 2));
  if (nodes > 3 && (kind == C::bcast || kind == C::reduce)) {
    offer(with_number(Algorithm::hierarchical, 1));
    if (nodes > 4) offer(with_number(Algorithm::hierarchical, 8));
  }
  if (nodes > 8 && kind == C::alltoall) offer(with_number(Algorithm::hierarchical, 8));
  if (Estimate(facts).of({Algorithm::scan}).net.steps <= kLongestChain) offer({Algorithm::scan});
}

void each_within_node(const Facts& facts, FunctionRef<void(const Choice&)> offer) {
  constexpr int kLargestRadix = 16;
  const C kind = family(facts.collective);
  const int ranks = facts.cluster->ranks();
  const Shape shape = facts.cluster->shape();
  const bool on_gpus = facts.link == Link::gpu;
  // Through shared memory there is one algorithm for each collective, which measurements have
  // chosen.
  const bool may_spread = ranks > 2 && (on_gpus || kind == C::reduce);
  if (may_spread) offer({Algorithm::spread});
  // The user has asked for zero copy.
  if (on_gpus && facts.exposed && serves(Algorithm::direct, kind) &&
      (shape == Shape::mesh || serves(Algorithm::pairwise, kind))) {
    return offer({Algorithm::direct});
  }
  if (on_gpus || !may_spread) offer(with_number(Algorithm::tree, std::max(ranks - 1, 1)));
  offer(on_gpus && shape == Shape::tree
            ? Choice{Algorithm::bcube}
            : with_number(Algorithm::bcube, std::clamp(ranks, 2, kLargestRadix)));
  offer({Algorithm::pairwise});
  offer({Algorithm::scan});
  if (!on_gpus) return;
  const Estimate estimate(facts);
  if (estimate.suits_ll(Algorithm::push)) offer({Algorithm::push});
  // Here every candidate adds in the order of the ranks, so no sum depends on the inbox.
  if (shape == Shape::mesh && ranks <= kLargestRadix && estimate.suits_ll(Algorithm::twoshot))
    offer({Algorithm::twoshot});
  // Beyond that, Convoy promises to move no more than the lower bound.
  if (facts.bytes <= 256 * kKiB) offer({Algorithm::onestep});
  if (shape != Shape::mesh && ranks > 2) offer(with_number(Algorithm::tree, 1));
  if (shape == Shape::ring) offer({Algorithm::ring});
}

}  // namespace

// Rounds overlap, so all but the busiest link count only for one round.
Prediction predict(const Facts& facts, const Choice& choice) {
  const Cluster& cluster = *facts.cluster;
  if (cluster.ranks() == 1) return {};
  const Estimate estimate(facts);
  const Effort effort = estimate.of(choice);
  const Pipeline pipeline = full_pipeline_for(facts.link, cluster);
  const uint64_t chunk =
      chunk_for(pipeline, pipeline.lane_bytes, effort.block, effort.slots, effort.depth);
  const uint64_t rounds =
      std::max<uint64_t>(divide_up(effort.block, std::max(chunk, kSmallestChunk)), 1);

  const bool is_fabric = cluster.cards().rdma;
  const uint64_t within =
      time_for(effort.local.bytes, rate_within_node(facts.link, cluster.shape()));
  const uint64_t between =
      time_for(effort.net.bytes, rate_between_nodes(cluster.cards(), effort.carriers)) +
      rounds * effort.messages * (is_fabric ? kFabricMessageTime : kTcpMessageTime);
  const uint64_t busiest = std::max(within, between);
  const uint64_t in_sequence =
      std::max(within * effort.local.relays + between * effort.net.relays, busiest);
  Prediction p;
  p.bytes = {within >= between ? effort.local.bytes : effort.net.bytes,
             busiest + (in_sequence - busiest) / rounds};

  const uint64_t latency = is_fabric ? kFabricLatency : kTcpLatency;
  const uint64_t signals = effort.local.steps + rounds - 1;
  const uint64_t steps = signals + effort.net.steps;
  Term vote_hops = times(stages_among(cluster.nodes(), kVoteRadix).count, latency);
  uint64_t exchanges = 1;
  if (facts.link == Link::gpu) {
    const bool by_packets = estimate.suits_ll(choice.algorithm);
    p.launches = times(1, kLaunchTime);
    p.instructions.count = (steps + 1) * kStepInstructions;
    p.instructions.nanoseconds = p.instructions.count * kHundredInstructionsTime / 100;
    p.fences = times(by_packets ? 0 : steps, kFenceTime);
    p.signals = times(signals, kSignalTime);
    p.hops = times(effort.net.steps, latency + kProxyTime);
    // By flags, a rank leaves only when all have finished.
    exchanges += by_packets ? 0 : 1;
    // The kernel starts while the nodes vote, unless only the vote shows the sizes.
    const uint64_t head_start =
        traits(facts.collective).shared_size ? kLaunchTime / 2 + kFenceTime : 0;
    vote_hops.nanoseconds -= std::min(vote_hops.nanoseconds, head_start);
  } else {
    (facts.link == Link::host ? p.signals : p.launches) =
        times(steps, facts.link == Link::host ? kHostStepTime : kHostDrivenStepTime);
    p.hops = times(effort.net.steps, latency);
  }
  p.votes = {exchanges + vote_hops.count, exchanges * kExchangeTime + vote_hops.nanoseconds};
  return p;
}

void each_candidate(const Facts& facts, FunctionRef<void(const Choice&)> visit) {
  const Cluster& cluster = *facts.cluster;
  const auto offer = [&](const Choice& choice) {
    if (can_run(facts, choice)) visit(choice);
  };
  cluster.nodes() > 1 ? each_across_nodes(facts, offer) : each_within_node(facts, offer);
}

bool can_run(const Facts& facts, const Choice& choice) {
  const Cluster& cluster = *facts.cluster;
  return serves(choice, facts.collective, cluster.ranks(), cluster.shape()) &&
         fits(choice, facts.collective, cluster, full_pipeline_for(facts.link, cluster).lane_bytes);
}

Choice fastest_candidate(const Facts& facts) {
  Choice fastest;
  uint64_t least = UINT64_MAX;
  each_candidate(facts, [&](const Choice& choice) {
    const uint64_t time = predict(facts, choice).nanoseconds();
    if (time < std::exchange(least, std::min(least, time))) fastest = choice;
  });
  fastest.is_built_in = true;
  return fastest;
}

}  // namespace convoy::coll
