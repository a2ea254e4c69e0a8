#include "mpi/comm/record.h"

#include <iomanip>
#include <utility>

#include "base/log.h"
#include "base/settings.h"
#include "base/words.h"
#include "gpu/profiler.h"
#include "mpi/comm/communicator.h"
#include "mpi/diagnostics/last_route.h"
#include "mpi/diagnostics/report.h"
#include "mpi/world/world.h"

namespace convoy::mpi {
namespace {

gpu::Profiler profiler;
bool reporting = false;
bool observed = false;

}  // namespace

class Record::Range {
 public:
  explicit Range(const char* name) : id_(profiler.begin(name)) {}
  ~Range() { end(); }
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;

  void end() {
    if (id_) profiler.end(*std::exchange(id_, std::nullopt));
  }

 private:
  std::optional<uint64_t> id_;
};

void MessageTotals::add(const Part& part) {
  detour_ = most_telling(detour_.value_or(part.detour), part.detour);
  if (observed) parts_.push_back(part);
}

bool Record::start_observing(bool for_the_report) {
  profiler = gpu::attached_profiler();
  reporting = for_the_report;
  if (reporting) MpiWaiter::time_program_stream();
  observed = reporting || settings().log || profiler.begin != nullptr;
  return observed;
}

void Record::stop_observing() { observed = false; }

bool Record::is_observed() { return observed; }

Record::Record(const Site& site) : function_(site.function) {
  if (!observed) return;
  if (Communicator* state = Communicator::of(site.comm)) identity_ = state->identity();
  resume();
  if (site.form != Form::persistent) restart();
}

void Record::restart() {
  if (!observed) return;
  time_ = {};
  resume();
  if (profiler.begin != nullptr) range_ = std::make_shared<Range>(name_of(function_));
}

void Record::pause() {
  time_ = time();
  resumed_.reset();
}

void Record::resume() {
  if (observed) resumed_ = Clock::now();
}

void Record::close(const MessageTotals& totals) const {
  const std::optional<engine::Outcome> outcome = totals.outcome();
  if (!outcome) return;
  uint64_t sent = 0;
  uint64_t received = 0;
  for (const MessageTotals::Part& part : totals.parts()) {
    sent += part.sent;
    received += part.received;
    if (reporting)
      count_messages(engine::Outcome::of_messages(part.detour), part.sent, part.received);
  }
  close(*outcome, sent > 0 ? sent : received, 0);
}

void Record::close(engine::Outcome outcome, uint64_t bytes, uint64_t for_the_summary) const {
  if (not_queued_ != Reason::none) outcome.queueing = not_queued_;
  LastRoute::set(outcome);
  if (!observed) return;
  if (range_) range_->end();
  const double taken = std::chrono::duration<double>(time()).count();
  if (reporting)
    count_call(narrow_form(function_), identity_.get(), outcome, bytes,
               {1, for_the_summary, taken});
  if (!settings().log) return;
  say(text(name_of(function_), ": ", format_bytes(bytes), " in ", std::fixed, std::setprecision(6),
           taken, " s, ", describe(outcome),
           identity_ ? text(" [", identity_->describe(), "]") : ""));
}

}  // namespace convoy::mpi
