#include "mpi/watch.h"

#include <cmath>

#include "base/log.h"
#include "mpi/communicator.h"
#include "mpi/world.h"

namespace convoy::mpi {
namespace {

// In seconds. A shorter wait is not worth a look at the roll call.
constexpr double kStall = 0.05;

}  // namespace

Vigil::Vigil(Function function, Communicator& comm)
    : waiting_{name_of(function), comm.identity(), comm.key()}, timeout_(comm.options()->timeout) {}

void Vigil::look(std::chrono::duration<double> stalled) {
  const double seconds = stalled.count();
  if (seconds < std::exchange(stalled_, seconds)) entry_.reset();
  if (seconds < kStall || World::get() == nullptr) return;
  if (!entry_) entry_.emplace(World::get()->roll_call(), waiting_);
  entry_->poll();

  const int warning = warned_ ? 0 : settings().warn_after.count;
  const bool fails = timeout_ > 0 && (warning == 0 || timeout_ <= warning);
  const int due = fails ? timeout_ : warning;
  if (due == 0) return;
  // The roll is called in the last half second. Lower ranks start sooner, so that few of many do.
  const auto share = [](size_t rank) { return std::log2(static_cast<double>(rank) + 1); };
  const double turn = share(World::get()->process()) / share(World::get()->processes());
  if (seconds >= due - 0.6 + 0.2 * turn) entry_->call();
  if (seconds >= due - 0.1) entry_->conclude();
  if (seconds < due) return;

  const std::string stall = text("nothing has moved for ", due, " s");
  if (fails) {
    fail(stall, timeout_ == settings().timeout.count ? " (CONVOY_TIMEOUT)" : " (convoy_timeout)",
         entry_->verdict());
  }
  if (entry_->has_called()) {
    say(text(waiting_.function, ": ", stall, entry_->verdict(), "; still waiting [",
             waiting_.identity->describe(), "]"));
  }
  warned_ = true;
  entry_.reset();
}

void CallWatch::look(std::chrono::duration<double> stalled) {
  if (!vigil_ && stalled.count() >= kStall) vigil_ = std::make_unique<Vigil>(function_, comm_);
  if (vigil_) vigil_->look(stalled);
}

void FinalWatch::look(std::chrono::duration<double> stalled) {
  if (stalled.count() < kStall) return;
  if (!entry_) entry_.emplace(World::get()->roll_call(), Waiting{"MPI_Finalize", nullptr, 0});
  entry_->poll();
}

}  // namespace convoy::mpi
