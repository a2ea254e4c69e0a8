// Picks an algorithm from facts that all ranks share. docs/settings.md gives the syntax of rules.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "coll/cost_model.h"

namespace convoy::coll {

class Selection {
 public:
  struct Interval {
    uint64_t least = 0;
    uint64_t most = std::numeric_limits<uint64_t>::max();

    void narrow(std::string_view comparison, uint64_t value);
    bool holds(uint64_t value) const { return least <= value && value <= most; }
  };

  struct Rule {
    uint32_t collectives = 0;  // sets; an empty one matches anything
    uint32_t links = 0;
    uint32_t shapes = 0;
    Interval bytes;
    Interval ranks;
    Choice choice;
    std::string origin;  // its words, and where they stand

    void add_collective(const std::string& word);
    void add_condition(const std::string& words);
    bool is_meant_for(const Facts& facts) const;
  };

  using Rules = std::vector<Rule>;

  // Throws an Error that quotes a bad rule.
  static Rules parse(std::string_view rules, const std::string& place = "");

  explicit Selection(std::string_view rules) { put_first(parse(rules)); }
  void put_first(const Rules& rules);
  // The first that any rule names. A communicator has only one, so rules for the other never match.
  std::optional<Algorithm> library() const { return library_; }

  // From the first rule that matches and whose algorithm can do the job, or else the cost model.
  // `remark` names the first that matches and cannot.
  Choice choose(const Facts& facts, std::string* remark = nullptr) const;
  // The same for the same rules, however they were written.
  uint64_t fingerprint() const;

 private:
  Rules rules_;
  std::optional<Algorithm> library_;
};

}  // namespace convoy::coll
