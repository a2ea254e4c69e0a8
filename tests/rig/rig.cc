#include "tests/rig/rig.h"

#include <list>
#include <thread>

namespace convoy::rig {

struct Meeting {
  explicit Meeting(int ranks) : gathered(ranks) {}

  struct Letter {
    int from;
    int to;
    int tag;
    std::string data;
  };
  std::mutex mutex;
  std::list<Letter> on_their_way;
  std::vector<std::string> gathered;
  std::atomic<int> arrivals = 0;
};

namespace {

using transport::Message;
using transport::Registration;

class ThreadBootstrap final : public Bootstrap {
 public:
  ThreadBootstrap(Meeting& meeting, int rank, Waiter& waiter)
      : Bootstrap(rank, static_cast<int>(meeting.gathered.size()), waiter), meeting_(meeting) {}

  std::unique_ptr<Bootstrap> with(Waiter& other) const override {
    return std::make_unique<ThreadBootstrap>(meeting_, rank(), other);
  }
  void combine_words(Fold fold, int64_t* words, size_t count) const override {
    for (int64_t* word = words; word != words + count; ++word) {
      for (const int64_t theirs : gather(*word)) {
        *word = fold == Fold::max   ? std::max(*word, theirs)
                : fold == Fold::min ? std::min(*word, theirs)
                                    : *word | theirs;
      }
    }
  }

 private:
  void meet() const {
    const int goal = (meeting_.arrivals++ / size() + 1) * size();
    waiter().wait_until([&] { return meeting_.arrivals >= goal; });
  }
  void gather_in_place(void* all, int bytes_each) const override {
    const auto place_of = [&](size_t rank) { return static_cast<char*>(all) + rank * bytes_each; };
    meeting_.gathered[rank()].assign(place_of(rank()), bytes_each);
    meet();
    for (int other = 0; other < size(); ++other)
      meeting_.gathered[other].copy(place_of(other), bytes_each);
    meet();
  }

  Meeting& meeting_;
};

class MemoryNetwork final : public transport::Network {
 public:
  MemoryNetwork(std::shared_ptr<Meeting> meeting, int rank)
      : meeting_(std::move(meeting)), rank_(rank) {}

  bool works_without_mpi() const override { return true; }
  bool takes_memory_of(gpu::Vendor) const override { return false; }
  std::shared_ptr<Registration> register_memory(gpu::Device&, void*, uint64_t) override {
    return nullptr;
  }

  Message send(int peer, int tag, const void* data, uint64_t bytes, const Registration*) override {
    const std::lock_guard lock(meeting_->mutex);
    meeting_->on_their_way.push_back({rank_, peer, tag, {static_cast<const char*>(data), bytes}});
    return {};
  }
  Message receive(int peer, int tag, void* data, uint64_t bytes, const Registration*) override {
    posted_[++requests_] = {peer, tag, static_cast<char*>(data), bytes};
    return {requests_, peer};
  }
  void progress() override {
    const std::lock_guard lock(meeting_->mutex);
    meeting_->on_their_way.remove_if([&](const Meeting::Letter& letter) {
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
    const std::lock_guard lock(meeting_->mutex);
    for (const Meeting::Letter& letter : meeting_->on_their_way) {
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

  std::shared_ptr<Meeting> meeting_;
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

Rank::Rank(const transport::Seat& seat, std::unique_ptr<gpu::Context> context,
           std::shared_ptr<Meeting> all)
    : rank(seat.world_rank),
      meeting(std::move(all)),
      device(std::move(context)),
      peers(seat, settings().scratch),
      networks(peers, static_cast<int>(meeting->gathered.size()),
               std::make_unique<MemoryNetwork>(meeting, rank), NetworkChoice::mpi) {}

std::unique_ptr<Bootstrap> Rank::bootstrap(Waiter& waiter) const {
  return std::make_unique<ThreadBootstrap>(*meeting, rank, waiter);
}

std::unique_ptr<transport::Team> Rank::new_team(transport::Team::Purpose purpose) {
  Waiter waiter(60, true);
  FormedTeam formed = form_team(*bootstrap(waiter), peers, networks, nullptr, purpose);
  if (!formed.team) fail(describe(formed.obstacle));
  return std::move(formed.team);
}

Rig::Rig(const std::vector<int>& nodes, const MakeContext& make_context) {
  const coll::Cluster cluster = coll::Cluster::in_blocks(nodes);
  const auto meeting = std::make_shared<Meeting>(cluster.ranks());
  for (int rank = 0; rank < cluster.ranks(); ++rank) {
    const int node = cluster.node_of(rank);
    ranks.emplace_back(
        transport::Seat{rank, cluster.member(node, 0), cluster.index_of(rank), nodes[node]},
        make_context(rank), meeting);
  }
  for (const std::string& error :
       run([](Rank& own) { own.team = own.new_team(transport::Team::Purpose::voted_calls); })) {
    if (!error.empty()) fail(error);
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
