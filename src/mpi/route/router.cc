#include "mpi/route/router.h"

#include <utility>

#include "base/settings.h"
#include "mpi/comm/call_waiter.h"
#include "mpi/comm/communicator.h"
#include "mpi/comm/refusals.h"
#include "mpi/datatype/extensions.h"
#include "mpi/datatype/faulty_ops.h"
#include "mpi/decode/make_task.h"
#include "mpi/message/exchange.h"
#include "mpi/message/queued_messages.h"
#include "mpi/pmpi/awareness.h"
#include "mpi/pmpi/errors.h"
#include "mpi/request/engine_call.h"
#include "mpi/request/request_table.h"
#include "mpi/request/staged_call.h"
#include "mpi/staging/conversion.h"
#include "mpi/staging/mirror.h"

namespace convoy::mpi {
namespace {

using engine::CallQueue;
using engine::Route;

bool wants_queueing(const Communicator& comm, Form form) {
  return form == Form::blocking ? comm.options()->enqueues : comm.queues_all();
}

// One call on its way.
class Routing {
 public:
  Routing(const Site& site, const Arguments& arguments, RealCall real_call)
      : site_(site), a_(arguments), real_call_(real_call), record_(site) {}

  int run() {
    if (gpu::ccl::inside_ccl() || (settings().disable && !needs_convoy()))
      return pass(Reason::none);
    comm_ = Communicator::of(site_.comm);
    if (comm_ == nullptr || (site_.form != Form::blocking && site_.request == nullptr)) {
      return pass(Reason::invalid_arguments);
    }
    waiter_.emplace(site_.function, comm_);
    comm_->check_queued_calls();
    const bool valid = !a_.among_neighbours && decode(a_, comm_->membership(), call_);
    if (!comm_->is_checked()) return run_decoded(valid);

    auto argument_check =
        std::make_unique<ArgumentCheck>(site_, comm_->membership(), &a_, valid ? &call_ : nullptr);
    if (site_.form != Form::nonblocking) argument_check->finish(*waiter_);
    const int result = run_decoded(valid);
    if (site_.form == Form::nonblocking && result == MPI_SUCCESS) {
      requests::wrap(site_).hold_for(std::move(argument_check));
    }
    return result;
  }

 private:
  int run_decoded(bool valid) {
    if (a_.among_neighbours) return run_among_neighbours();
    if (!valid) return refuse();
    try {
      // Before any word with the other ranks, which may know that the call fails, and not make it.
      refuse_as_mpi_would();
    } catch (const MpiError&) {
      survey();
      if (places_.together().device == nullptr) return refuse();
      skip_turn();
      throw;
    }

    choose_reduction();
    if (settings().disable) {
      survey();
      return leave_to_mpi(Reason::none);
    }
    if (wants_queueing(*comm_, site_.form) && enqueue()) return MPI_SUCCESS;
    // Before the call is counted, since it may be refused.
    if (comm_->has_own_stream()) survey();

    // Up to the vote, only facts that all ranks share may decide the way.
    const bool large = call_.bytes >= settings().threshold && call_.bytes > 0;
    replace_faulty_op();
    const Reason obstacle =
        large || !traits(a_.collective).shared_size ? reduction_.obstacle : Reason::small;
    if (obstacle == Reason::none) return run_eligible(large);
    comm_->ask_if_due(*waiter_, site_.form);
    survey();
    return leave_to_mpi(obstacle);
  }

  // In step with the ranks that took the fast path, and so never looked at their arguments.
  void skip_turn() {
    if (!traits(a_.collective).shared_size) comm_->take_turn_alone(site_.form, true);
  }
  int refuse() {
    skip_turn();
    return pass(Reason::invalid_arguments);
  }

  // Whether it uses anything of convoy.h, which MPI alone would reject.
  bool needs_convoy() const {
    return traits(a_.collective).reduces &&
           (site_.function == shim::kScaledReduceScatter || Extensions::is_average(a_.op) ||
            Extensions::half_of(a_.receive.type));
  }

  int pass(Reason reason) {
    const int result = real_call_(a_.send, a_.receive, a_.op);
    record_.close({Route::pass, reason}, call_.bytes);
    return result;
  }

  bool may_be_on_gpu() const {
    return gpu::any_runtime() && !Communicator::has_only_host_memory(site_.comm);
  }
  void survey() {
    if (!may_be_on_gpu() || std::exchange(is_surveyed_, true)) return;
    places_ = Places::survey(call_);
    if (places_.together().device != nullptr) stream_ = stream_to_wait_for(comm_);
  }

  // Returns false if the call is to run as usual. Only facts that all ranks share may decide that.
  bool enqueue() {
    Queueing& queueing = comm_->queueing(*waiter_);
    Reason obstacle = queueing.obstacle();
    if (obstacle == Reason::none && !traits(a_.collective).shared_size) {
      if (comm_->queues_all() && can_go_as_messages(a_, call_, comm_->membership()))
        return enqueue_as_messages();
      obstacle = Reason::queue_uneven;
    }
    if (obstacle == Reason::none) obstacle = reduction_.obstacle;
    if (obstacle == Reason::none) obstacle = enqueue_as_task(queueing);
    if (obstacle == Reason::queued) return true;
    if (site_.form != Form::blocking)
      throw broken_rule(
          MPI_ERR_UNSUPPORTED_OPERATION,
          text("a call that cannot be queued must be a blocking one: ", describe(obstacle)));
    queueing.await_stream(obstacle, comm_->options(), *waiter_);
    record_.note_not_queued(obstacle);
    return false;
  }

  Reason enqueue_as_task(Queueing& queueing) {
    places_ = Places::survey(call_);
    Queueable queueable{queueing.new_collective(site_.form), {}, call_.bytes};
    describe_in(queueable.call->task);
    queueable.outcome = queueing.enqueuer()->plan(*queueable.call);
    if (queueable.outcome.queueing != Reason::queued) return queueable.outcome.queueing;
    if (site_.form != Form::blocking && call_.bytes > 0 &&
        !queueing.enqueuer()->holds(places_.together()))
      throw broken_rule(MPI_ERR_BUFFER,
                        "the data of a request must be in the memory of the stream's GPU");
    queue(site_, *comm_, record_, std::move(queueable), *waiter_);
    return Reason::queued;
  }

  bool enqueue_as_messages() {
    queue(site_, *comm_, record_, as_messages(site_, a_, call_, *comm_, comm_->queueing(*waiter_)),
          *waiter_);
    return true;
  }

  void refuse_as_mpi_would() const {
    if (a_.slices != MPI_Datatype{}) return;
    require_committed(call_.input);
    require_committed(call_.output);
    if (!a_.among_neighbours && !comm_->membership().inter)
      require_distinct(a_, call_, comm_->membership().rank);
  }

  void replace_faulty_op() {
    if (!traits(a_.collective).reduces) return;
    MPI_Op sound = sound_op(a_.op, a_.receive.type);
    if (sound != a_.op && comm_->is_served_everywhere()) a_.op = sound;
  }

  int leave_to_mpi(Reason reason) {
    if (!may_be_on_gpu() && !reduction_.beyond_mpi) return pass(reason);
    StagedCall staged{{}, record_, reason, call_.bytes};
    staged.staging.follow(stream_);
    mirror(call_, places_, !traits(a_.collective).reduces, a_.send, a_.receive, staged.staging);
    if (reduction_.beyond_mpi) convert(call_, reduction_, a_, staged.staging);
    if (staged.staging.empty()) return pass(reason);
    return run_staged(site_, std::move(staged),
                      [&] { return real_call_(a_.send, a_.receive, a_.op); });
  }

  int run_among_neighbours() {
    const Neighbours* neighbours = comm_->neighbours();
    const bool valid = neighbours != nullptr && decode(a_, *neighbours, call_);
    if (valid && comm_->queues_all() && enqueue_as_messages()) return MPI_SUCCESS;
    if (valid) survey();
    gpu::Device* device = places_.together().device;
    const bool is_ours = device != nullptr && !device_pointers_pass();
    if (is_ours) refuse_as_mpi_would();
    comm_->count_call_among_neighbours(site_.form, is_ours && settings().messages, device,
                                       *waiter_);
    if (!valid) return pass(Reason::invalid_arguments);
    std::shared_ptr<const EdgeTags> tags = comm_->edge_tags(site_.form);
    if (tags && site_.form == Form::persistent) tags = comm_->new_edge_tags(*waiter_);
    if (tags) return exchange_with_neighbours(site_, record_, call_, std::move(tags), *waiter_);
    if (!is_ours) return pass(device == nullptr ? Reason::host_memory : Reason::aware_mpi);
    if (settings().messages && site_.form == Form::nonblocking)
      comm_->note_staged_for_lack_of_arming();
    return leave_to_mpi(settings().messages ? Reason::not_armed : Reason::messages_off);
  }

  void choose_reduction() {
    const Datatype* type = traits(a_.collective).reduces ? Datatype::of(a_.receive.type) : nullptr;
    if (type == nullptr) return;
    const Membership& membership = comm_->membership();
    const int contributions = a_.collective == coll::Collective::scan     ? membership.rank + 1
                              : a_.collective == coll::Collective::exscan ? membership.rank
                                                                          : membership.peers;
    reduction_ = plan_reduction(a_.op, *type, contributions, a_.factor);
    if (a_.slices == MPI_Datatype{}) return;
    if (reduction_.obstacle != Reason::none) {
      throw MpiError(MPI_ERR_OP, "it needs a predefined op that suits the type");
    }
    reduction_.beyond_mpi = true;
  }

  // If this fails, peers that are about to vote must not wait for this rank.
  template <class Action>
  void before_vote(CallQueue* call_queue, const Action& action) {
    try {
      action();
    } catch (const std::exception& error) {
      if (call_queue != nullptr) call_queue->give_up(error.what());
      throw;
    }
  }

  int run_eligible(bool large) {
    before_vote(comm_->call_queue(site_.form).get(), [&] { survey(); });
    gpu::Device* device = places_.together().device;
    const bool suitable = comm_->options()->takes_host_memory() || device != nullptr;
    Arming arming =
        site_.form == Form::persistent
            ? comm_->arm_request(large && suitable, device, *waiter_)
            : comm_->count_eligible_call(site_.form, large && suitable, device, *waiter_);
    if (arming.blocking_only && site_.form != Form::blocking)
      arming = Arming({nullptr, Reason::network_needs_mpi});
    if (comm_->options()->backend == BackendChoice::mpi) arming = Arming({nullptr, Reason::chosen});
    if (!arming.call_queue) {
      const bool unwanted = arming.obstacle == Reason::not_armed;
      if (unwanted && site_.form == Form::nonblocking && large && device != nullptr)
        comm_->note_staged_for_lack_of_arming();
      if (unwanted && site_.form == Form::persistent) arming.obstacle = Reason::small;
      return leave_to_mpi(unwanted && !suitable ? Reason::host_memory : arming.obstacle);
    }
    return site_.form == Form::blocking ? offer(*arming.call_queue) : submit(arming.call_queue);
  }

  void fill(CallQueue& call_queue, engine::Task& task) {
    before_vote(&call_queue, [&] { describe_in(task); });
  }

  void describe_in(engine::Task& task) {
    make_task(a_, call_, comm_->membership(), reduction_, task);
    task.place = places_.together();
    task.stream = stream_;
    if (task.options != comm_->options()) task.options = comm_->options();
    task.ccl_obstacle = task.options->ccl() ? Reason::ccl_nonblocking : Reason::none;
  }

  int offer(CallQueue& call_queue) {
    fill(call_queue, comm_->task);
    CclComm* ccl_comm = comm_->ccl_comm();
    const engine::Outcome outcome = ccl_comm != nullptr
                                        ? ccl_comm->run(call_queue, comm_->task, *waiter_)
                                        : call_queue.run(comm_->task, *waiter_);
    if (outcome.route != Route::engine) return leave_to_mpi(outcome.reason);
    record_.close(outcome, call_.bytes);
    return MPI_SUCCESS;
  }

  int submit(const std::shared_ptr<CallQueue>& call_queue) {
    auto job = std::make_shared<engine::Job>();
    fill(*call_queue, job->task);
    job->task.is_persistent = site_.form == Form::persistent;
    for (const auto* operands : {&job->task.input, &job->task.output}) {
      for (const gpu::Operand& operand : *operands) {
        if (operand.layout != nullptr) job->layouts.push_back(operand.layout->shared_from_this());
      }
    }
    run_on_engine(site_, record_, call_queue, std::move(job));
    return MPI_SUCCESS;
  }

  const Site& site_;
  Arguments a_;
  RealCall real_call_;
  Record record_;
  Communicator* comm_ = nullptr;
  std::optional<CallWaiter> waiter_;
  Call call_;
  Places places_;
  bool is_surveyed_ = false;
  gpu::ProgramStream stream_;
  ReductionPlan reduction_;
};

}  // namespace

int route(const Site& site, const Arguments& arguments, RealCall real_call) {
  return guarded(site.function, site.comm,
                 [&] { return Routing(site, arguments, real_call).run(); });
}

// For some programs, the only blocking collective in which the ranks can ask about arming.
int route_barrier(const Site& site, FunctionRef<int()> real_call) {
  MPI_Comm comm = site.comm;
  if (World::get() == nullptr || gpu::ccl::inside_ccl()) return real_call();
  if (site.form != Form::blocking && (site.request == nullptr || !Communicator::queues_all(comm)))
    return real_call();
  return guarded(site.function, comm, [&] {
    Communicator* state = Communicator::of(comm);
    if (state == nullptr) return real_call();
    CallWaiter waiter(site.function, state);
    state->check_queued_calls();
    if (site.form == Form::blocking && state->is_checked())
      ArgumentCheck(site, state->membership(), nullptr, nullptr).finish(waiter);
    if (!state->options()->enqueues) {
      state->ask_if_due(waiter);
      return real_call();
    }
    Record record(site);
    Queueing& queueing = state->queueing(waiter);
    if (queueing.obstacle() == Reason::none) {
      const std::shared_ptr<engine::QueuedCall> call = queueing.new_collective(site.form);
      call->task.options = state->options();
      queue(site, *state, record, {call, queueing.enqueuer()->plan_barrier(*call)}, waiter);
      return MPI_SUCCESS;
    }
    queueing.await_stream(queueing.obstacle(), state->options(), waiter);
    record.note_not_queued(queueing.obstacle());
    state->ask_if_due(waiter);
    const int result = real_call();
    record.close({Route::pass}, 0);
    return result;
  });
}

}  // namespace convoy::mpi
