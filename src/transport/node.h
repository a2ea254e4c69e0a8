#pragma once

#include <array>
#include <atomic>
#include <cstring>
#include <optional>
#include <type_traits>
#include <vector>

#include "base/numbers.h"
#include "transport/process_mark.h"
#include "transport/shared_segment.h"

namespace convoy::transport {

// What the ranks of one communicator share within a node, where they are counted from 0: notes that
// they all exchange at once, progress flags, and scratch in host memory. No call waits.
class Node {
 public:
  static constexpr int kMaxLanes = 8;

  // The size of the segment for this much scratch per rank, which must be whole pages.
  static uint64_t segment_bytes(int ranks, uint64_t scratch_bytes);
  static constexpr uint64_t table_bytes(int ranks) { return round_up(256 + 16 * ranks, kApart); }
  Node(std::unique_ptr<SharedSegment> segment, int rank, int ranks, uint64_t scratch_bytes);
  ~Node();
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  int rank() const { return rank_; }
  int ranks() const { return ranks_; }

  // An exchange: every rank posts a note, and calls collect() until that has them all. Having them
  // also shows that every rank is past whatever it did before posting.
  template <class Note>
  void post(const Note& note) {
    static_assert(std::is_trivially_copyable_v<Note> && sizeof(Note) <= sizeof(Post::note));
    // Two places suffice: a rank posts again only after all have posted, and so have collected the
    // exchange before.
    Post& post = controls_[rank_].posts[++exchanges_ % 2];
    std::memcpy(post.note.data(), &note, sizeof note);
    post.exchange.store(exchanges_, std::memory_order_release);
    collected_ = 0;
  }

  template <class Note>
  bool collect(std::vector<Note>& notes) {
    notes.resize(ranks_);
    for (; collected_ < ranks_; ++collected_) {
      const Post& post = controls_[collected_].posts[exchanges_ % 2];
      if (post.exchange.load(std::memory_order_acquire) != exchanges_) return false;
      std::memcpy(static_cast<void*>(&notes[collected_]), post.note.data(), sizeof(Note));
    }
    return true;
  }

  // Counters that only rise.
  void publish(int lane, uint64_t value) {
    controls_[rank_].progress[lane].store(value, std::memory_order_release);
  }
  bool has_reached(int rank, int lane, uint64_t value) {
    // Looking at a line that its owner writes costs both of them a cache miss.
    uint64_t& seen = seen_[rank * kMaxLanes + lane];
    if (seen < value) seen = controls_[rank].progress[lane].load(std::memory_order_acquire);
    return seen >= value;
  }

  // Tells all ranks that the one with this name will never do its part.
  void abandon(int culprit);
  std::optional<int> abandoned_by() const;
  // A rank whose process has ended in the midst of things. It takes a system call for each.
  std::optional<int> find_dead() const;

  // Room for the first rank's messages to other nodes.
  template <class Contents>
  Contents& mailbox() const {
    static_assert(std::is_trivially_copyable_v<Contents> && sizeof(Contents) <= kMailboxBytes);
    return *reinterpret_cast<Contents*>(reinterpret_cast<char*>(abandoned_) + kApart);
  }
  // Room where a rank describes its buffers to the others.
  char* table(int rank) const {
    return &mailbox<char>() + kMailboxBytes + rank * table_bytes(ranks_);
  }

  // And where it has the blocks of each in an all-to-all.
  uint64_t* inboxes(int rank) const {
    return reinterpret_cast<uint64_t*>(table(ranks_) + rank * inboxes_bytes(ranks_));
  }

  // For good, because a network may yet write there.
  void keep_mapped() { segment_->keep_mapped(); }

  // Its pages cost nothing until they are used.
  char* scratch(int rank) const { return segment_->data() + rank * scratch_bytes_; }
  uint64_t scratch_bytes() const { return scratch_bytes_; }

 private:
  // CPUs fetch cache lines in pairs.
  static constexpr size_t kApart = 2 * kCacheLine;
  static constexpr size_t kMailboxBytes = 1024;

  static constexpr uint64_t inboxes_bytes(int ranks) {
    return round_up(ranks * sizeof(uint64_t), kApart);
  }

  struct alignas(kApart) Post {
    std::atomic<uint64_t> exchange;
    std::array<char, kApart - sizeof(uint64_t)> note;
  };
  // Written by one rank only.
  struct RankControl {
    std::array<Post, 2> posts;
    alignas(kApart) std::array<std::atomic<uint64_t>, kMaxLanes> progress;
    alignas(kApart) ProcessMark process;
  };

  std::unique_ptr<SharedSegment> segment_;
  int rank_;
  int ranks_;
  uint64_t scratch_bytes_;
  RankControl* controls_;
  std::atomic<int>* abandoned_;  // the first such rank, plus 1
  uint64_t exchanges_ = 0;
  int collected_ = 0;
  std::vector<uint64_t> seen_;
};

}  // namespace convoy::transport
