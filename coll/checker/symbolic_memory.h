// Memory that holds, instead of data, a record of where each byte came from and who touched it.
#pragma once

#include <cstdint>
#include <map>
#include <utility>
#include <vector>

namespace convoy::coll {

// Names every combination of inputs. Equal names mean the same operations in the same order, and
// so the same bits. Name r, below the number of ranks, is rank r's input itself.
class Terms {
 public:
  static constexpr int kGarbage = -1;

  explicit Terms(int ranks) : ranks_(ranks) {}
  int combine(int left, int right);
  // Whether the term holds each of the ranks from `first` up to `end` exactly once, and no other.
  bool holds_exactly(int term, int first, int end);

 private:
  struct Summary {
    int least;
    int count;  // 0 unless the ranks are consecutive and none is repeated
  };
  Summary summarise(int term) const;

  int ranks_;
  std::vector<std::pair<int, int>> operands_;
  std::map<std::pair<int, int>, int> names_;
  std::map<int, Summary> summaries_;
};

// One piece of one step of one round. A chain is the steps of one rank in one lane.
struct Access {
  int chain = -1;
  int position = 0;  // in its chain: 2 for the first step, and 1 for that step's receives
  int piece = 0;
  uint64_t start = 0;
};

// For each chain, the last position that is known to be complete.
using Clock = std::vector<uint16_t>;

// Bytes that came from the same place, `origin` onwards, in the inputs that `term` names.
struct Run {
  uint64_t bytes;
  int term;
  uint64_t origin;
};

class SymbolicMemory {
 public:
  void fill(uint64_t start, const Run& run);
  std::vector<Run> peek(uint64_t start, uint64_t bytes);

  // These throw an Error if the access is not ordered after every earlier one that it conflicts
  // with.
  std::vector<Run> read(const Access& access, uint64_t bytes, const Clock& clock);
  // A read that begins after the step, and may last until the chain has passed `position`.
  std::vector<Run> read_until(Access access, int position, uint64_t bytes, const Clock& clock);
  void write(const Access& access, const std::vector<Run>& runs, const Clock& clock);

 private:
  struct Cell {
    int term = Terms::kGarbage;
    uint64_t origin = 0;
    Access writer;
    std::vector<Access> readers;
  };
  using Cells = std::map<uint64_t, Cell>;  // each reaches to the start of the next

  Cells::iterator split_at(uint64_t address);
  template <class Visit>
  void each_cell(uint64_t start, uint64_t bytes, const Visit& visit);

  Cells cells_ = {{0, Cell{}}};
};

}  // namespace convoy::coll
