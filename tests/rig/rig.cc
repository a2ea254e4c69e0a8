#include "tests/rig/rig.h"

#include <list>
#include <thread>

namespace convoy::rig {
namespace {

using transport::Message;
using transport::Registration;

struct Letters {
  struct Letter {
    int from;
    int to;
    int tag;
    std::string data;
  };
  std::mutex mutex;
  std::list<Letter> on_their_way;
};

class MemoryNetwork final : public transport::Network {
 public:
  MemoryNetwork(std::shared_ptr<Letters> letters, int rank)
      : letters_(std::move(letters)), rank_(rank) {}

  bool works_without_mpi() const override { return true; }
  std::shared_ptr<Registration> register_memory(gpu::Device&, void*, uint64_t) override {
    return nullptr;
  }

  Message send(int peer, int tag, const void* data, uint64_t bytes, const Registration*) override {
    const std::lock_guard lock(letters_->mutex);
    letters_->on_their_way.push_back({rank_, peer, tag, {static_cast<const char*>(data), bytes}});
    return {};
  }
  Message receive(int peer, int tag, void* data, uint64_t bytes, const Registration*) override {
    posted_[++requests_] = {peer, tag, static_cast<char*>(data), bytes};
    return {requests_, peer};
  }
  void progress() override {
    const std::lock_guard lock(letters_->mutex);
    letters_->on_their_way.remove_if([&](const Letters::Letter& letter) {
      const auto match = std::find_if(posted_.begin(), posted_.end(), [&](const auto& entry) {
        return letter.to == rank_ && entry.second.peer == letter.from &&
               entry.second.tag == letter.tag;
      });
      if (match == posted_.end()) return false;
      if (letter.data.size() != match->second.bytes) fail("a message has the wrong size");
      letter.data.copy(match->second.data, letter.data.size());
      posted_.erase(match);
      return true;
    });
  }
  bool is_complete(Message& message) override { return posted_.count(message.request) == 0; }
  void drop(Message& message) override { posted_.erase(message.request); }
  std::optional<int> probe(int tag) override {
    const std::lock_guard lock(letters_->mutex);
    for (const Letters::Letter& letter : letters_->on_their_way) {
      if (letter.to == rank_ && letter.tag == tag) return letter.from;
    }
    return std::nullopt;
  }

 private:
  struct Posted {
    int peer;
    int tag;
    char* data;
    uint64_t bytes;
  };

  std::shared_ptr<Letters> letters_;
  int rank_;
  uintptr_t requests_ = 0;
  std::map<uintptr_t, Posted> posted_;
};

}  // namespace

std::shared_ptr<const engine::Options> host_driven() {
  const auto options = std::make_shared<engine::Options>(*engine::default_options());
  options->device_flags = false;
  return options;
}

Rank::Rank(int number, std::unique_ptr<gpu::Context> context)
    : rank(number), device(std::move(context)), resources(number, settings().scratch) {}

transport::Team Rank::take_team() {
  return {setup->cluster, rank, std::move(setup->segment),
          coll::most_shared_scratch(*setup->cluster), std::move(setup->channel)};
}

Rig::Rig(const std::vector<int>& nodes, const MakeContext& make_context) {
  using transport::SharedSegment;
  const auto cluster = std::make_shared<const coll::Cluster>(coll::Cluster::in_blocks(nodes));
  const auto letters = std::make_shared<Letters>();
  std::vector<transport::Port> ports(cluster->ranks());
  std::vector<transport::Channel::Address> addresses(ports.size());
  for (int rank = 0; rank < cluster->ranks(); ++rank)
    addresses[rank] = {rank, ports[rank].number(), false};
  SharedSegment::Address address;
  for (int rank = 0; rank < cluster->ranks(); ++rank) {
    Rank& own = ranks.emplace_back(rank, make_context(rank));
    const uint64_t bytes = transport::Node::segment_bytes(nodes[cluster->node_of(rank)],
                                                          coll::most_shared_scratch(*cluster));
    auto [segment, refusal] = cluster->index_of(rank) == 0 ? SharedSegment::create(bytes)
                                                           : SharedSegment::attach(address, bytes);
    if (!segment) fail("no shared memory: ", refusal);
    address = segment->address();
    own.setup.emplace(engine::TeamSetup{
        cluster, rank, std::move(segment),
        *own.resources.shared_scratch.grant(coll::least_scratch_for(*cluster)), nullptr});
    if (nodes.size() == 1) continue;
    for (auto& other : addresses) other.remote = !cluster->share_a_node(rank, other.world_rank);
    own.network = std::make_unique<MemoryNetwork>(letters, rank);
    own.setup->channel =
        std::make_unique<transport::Channel>(*own.network, std::move(ports[rank]), addresses, 0);
  }
}

std::vector<std::string> Rig::run(const std::function<void(Rank&)>& work) {
  std::vector<std::string> errors(ranks.size());
  std::vector<std::thread> threads;
  threads.reserve(ranks.size());
  for (Rank& rank : ranks) {
    threads.emplace_back([&] {
      try {
        work(rank);
      } catch (const std::exception& error) {
        errors[rank.rank] = error.what();
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  return errors;
}

}  // namespace convoy::rig
