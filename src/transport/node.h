#pragma once

#include <array>
#include <cstring>
#include <vector>

#include "base/numbers.h"
#include "transport/peers.h"

namespace convoy::transport {

// CPUs fetch cache lines in pairs.
constexpr size_t kApart = 2 * kCacheLine;

// Every rank posts a value, and calls collect() until that has them all. Having them also shows
// that every rank is past whatever it did before posting.
class Exchange {
 public:
  struct alignas(kApart) Post {
    std::atomic<uint64_t> exchange;
    std::array<char, kApart - sizeof(uint64_t)> value;
  };
  // Two suffice: a rank posts again only after all have posted, and so have collected the exchange
  // before.
  using Posts = std::array<Post, 2>;

  // Each rank's posts lie so far into its block.
  Exchange(const std::vector<char*>& blocks, size_t offset, int rank)
      : blocks_(blocks), offset_(offset), rank_(rank) {}

  template <class Value>
  void post(const Value& value) {
    static_assert(std::is_trivially_copyable_v<Value> && sizeof(Value) <= sizeof(Post::value));
    ++exchanges_;
    std::memcpy(post_of(rank_).value.data(), &value, sizeof value);
    post_of(rank_).exchange.store(exchanges_, std::memory_order_release);
    collected_ = 0;
  }
  template <class Value>
  bool collect(std::vector<Value>& values) {
    values.resize(blocks_.size());
    for (; collected_ < values.size(); ++collected_) {
      const Post& post = post_of(collected_);
      if (post.exchange.load(std::memory_order_acquire) != exchanges_) return false;
      std::memcpy(static_cast<void*>(&values[collected_]), post.value.data(), sizeof(Value));
    }
    return true;
  }

 private:
  Post& post_of(size_t rank) const {
    return (*reinterpret_cast<Posts*>(blocks_[rank] + offset_))[exchanges_ % 2];
  }

  const std::vector<char*>& blocks_;
  size_t offset_;
  int rank_;
  uint64_t exchanges_ = 0;
  size_t collected_ = 0;
};

// What the ranks of one communicator share within a node, where they are counted from 0. Each has a
// block from its process's shared pool, with exchanges, progress flags and scratch. No call waits.
class Node {
 public:
  // Of the counters. A schedule's rounds have the first four, and the others count calls.
  static constexpr int kMaxLanes = 8;
  static constexpr int kLaunchedLane = 4;
  static constexpr int kStartedLane = 5;
  static constexpr int kFinishedLane = 6;
  static constexpr int kLeftLane = 7;
  static constexpr uint64_t table_bytes(int ranks) { return round_up(256 + 16 * ranks, kApart); }

  // Takes this rank's block. Of its scratch, only `granted` bytes count against the cap at first.
  // The caller has taken those from the budget.
  Node(Peers& peers, int rank, int ranks, uint64_t scratch_bytes, uint64_t granted);
  ~Node();
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  const Attempt<SharedLease>& block() const { return block_; }
  // For every rank's block. The owner is a world rank. Returns why it cannot be, or nothing.
  std::string attach(int rank, int owner, const SharedLease& block);
  bool has_segment_of(int rank, const SharedLease& block) const {
    return segments_[rank]->address().nonce == block.segment.nonce;
  }
  // Once all ranks have attached all.
  void enter() { has_entered_ = true; }

  int rank() const { return rank_; }
  int ranks() const { return static_cast<int>(blocks_.size()); }
  // The calls have the first, and MPI_Comm_dup the second, since calls may be pending meanwhile.
  Exchange& calls() { return calls_; }
  Exchange& duplication() { return duplication_; }

  // Counters that only rise.
  void publish(int lane, uint64_t value) {
    control(rank_).progress[lane].store(value, std::memory_order_release);
  }
  bool has_reached(int rank, int lane, uint64_t value) {
    // Looking at a line that its owner writes costs both of them a cache miss.
    uint64_t& seen = seen_[rank * kMaxLanes + lane];
    if (seen < value) seen = control(rank).progress[lane].load(std::memory_order_acquire);
    return seen >= value;
  }

  // Tells all ranks that the one with this name will never do its part.
  void abandon(int culprit);
  std::optional<int> abandoned_by() const;
  // A rank whose process has ended in the midst of things. It takes a system call for each.
  std::optional<int> find_dead() const;

  // Room for this rank's votes to and from other nodes.
  template <class Contents>
  Contents& vote_buffer() const {
    static_assert(std::is_trivially_copyable_v<Contents> && sizeof(Contents) <= kVoteBytes);
    return *reinterpret_cast<Contents*>(blocks_[rank_] + sizeof(Control));
  }
  // Room where a rank describes its buffers to the others.
  char* table(int rank) const { return blocks_[rank] + sizeof(Control) + kVoteBytes; }
  // And where it has the blocks of each in an all-to-all.
  uint64_t* inboxes(int rank) const {
    return reinterpret_cast<uint64_t*>(table(rank) + table_bytes(ranks()));
  }

  // Nobody else ever gets the blocks, because a network or a GPU may yet write there.
  void withhold() { is_withheld_ = true; }

  char* scratch(int rank) const { return blocks_[rank] - scratch_bytes_; }
  uint64_t scratch_bytes() const { return scratch_bytes_; }
  // Before any rank touches this one's, and before has_reached(). The NUMA domain is -1 if none is
  // preferred.
  void use_scratch(int numa_domain);
  // Returns how much of it may be used, which may be more or less than is wanted.
  uint64_t grow_scratch(uint64_t wanted) {
    return granted_ = peers_.shared_scratch.grow(granted_, wanted);
  }

 private:
  static constexpr size_t kVoteBytes = 1024;

  struct Control {
    Exchange::Posts calls;
    Exchange::Posts duplication;
    alignas(kApart) std::array<std::atomic<uint64_t>, kMaxLanes> progress;
    alignas(kApart) std::atomic<int> left;       // ranks that have finished with the block
    alignas(kApart) std::atomic<int> abandoned;  // in rank 0's: the first such rank, plus 1
  };

  Control& control(int rank) const { return *reinterpret_cast<Control*>(blocks_[rank]); }

  Peers& peers_;
  int rank_;
  uint64_t scratch_bytes_;
  uint64_t granted_;
  Attempt<SharedLease> block_;
  std::vector<std::shared_ptr<SharedSegment>> segments_;
  std::vector<char*> blocks_;  // where each goes on after its scratch
  Exchange calls_{blocks_, offsetof(Control, calls), rank_};
  Exchange duplication_{blocks_, offsetof(Control, duplication), rank_};
  std::vector<uint64_t> seen_;
  bool has_entered_ = false;
  bool uses_scratch_ = false;
  bool is_withheld_ = false;
};

}  // namespace convoy::transport
