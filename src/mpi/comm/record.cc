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

bool Record::start_observing(bool for_the_report) {
  profiler = gpu::attached_profiler();
  reporting = for_the_report;
  observed = reporting || settings().log || profiler.begin != nullptr;
  return observed;
}

void Record::stop_observing() { observed = false; }

Record::Record(const Site& site) : function_(site.function) {
  if (!observed) return;
  if (Communicator* state = Communicator::of(site.comm)) identity_ = state->identity();
  start_ = std::chrono::steady_clock::now();
  if (site.form != Form::persistent) restart();
}

void Record::restart() {
  if (!observed) return;
  start_ = std::chrono::steady_clock::now();
  if (profiler.begin != nullptr) range_ = std::make_shared<Range>(name_of(function_));
}

void Record::close(engine::Outcome outcome, uint64_t bytes) const {
  if (not_queued_ != engine::Reason::none) outcome.queueing = not_queued_;
  LastRoute::set(outcome);
  if (!observed) return;
  if (range_) range_->end();
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start_;
  if (reporting) count_call(narrow_form(function_), identity_.get(), outcome, bytes, taken.count());
  if (!settings().log) return;
  say(text(name_of(function_), ": ", format_bytes(bytes), " in ", std::fixed, std::setprecision(6),
           taken.count(), " s, ", describe(outcome),
           identity_ ? text(" [", identity_->describe(), "]") : ""));
}

}  // namespace convoy::mpi
