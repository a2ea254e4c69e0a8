#include "bootstrap/placement.h"

#include <map>
#include <mutex>

#include "base/immortal.h"
#include "topology/arrangement.h"
#include "topology/discovery.h"

namespace convoy {

namespace {

// One rank of each node arranges its members, since ranks may see different GPUs.
coll::Cluster agree_on_cluster(const Bootstrap& ranks, const std::vector<PeerInfo>& peers,
                               const coll::Cards& cards) {
  const int rank = ranks.rank();
  const size_t size = peers.size();
  std::vector<std::vector<int>> nodes;
  std::map<int, size_t> numbers;
  bool any_gpu = false;
  for (size_t other = 0; other < size; ++other) {
    const auto [number, is_new] = numbers.try_emplace(peers[other].node, nodes.size());
    if (is_new) nodes.emplace_back();
    nodes[number->second].push_back(static_cast<int>(other));
    any_gpu |= peers[other].gpu != gpu::kNoBus;
  }
  if (!any_gpu || nodes.size() == size) return coll::Cluster(nodes, coll::Shape::mesh, {}, cards);

  // Each rank's index in its node, and for a lone node, its shape, rings and radices.
  constexpr size_t kMaxRadices = 7;
  constexpr size_t kRingWords = coll::kMaxRings * coll::kMaxRanksInRings;
  std::vector<int64_t> found(size + 3 + kRingWords + kMaxRadices);
  int64_t& ring_count = found[size + 1];
  int64_t* ring_words = &found[size + 3];
  const std::vector<int>& members = nodes[numbers[peers[rank].node]];
  if (members[0] == rank) {
    std::vector<gpu::BusId> gpus(members.size());
    for (size_t i = 0; i < members.size(); ++i) gpus[i] = peers[members[i]].gpu;
    const auto [shape, order, radices, rings] = topology::arrange(topology::own_machine(), gpus);
    for (size_t i = 0; i < order.size(); ++i) found[members[order[i]]] = static_cast<int64_t>(i);
    if (nodes.size() == 1) {
      found[size] = static_cast<int64_t>(shape);
      found[size + 2] = rings.pass_pairs ? 1 : 0;
      for (const coll::Ring& ring : rings.all)
        std::copy(ring.begin(), ring.end(), ring_words + size * ring_count++);
      std::copy(radices.begin(), radices.end(), ring_words + kRingWords);
    }
  }
  ranks.combine_words(Fold::max, found.data(), found.size());

  // In a mesh any order is as good, and that of the ranks keeps sums apart from the choice of GPUs.
  const auto shape = static_cast<coll::Shape>(found[size]);
  if (nodes.size() == 1 && shape == coll::Shape::mesh) return coll::Cluster(nodes);
  for (std::vector<int>& node : nodes) {
    std::sort(node.begin(), node.end(), [&](int a, int b) { return found[a] < found[b]; });
  }
  coll::Rings rings{{}, found[size + 2] != 0};
  for (int64_t i = 0; i < ring_count; ++i, ring_words += size)
    rings.all.emplace_back(ring_words, ring_words + size);
  const auto radices = found.end() - kMaxRadices;
  return coll::Cluster(nodes, shape, {radices, std::find(radices, found.end(), 0)}, cards,
                       std::move(rings));
}

// Duplicates of a communicator, and its persistent requests, need only one table of the ranks.
std::shared_ptr<const coll::Cluster> share(coll::Cluster cluster) {
  struct Known {
    std::mutex mutex;
    std::map<int, std::weak_ptr<const coll::Cluster>> last_of_size;
  };
  auto& known = immortal<Known>();
  const std::lock_guard lock(known.mutex);
  std::weak_ptr<const coll::Cluster>& last = known.last_of_size[cluster.ranks()];
  std::shared_ptr<const coll::Cluster> shared = last.lock();
  if (!shared || !(*shared == cluster))
    last = shared = std::make_shared<const coll::Cluster>(std::move(cluster));
  return shared;
}

}  // namespace

Placement agree_on_placement(const Bootstrap& ranks, const PeerInfo& own) {
  std::vector<PeerInfo> peers = ranks.gather(own);
  topology::Fabrics fabrics;
  if (std::any_of(peers.begin(), peers.end(),
                  [&](const PeerInfo& peer) { return peer.node != own.node; })) {
    fabrics = topology::own_machine().fabrics();
    ranks.combine(Fold::min, fabrics);
  }
  auto cluster = share(agree_on_cluster(ranks, peers, fabrics.describe_fastest()));
  return {std::move(peers), fabrics.fastest(), std::move(cluster)};
}

}  // namespace convoy
