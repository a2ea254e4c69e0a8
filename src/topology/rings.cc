#include "topology/rings.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/function_ref.h"

namespace convoy::topology {
namespace {

class RingSearch {
 public:
  explicit RingSearch(Widths widths) : widths_(std::move(widths)), ring_(widths_.size()) {
    std::iota(ring_.begin(), ring_.end(), 0);
    extend(1, {INT32_MAX, 0});
  }

  const std::vector<int>& best() const { return best_; }

 private:
  using Merit = std::pair<int, int>;

  static Merit with(Merit merit, int width) {
    return {std::min(merit.first, width), merit.second + width};
  }

  void extend(size_t length, Merit merit) {
    if (length == ring_.size()) {
      merit = with(merit, widths_[ring_.back()][0]);
      if (merit > best_merit_) std::tie(best_merit_, best_) = std::tie(merit, ring_);
      return;
    }
    // Wide links first, so that the first ring is a good one if the search has to stop early.
    const std::vector<int>& from = widths_[ring_[length - 1]];
    std::vector<int> choices(ring_.begin() + static_cast<int>(length), ring_.end());
    std::sort(choices.begin(), choices.end(),
              [&](int a, int b) { return std::pair(-from[a], a) < std::pair(-from[b], b); });
    for (const int next : choices) {
      if (from[next] < best_merit_.first || (--budget_ < 0 && !best_.empty())) return;
      std::iter_swap(&ring_[length], std::find(ring_.begin(), ring_.end(), next));
      extend(length + 1, with(merit, from[next]));
    }
  }

  Widths widths_;
  std::vector<int> ring_;
  std::vector<int> best_;
  Merit best_merit_{-1, 0};
  int budget_ = 100000;
};

class RingPacking {
 public:
  RingPacking(Widths widths, FunctionRef<bool(coll::Ring&)> admits) : free_(std::move(widths)) {
    coll::Ring ring(free_.size());
    std::iota(ring.begin(), ring.end(), 0);
    do {
      if (coll::Ring turned = ring; fits(ring) && admits(turned)) all_.push_back(turned);
    } while (std::next_permutation(ring.begin() + 1, ring.end()));
    extend(0);
  }

  const std::vector<coll::Ring>& best() const { return best_; }

 private:
  int& links_after(const coll::Ring& ring, size_t place) {
    return free_[ring[place]][ring[(place + 1) % ring.size()]];
  }
  bool fits(const coll::Ring& ring) {
    for (size_t place = 0; place < ring.size(); ++place) {
      if (links_after(ring, place) == 0) return false;
    }
    return true;
  }
  void add_links(const coll::Ring& ring, int links) {
    for (size_t place = 0; place < ring.size(); ++place) links_after(ring, place) += links;
  }

  void extend(size_t first) {
    if (taken_.size() > best_.size()) best_ = taken_;
    for (size_t i = first; i < all_.size() && best_.size() < coll::kMaxRings; ++i) {
      if (--budget_ < 0) return;
      if (!fits(all_[i])) continue;
      add_links(all_[i], -1);
      taken_.push_back(all_[i]);
      extend(i);
      taken_.pop_back();
      add_links(all_[i], 1);
    }
  }

  Widths free_;
  std::vector<coll::Ring> all_;
  std::vector<coll::Ring> taken_;
  std::vector<coll::Ring> best_;
  int budget_ = 100000;
};

}  // namespace

coll::Ring widest_ring(Widths widths) { return RingSearch(std::move(widths)).best(); }

coll::Rings disjoint_rings(Widths widths) {
  if (widths.size() > coll::kMaxRanksInRings) return {};
  std::vector<coll::Ring> any = RingPacking(widths, [](coll::Ring&) { return true; }).best();
  // A pair's link must be wide enough for all the rings, whichever way they take it.
  const auto begins_with_pairs = [&](const coll::Ring& ring) {
    for (size_t place = 0; place < ring.size(); place += 2) {
      if (place + 1 == ring.size() ||
          widths[ring[place]][ring[place + 1]] < static_cast<int>(any.size()))
        return false;
    }
    return true;
  };
  std::vector<coll::Ring> paired = RingPacking(widths, [&](coll::Ring& ring) {
                                     if (!begins_with_pairs(ring))
                                       std::rotate(ring.begin(), ring.begin() + 1, ring.end());
                                     return begins_with_pairs(ring);
                                   }).best();
  if (any.size() > 1 && paired.size() >= any.size()) return {std::move(paired), true};
  return {std::move(any)};
}

}  // namespace convoy::topology
