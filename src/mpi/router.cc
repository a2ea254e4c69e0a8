#include "mpi/router.h"

#include <chrono>

#include "base/log.h"
#include "base/settings.h"
#include "mpi/communicator.h"
#include "mpi/last_route.h"
#include "mpi/report.h"
#include "mpi/staging.h"
#include "mpi/task.h"

namespace convoy::mpi {
namespace {

using engine::Outcome;
using engine::Reason;
using engine::Route;

// One call on its way.
class Routing {
 public:
  Routing(const Arguments& arguments, RealCall real_call) : a_(arguments), real_call_(real_call) {}

  int run() {
    const Settings& chosen = settings();
    comm_ = chosen.disable ? nullptr : Communicator::of(a_.comm);
    if (comm_ == nullptr) return pass(chosen.disable ? Reason::none : Reason::invalid_arguments);
    if (!decode(a_, comm_->membership(), call_)) {
      // In step with the ranks that took the shortcut, and so never looked at their arguments.
      if (!traits(a_.collective).shared_size) comm_->count_call_unless_it_asks();
      return pass(Reason::invalid_arguments);
    }
    const bool has_driver = gpu::loaded_backend() != nullptr;
    const bool large = call_.bytes >= chosen.threshold && call_.bytes > 0;

    // Up to the vote, only facts that all ranks share may decide the way.
    Reason reason = large || !traits(a_.collective).shared_size ? choose_kernel() : Reason::small;
    const Places places = has_driver ? survey(reason == Reason::none) : Places{};
    if (reason == Reason::none) {
      const gpu::Place place = places.together();
      engine::Engine* engine =
          comm_->engine_for_call(large && (chosen.host || place.device != nullptr));
      reason = engine == nullptr ? comm_->why_unarmed() : offer_to(*engine, place);
      if (outcome_.route == Route::engine) return MPI_SUCCESS;
      if (reason == Reason::not_armed && !chosen.host && place.device == nullptr) {
        reason = Reason::host_memory;
      }
    }
    return has_driver ? stage(places, reason) : pass(reason);
  }

  const Outcome& outcome() const { return outcome_; }
  uint64_t bytes() const { return call_.bytes; }

 private:
  int pass(Reason reason) {
    outcome_ = {Route::pass, reason};
    return real_call_(a_.send.address, a_.receive.address);
  }

  Reason choose_kernel() {
    if (!traits(a_.collective).reduces) return Reason::none;
    const std::optional<gpu::Op> op = op_of(a_.op);
    if (!op) return Reason::user_op;
    // The root of an intercommunicator has no input.
    const Datatype* type = call_.input.type() != nullptr ? call_.input.type() : call_.output.type();
    const auto kernel = type->element() ? kernel_for(*op, *type->element()) : std::nullopt;
    if (!kernel) return Reason::no_kernel;
    kernel_ = *kernel;
    return Reason::none;
  }

  // If this fails, peers that are about to vote must not wait for this rank.
  template <class Action>
  auto before_vote(engine::Engine* engine, const Action& action) {
    try {
      return action();
    } catch (...) {
      if (engine != nullptr) engine->abandon();
      throw;
    }
  }

  Places survey(bool eligible) {
    return before_vote(eligible ? comm_->engine() : nullptr, [&] { return Places::survey(call_); });
  }

  // Returns the reason that the ranks agreed on.
  Reason offer_to(engine::Engine& engine, const gpu::Place& place) {
    engine::Task& task = comm_->task;
    before_vote(&engine, [&] { fill_task(a_, call_, comm_->membership(), kernel_, task); });
    task.place = place;
    outcome_ = engine.run(task);
    return outcome_.reason;
  }

  int stage(const Places& places, Reason reason) {
    outcome_ = {places.together().device == nullptr ? Route::pass : Route::stage, reason};
    Staging staging(a_, call_, places);
    const int result = real_call_(staging.send(), staging.receive());
    if (result == MPI_SUCCESS) staging.write_back();
    return result;
  }

  const Arguments& a_;
  RealCall real_call_;
  Communicator* comm_ = nullptr;
  Call call_;
  gpu::Kernel kernel_ = gpu::Kernel::copy_u8;
  Outcome outcome_;
};

int raise_error(const Arguments& arguments, const char* cause, int code) {
  std::string name = traits(arguments.collective).name;
  name[0] = static_cast<char>(name[0] - 'a' + 'A');
  say(text("MPI_", name, ": ", cause));
  PMPI_Comm_call_errhandler(arguments.comm, code);
  return code;
}

}  // namespace

int route(const Arguments& arguments, RealCall real_call) {
  using Clock = std::chrono::steady_clock;
  try {
    const Clock::time_point start = reporting ? Clock::now() : Clock::time_point{};
    Routing routing(arguments, real_call);
    const int result = routing.run();
    set_last_route(routing.outcome());
    if (reporting) {
      count_call(arguments.collective, routing.outcome(), routing.bytes(),
                 std::chrono::duration<double>(Clock::now() - start).count());
    }
    return result;
  } catch (const Error& error) {
    return raise_error(arguments, error.what(), MPI_ERR_OTHER);
  } catch (const std::bad_alloc&) {
    return raise_error(arguments, "out of host memory", MPI_ERR_NO_MEM);
  }
}

}  // namespace convoy::mpi
