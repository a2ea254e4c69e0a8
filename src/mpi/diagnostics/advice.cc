#include "mpi/diagnostics/advice.h"

#include <algorithm>
#include <cmath>
#include <iomanip>

#include "base/json.h"
#include "base/reason.h"
#include "base/words.h"

namespace convoy::mpi {
namespace {

// Only all is 100%, and only none is 0%.
template <class Number>
std::string percent(Number part, Number whole) {
  if (part == whole || part == 0) return part == whole ? "100%" : "0%";
  const double share = 100 * static_cast<double>(part) / static_cast<double>(whole);
  return share > 99 ? "over 99%" : share < 1 ? "under 1%" : text(std::lround(share), "%");
}

std::string json_members(const Advice::Amount& amount) {
  return text(R"("calls": )", amount.calls, R"(, "bytes": )", amount.bytes, R"(, "seconds": )",
              std::fixed, std::setprecision(9), amount.seconds);
}

}  // namespace

Advice::Amount& Advice::Amount::operator+=(const Amount& more) {
  calls += more.calls;
  bytes += more.bytes;
  seconds += more.seconds;
  sent += more.sent;
  received += more.received;
  seconds_behind_program += more.seconds_behind_program;
  return *this;
}

void Advice::add(const engine::Outcome& outcome, const Amount& amount) {
  seconds_behind_program_ += amount.seconds_behind_program;
  any_left_to_mpi_ |= outcome.reason == Reason::aware_mpi;
  if (outcome.route == engine::Route::pass || outcome.link == coll::Link::host) return;
  all_ += amount;
  const bool stayed = outcome.route == engine::Route::engine && outcome.link == coll::Link::gpu;
  (stayed ? on_gpus_ : staged_[outcome.reason]) += amount;
  if (outcome.route == engine::Route::stage) staged_messages_ += amount;
}

void Advice::count_messages_from_hosts() {
  if (staged_messages_.received <= staged_messages_.sent) return;
  const Amount rest{0, staged_messages_.received - staged_messages_.sent};
  all_ += rest;
  staged_[Reason::staged_by_sender] += rest;
}

std::vector<Advice::Cause> Advice::largest_causes() const {
  constexpr size_t kMost = 3;
  std::vector<Cause> causes(staged_.begin(), staged_.end());
  std::stable_sort(causes.begin(), causes.end(), [](const Cause& one, const Cause& other) {
    return one.second.seconds > other.second.seconds;
  });
  causes.resize(std::min(causes.size(), kMost));
  return causes;
}

std::string Advice::in_words() const {
  std::string words =
      all_.calls == 0
          ? "Convoy moved no data that was on a GPU.\n"
          : text("Stayed on the GPUs: ", percent(on_gpus_.bytes, all_.bytes), " of ",
                 format_bytes(all_.bytes), " in device buffers, and ",
                 percent(on_gpus_.seconds, all_.seconds), " of the time in their calls.\n");
  // Less than this may be no more than the time that a GPU takes to answer.
  if (seconds_behind_program_ >= std::max(0.001, all_.seconds / 20) && all_.calls > 0) {
    words += text("Waited for the program's own work on its GPUs: ", std::fixed,
                  std::setprecision(3), seconds_behind_program_, " s, or ",
                  percent(std::min(seconds_behind_program_, all_.seconds), all_.seconds),
                  " of that time.\n  If the program finishes what a call needs before it makes the"
                  " call, use convoy-run --stream none.\n");
  }
  if (any_left_to_mpi_) words += "What was left to the GPU-aware MPI is not counted.\n";
  for (const auto& [reason, amount] : largest_causes()) {
    words += text("Staged, ", percent(amount.bytes, all_.bytes), " of the bytes and ",
                  percent(amount.seconds, all_.seconds), " of the time: ", describe(reason),
                  ".\n  ", advice_for(reason), "\n");
  }
  return words;
}

std::string Advice::as_json() const {
  std::string causes;
  for (const auto& [reason, amount] : largest_causes()) {
    causes +=
        text(causes.empty() ? "\n" : ",\n", R"(  {"reason": )", json_string(describe(reason)), ", ",
             json_members(amount), R"(, "remedy": )", json_string(advice_for(reason)), "}");
  }
  return text(R"({"device": {)", json_members(all_), R"(}, "on_gpus": {)", json_members(on_gpus_),
              R"(}, "seconds_behind_program": )", std::fixed, std::setprecision(9),
              seconds_behind_program_, R"(, "causes": [)", causes, "]}");
}

}  // namespace convoy::mpi
