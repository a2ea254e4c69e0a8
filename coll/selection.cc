#include "coll/selection.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/words.h"

namespace convoy::coll {
namespace {

template <class Member>
uint32_t bit(Member member) {
  return 1U << static_cast<unsigned>(member);
}

template <class Names>
uint32_t member_named(const Names& names, const std::string& fact, const std::string& comparison,
                      const std::string& value) {
  std::string choices;
  for (size_t i = 0; i < names.size(); ++i) {
    if (comparison == "=" && value == names[i]) return bit(i);
    choices += text(i == 0 ? "" : ", ", fact, "=", names[i]);
  }
  fail("'", fact, comparison, value, "' is not one of ", choices);
}

}  // namespace

void Selection::Interval::narrow(std::string_view comparison, uint64_t value) {
  const bool below = comparison == "<" || comparison == "<=";
  const bool above = comparison == ">" || comparison == ">=";
  if (!below && !above && comparison != "=") {
    fail("'", comparison, "' is not one of <, <=, =, >=, >");
  }
  const bool strict = comparison.back() != '=';
  const bool impossible = strict && value == (below ? 0 : std::numeric_limits<uint64_t>::max());
  if (!above) most = std::min(most, strict ? value - 1 : value);
  if (!below) least = std::max(least, strict ? value + 1 : value);
  if (impossible || least > most) fail("no call can meet these conditions");
}

void Selection::Rule::add_collective(const std::string& word) {
  const std::string bare = word.rfind("mpi_", 0) == 0 ? word.substr(4) : word;
  uint32_t named = 0;
  for (size_t i = 0; i < kCollectives.size(); ++i) {
    if (bare != kCollectives[i].name && bare != traits(kCollectives[i].family).name) continue;
    if (!serves(choice.algorithm, static_cast<Collective>(i))) {
      fail(name(choice.algorithm), " cannot do ", bare);
    }
    named |= bit(i);
  }
  if (named == 0) fail("'", word, "' is neither a collective nor a condition such as bytes<=1M");
  collectives |= named;
}

void Selection::Rule::add_condition(const std::string& words) {
  const size_t start = words.find_first_of("<=>");
  if (start == std::string::npos) return add_collective(words);
  const size_t end = std::min(words.find_first_not_of("<=>", start), words.size());
  const std::string fact = tidy(words.substr(0, start));
  const std::string signs = words.substr(start, end - start);
  const std::string comparison = signs == "==" ? "=" : signs;
  const std::string value = tidy(words.substr(end));
  if (fact == "bytes") return bytes.narrow(comparison, parse_bytes(value));
  if (fact == "ranks") return ranks.narrow(comparison, parse_number(value));
  if (fact == "link") {
    links |= member_named(kLinkNames, fact, comparison, value);
  } else if (fact == "topology") {
    shapes |= member_named(kShapeNames, fact, comparison, value);
  } else {
    fail("'", fact, "' is not one of bytes, ranks, link, topology");
  }
}

bool Selection::Rule::is_meant_for(const Facts& facts) const {
  if (choice.algorithm == Algorithm::mpi && !facts.may_decline) return false;
  if (choice.algorithm == Algorithm::direct && !facts.exposed) return false;
  return (collectives == 0 || (collectives & bit(facts.collective)) != 0) &&
         (links == 0 || (links & bit(facts.link)) != 0) &&
         (shapes == 0 || (shapes & bit(facts.cluster->shape())) != 0) && bytes.holds(facts.bytes) &&
         ranks.holds(facts.cluster->ranks()) && serves(choice.algorithm, facts.collective);
}

void Selection::put_first(const Rules& rules) {
  rules_.insert(rules_.begin(), rules.begin(), rules.end());
  const auto named = std::find_if(rules.begin(), rules.end(), [](const Rule& rule) {
    return is_library(rule.choice.algorithm);
  });
  if (named != rules.end()) library_ = named->choice.algorithm;
}

Selection::Rules Selection::parse(std::string_view rules, const std::string& place) {
  Rules parsed;
  for (const std::string& words : split(rules, ";\n")) {
    try {
      const size_t colon = words.find(':');
      const bool conditional = colon != std::string::npos;
      Rule rule;
      rule.origin = text("'", words, "'", place);
      rule.choice = parse_choice(tidy(conditional ? words.substr(colon + 1) : words));
      for (const std::string& condition : split(words.substr(0, conditional ? colon : 0), ",")) {
        rule.add_condition(condition);
      }
      parsed.push_back(rule);
    } catch (const Error& error) {
      fail("in the rule '", words, "', ", error.what());
    }
  }
  return parsed;
}

uint64_t Selection::fingerprint() const {
  uint64_t print = 0;
  for (const Rule& rule : rules_) {
    for (const uint64_t field : std::initializer_list<uint64_t>{
             rule.collectives, rule.links, rule.shapes, rule.bytes.least, rule.bytes.most,
             rule.ranks.least, rule.ranks.most, static_cast<uint64_t>(rule.choice.algorithm)}) {
      print = mix(print, field);
    }
    for (const int number : rule.choice.numbers) print = mix(print, number);
  }
  return print;
}

Choice Selection::choose(const Facts& facts, std::string* remark) const {
  for (const Rule& rule : rules_) {
    const Algorithm algorithm = rule.choice.algorithm;
    if (is_library(algorithm) && (!facts.may_hand_over || algorithm != library_)) continue;
    if (!rule.is_meant_for(facts)) continue;
    if (can_run(facts, rule.choice)) return rule.choice;
    const coll::Cluster& cluster = *facts.cluster;
    if (remark == nullptr || !remark->empty() || cluster.ranks() == 1) continue;
    *remark = text("the rule ", rule.origin, " is skipped, since ", describe(rule.choice),
                   " cannot run on ", cluster.ranks(), " ranks of ",
                   cluster.nodes() == 1 ? "one node" : "several nodes",
                   ". Change it, or give it a condition on ranks or topology.");
  }
  return fastest_candidate(facts);
}

}  // namespace convoy::coll
