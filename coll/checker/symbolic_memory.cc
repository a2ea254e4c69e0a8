#include "coll/checker/symbolic_memory.h"

#include <algorithm>

#include "base/error.h"

namespace convoy::coll {
namespace {

void require_order(const Access& earlier, const Access& later, const Clock& clock) {
  if (earlier.chain < 0) return;
  if (earlier.chain == later.chain && earlier.position == later.position) {
    // A piece reads each element before it writes it, but takes the elements in any order.
    if (earlier.piece == later.piece && earlier.start == later.start) return;
    fail("race within a step");
  }
  if (clock[earlier.chain] < earlier.position) fail("race with an earlier step");
}

}  // namespace

int Terms::combine(int left, int right) {
  if (left == kGarbage || right == kGarbage) return kGarbage;
  const auto [place, added] =
      names_.try_emplace({left, right}, ranks_ + static_cast<int>(operands_.size()));
  if (added) operands_.emplace_back(left, right);
  return place->second;
}

Terms::Summary Terms::summarise(int term) const {
  std::vector<int> leaves;
  std::vector<int> open = {term};
  while (!open.empty() && static_cast<int>(leaves.size()) <= ranks_) {
    const int next = open.back();
    open.pop_back();
    if (next < ranks_) {
      leaves.push_back(next);
    } else {
      open.push_back(operands_[next - ranks_].first);
      open.push_back(operands_[next - ranks_].second);
    }
  }
  std::sort(leaves.begin(), leaves.end());
  const bool consecutive = std::adjacent_find(leaves.begin(), leaves.end(), [](int a, int b) {
                             return b != a + 1;
                           }) == leaves.end();
  return {leaves.front(), consecutive ? static_cast<int>(leaves.size()) : 0};
}

bool Terms::holds_exactly(int term, int first, int end) {
  if (term == kGarbage) return false;
  auto found = summaries_.find(term);
  if (found == summaries_.end()) found = summaries_.emplace(term, summarise(term)).first;
  return found->second.least == first && found->second.count == end - first;
}

SymbolicMemory::Cells::iterator SymbolicMemory::split_at(uint64_t address) {
  const auto after = cells_.upper_bound(address);
  const auto holder = std::prev(after);
  if (holder->first == address) return holder;
  Cell rest = holder->second;
  rest.origin += address - holder->first;
  return cells_.emplace_hint(after, address, std::move(rest));
}

template <class Visit>
void SymbolicMemory::each_cell(uint64_t start, uint64_t bytes, const Visit& visit) {
  const auto end = split_at(start + bytes);
  for (auto cell = split_at(start); cell != end; ++cell) {
    visit(cell->second, cell->first - start, std::next(cell)->first - cell->first);
  }
}

void SymbolicMemory::fill(uint64_t start, const Run& run) {
  each_cell(start, run.bytes, [&](Cell& cell, uint64_t offset, uint64_t) {
    cell.term = run.term;
    cell.origin = run.origin + offset;
  });
}

std::vector<Run> SymbolicMemory::peek(uint64_t start, uint64_t bytes) {
  std::vector<Run> runs;
  each_cell(start, bytes, [&](const Cell& cell, uint64_t, uint64_t length) {
    const bool continues = !runs.empty() && runs.back().term == cell.term &&
                           runs.back().origin + runs.back().bytes == cell.origin;
    if (continues) {
      runs.back().bytes += length;
    } else {
      runs.push_back({length, cell.term, cell.origin});
    }
  });
  return runs;
}

std::vector<Run> SymbolicMemory::read(const Access& access, uint64_t bytes, const Clock& clock) {
  each_cell(access.start, bytes, [&](Cell& cell, uint64_t, uint64_t) {
    require_order(cell.writer, access, clock);
    cell.readers.push_back(access);
  });
  return peek(access.start, bytes);
}

std::vector<Run> SymbolicMemory::read_until(Access access, int position, uint64_t bytes,
                                            const Clock& clock) {
  access.position = position;
  access.piece = -1;
  each_cell(access.start, bytes, [&](Cell& cell, uint64_t, uint64_t) {
    require_order(cell.writer, {}, clock);
    cell.readers.push_back(access);
  });
  return peek(access.start, bytes);
}

void SymbolicMemory::write(const Access& access, const std::vector<Run>& runs, const Clock& clock) {
  uint64_t start = access.start;
  for (const Run& run : runs) {
    each_cell(start, run.bytes, [&](Cell& cell, uint64_t, uint64_t) {
      require_order(cell.writer, access, clock);
      for (const Access& reader : cell.readers) require_order(reader, access, clock);
      cell.writer = access;
      cell.readers.clear();
    });
    fill(start, run);
    start += run.bytes;
  }
}

}  // namespace convoy::coll
