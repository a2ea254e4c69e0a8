#include "mpi/router.h"

#include "base/settings.h"
#include "mpi/awareness.h"
#include "mpi/boundary.h"
#include "mpi/communicator.h"
#include "mpi/mirror.h"
#include "mpi/request.h"
#include "mpi/task.h"

namespace convoy::mpi {
namespace {

using engine::Reason;
using engine::Route;
using engine::Worklist;

// One call on its way.
class Routing {
 public:
  Routing(const Site& site, const Arguments& arguments, RealCall real_call)
      : site_(site), a_(arguments), real_call_(real_call), record_(site.function) {}

  int run() {
    if (settings().disable) return pass(Reason::none);
    comm_ = Communicator::of(site_.comm);
    if (comm_ == nullptr || (site_.form != Form::blocking && site_.request == nullptr)) {
      return pass(Reason::invalid_arguments);
    }
    if (a_.among_neighbours) return run_among_neighbours();
    if (!decode(a_, comm_->membership(), call_)) {
      // In step with the ranks that took the shortcut, and so never looked at their arguments.
      if (!traits(a_.collective).shared_size) comm_->count_call_unless_it_asks(site_.form);
      return pass(Reason::invalid_arguments);
    }

    // Up to the vote, only facts that all ranks share may decide the way.
    const bool large = call_.bytes >= settings().threshold && call_.bytes > 0;
    const Reason obstacle =
        large || !traits(a_.collective).shared_size ? choose_kernel() : Reason::small;
    if (obstacle == Reason::none) return run_eligible(large);
    if (site_.form == Form::blocking) comm_->ask_if_due();
    survey();
    return leave_to_mpi(obstacle);
  }

 private:
  int pass(Reason reason) {
    const int result = real_call_(a_.send, a_.receive);
    record_.close({Route::pass, reason}, call_.bytes);
    return result;
  }

  void survey() {
    if (gpu::loaded_backend() != nullptr) places_ = Places::survey(call_);
  }

  int leave_to_mpi(Reason reason) {
    if (gpu::loaded_backend() == nullptr) return pass(reason);
    StagedCall staged{{}, record_, reason, call_.bytes};
    mirror(call_, places_, a_.send, a_.receive, staged.staging);
    if (staged.staging.empty()) return pass(reason);
    return run_staged(site_, std::move(staged),
                      [&](MPI_Status*) { return real_call_(a_.send, a_.receive); });
  }

  int run_among_neighbours() {
    const Neighbours* neighbours = comm_->neighbours();
    if (neighbours == nullptr || !decode(a_, *neighbours, call_)) {
      return pass(Reason::invalid_arguments);
    }
    survey();
    if (places_.together().device == nullptr) return pass(Reason::host_memory);
    return device_pointers_pass() ? pass(Reason::aware_mpi) : leave_to_mpi(Reason::unaware_mpi);
  }

  Reason choose_kernel() {
    if (!traits(a_.collective).reduces) return Reason::none;
    // The root of an intercommunicator has no input.
    const Datatype* type = call_.input.type() != nullptr ? call_.input.type() : call_.output.type();
    return mpi::choose_kernel(a_.op, *type, kernel_);
  }

  // If this fails, peers that are about to vote must not wait for this rank.
  template <class Action>
  void before_vote(Worklist* worklist, const Action& action) {
    try {
      action();
    } catch (const std::exception& error) {
      if (worklist != nullptr) worklist->give_up(error.what());
      throw;
    }
  }

  int run_eligible(bool large) {
    before_vote(comm_->worklist().get(), [&] { survey(); });
    const gpu::Device* device = places_.together().device;
    const bool suitable = settings().host || device != nullptr;
    Arming arming = site_.form == Form::persistent
                        ? comm_->arm_request(large && suitable, device, call_.bytes)
                        : comm_->count_call(site_.form, large && suitable, device);
    if (arming.blocking_only && site_.form != Form::blocking)
      arming = {nullptr, Reason::network_needs_mpi};
    if (!arming.worklist) {
      const bool unwanted = arming.obstacle == Reason::not_armed;
      if (unwanted && site_.form == Form::persistent) arming.obstacle = Reason::small;
      return leave_to_mpi(unwanted && !suitable ? Reason::host_memory : arming.obstacle);
    }
    return site_.form == Form::blocking ? offer(*arming.worklist) : submit(arming.worklist);
  }

  void fill(Worklist& worklist, engine::Task& task) {
    before_vote(&worklist, [&] { fill_task(a_, call_, comm_->membership(), kernel_, task); });
    task.place = places_.together();
  }

  int offer(Worklist& worklist) {
    fill(worklist, comm_->task);
    const engine::Outcome outcome = worklist.run(comm_->task);
    if (outcome.route != Route::engine) return leave_to_mpi(outcome.reason);
    record_.close(outcome, call_.bytes);
    return MPI_SUCCESS;
  }

  int submit(const std::shared_ptr<Worklist>& worklist) {
    auto job = std::make_shared<engine::Job>();
    fill(*worklist, job->task);
    for (const auto* operands : {&job->task.input, &job->task.output}) {
      for (const gpu::Operand& operand : *operands) {
        if (operand.layout != nullptr) job->layouts.push_back(operand.layout->shared_from_this());
      }
    }
    run_on_engine(site_, worklist, std::move(job));
    return MPI_SUCCESS;
  }

  const Site& site_;
  Arguments a_;
  RealCall real_call_;
  Record record_;
  Communicator* comm_ = nullptr;
  Call call_;
  Places places_;
  gpu::Kernel kernel_ = gpu::Kernel::copy_u8;
};

}  // namespace

int route(const Site& site, const Arguments& arguments, RealCall real_call) {
  return guarded(site.function, site.comm,
                 [&] { return Routing(site, arguments, real_call).run(); });
}

}  // namespace convoy::mpi
