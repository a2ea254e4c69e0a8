#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "bootstrap/form_team.h"
#include "mpi/comm/arming_schedule.h"
#include "mpi/comm/ccl_comm.h"
#include "mpi/comm/queueing.h"
#include "mpi/decode/call.h"
#include "mpi/matching/edge_tags.h"
#include "mpi/pmpi/function.h"
#include "mpi/pmpi/handle_cache.h"
#include "mpi/pmpi/identity.h"

namespace convoy::mpi {

// An engine for a communicator or a persistent request.
struct Arming {
  Arming() = default;
  explicit Arming(FormedTeam formed);

  std::shared_ptr<engine::CallQueue> call_queue;
  Reason obstacle = Reason::not_armed;  // why there is none
  bool blocking_only = false;           // the progress thread cannot run it
};

// Convoy's state for one communicator. It lives as long as the handle, and is not inherited by
// duplicates. MPI lets only one thread at a time make collective calls on a communicator.
class Communicator {
 public:
  // Null for a null handle, and when MPI is not running.
  static Communicator* of(MPI_Comm handle) {
    Communicator* known = cache_.find(handle);
    return known != nullptr ? known : look_up(handle);
  }
  static Communicator* cached(MPI_Comm handle) { return cache_.find(handle); }
  // Waits for all queued calls, and returns whether they have succeeded, or else says why not.
  static bool drain_all();
  static void disarm_all(Waiter& waiter);
  // Round MPI_Comm_free or MPI_Comm_disconnect.
  static int free(MPI_Comm handle, FunctionRef<int()> real_call);
  // The component is told only once a handle is gone, so there the state lasts until destroy().
  static void outlive_attributes();
  static void destroy(MPI_Comm handle);
  ~Communicator();

  const Membership& membership() const { return membership_; }
  // Null without a topology.
  const Neighbours* neighbours();
  // With the name that it has now.
  std::shared_ptr<const Identity> identity();
  // The same on all its ranks. Duplicates differ in it from their first question on.
  uint64_t key();
  // Whether CONVOY_CHECK applies.
  bool is_checked() { return settings().check && obstacle() == Reason::none; }
  // Whether every rank that it reaches is in this job, and treats calls on it as this one does.
  bool is_served_everywhere();
  // So many slices of so many bytes, of which each rank's follows the one before.
  MPI_Datatype slice_type(int64_t slices, int64_t bytes);

  // For the messages of its neighbour collectives. Null unless it has a topology, and is armed
  // for calls of that form.
  const std::shared_ptr<const EdgeTags>& edge_tags(Form form) const {
    return form == Form::nonblocking && !edge_tags_ ? early_edge_tags_ : edge_tags_;
  }
  // Collective, where it is made. Like arm_early(), for its nonblocking neighbour collectives.
  void agree_on_edge_tags_early(Waiter& waiter);
  // Collective: others for a persistent request, since those may be started in any order.
  std::shared_ptr<const EdgeTags> new_edge_tags(Waiter& waiter);

  static bool takes_hints();
  const std::shared_ptr<const engine::Options>& options() const { return options_; }
  // Collective. After an error, the options are as they were.
  void apply_hints(MPI_Info info, Waiter& waiter);
  void set_options(std::shared_ptr<const engine::Options> options);
  // Whether the program has asserted that, so that its buffers need no look. A no is always safe.
  static bool has_only_host_memory(MPI_Comm handle) {
    const Communicator* known = cached(handle);
    return known != nullptr && known->has_only_host_memory_.load(std::memory_order_relaxed);
  }
  // These four are for any thread.
  int timeout() const { return timeout_; }
  static bool any_has_own_stream() { return any_has_own_stream_.load(std::memory_order_relaxed); }
  bool has_own_stream() const { return has_own_stream_; }
  gpu::ProgramStream stream();
  // For a blocking collective if the options have convoy_enqueue, and for any call if that is
  // `all`.
  Queueing& queueing(Waiter& waiter);
  // Whether its messages and requests are queued too. These three are for any thread.
  bool queues_all() const { return queues_all_; }
  static bool any_queues_all() { return any_queues_all_.load(std::memory_order_relaxed); }
  static bool queues_all(MPI_Comm handle) {
    return any_queues_all() && is_one_that_queues_all(handle);
  }
  void check_queued_calls() const { queueing_.check(); }
  // Null unless the options name a library.
  CclComm* ccl_comm();
  // From now on, Convoy makes no collective of its own on it.
  void bar(Reason reason) { barred_ = reason; }
  bool ranks_differ_in_assertions() const { return barred_ == Reason::assertions_differ; }
  // Why Convoy can make none.
  Reason obstacle();

  // For requests, which may outlast it. The handle turns null when it is freed.
  std::shared_ptr<const std::atomic<MPI_Comm>> handle_while_alive() const { return handle_; }

  // Each collective that is not persistent takes one of these three on every rank. `wanted` is
  // whether this rank's buffers make the engine worth having, and `device` where they are.
  const Arming& count_eligible_call(Form form, bool wanted, gpu::Device* device, Waiter& waiter);
  // For a neighbour collective, of any form.
  void count_call_among_neighbours(Form form, bool wanted, gpu::Device* device, Waiter& waiter);
  void ask_if_due(Waiter& waiter, Form form = Form::blocking) {
    if (schedule_.take_turn(form, false)) ask(waiter);
  }
  bool take_turn_alone(Form form, bool eligible) {
    return schedule_.take_turn_alone(form, eligible);
  }

  // Collective, where it is made. A nonblocking call cannot ask, so in a program that has to do
  // with GPUs this arms it for those. `parent` is null unless all its ranks have been making this
  // one.
  void arm_early(const Communicator* parent, bool is_duplicate, Waiter& waiter);
  static bool would_arm_early(const Communicator* parent);
  // Tells the user once it is clear that no blocking call is coming.
  void note_staged_for_lack_of_arming();
  // Null while it is unarmed.
  const std::shared_ptr<engine::CallQueue>& call_queue(Form form) const {
    return arming_for(form).call_queue;
  }

  // Collective: an engine for one persistent request, if any rank wants it.
  Arming arm_request(bool wanted, gpu::Device* device, Waiter& waiter);

  // Storage that blocking calls reuse.
  engine::Task task;

 private:
  explicit Communicator(MPI_Comm handle);
  static Communicator* look_up(MPI_Comm handle);
  static bool is_one_that_queues_all(MPI_Comm handle);
  static int forget(MPI_Comm handle, int key, void* attribute, void* extra);
  const Arming& arming_for(Form form) const {
    return form == Form::nonblocking && early_.call_queue ? early_ : arming_;
  }
  FormedTeam form_early_team(const Communicator* parent, bool wanted, Waiter& waiter);
  void drop_early_arming();
  void ask(Waiter& waiter);
  std::shared_ptr<const EdgeTags> agree_on_edge_tags(const Bootstrap& ranks);
  void close_ccl(Waiter& waiter);
  void disarm();
  bool anyone_wants(const Bootstrap& ranks, bool wanted);

  static HandleCache<MPI_Comm, Communicator> cache_;
  static std::atomic<bool> any_has_own_stream_;
  static std::atomic<bool> any_queues_all_;

  std::shared_ptr<std::atomic<MPI_Comm>> handle_;
  Membership membership_;
  ArmingSchedule schedule_;
  bool wanted_;
  gpu::Device* device_ = nullptr;
  bool blocking_only_ = false;  // as an earlier persistent request has found
  Arming arming_;
  Arming early_;  // until that has an engine
  int staged_unarmed_ = 0;
  Reason barred_ = Reason::none;  // from the engine
  std::shared_ptr<const engine::Options> options_;
  std::atomic<int> timeout_;
  std::atomic<bool> has_only_host_memory_ = false;
  std::atomic<bool> has_own_stream_ = false;
  std::mutex changing_stream_;
  gpu::ProgramStream stream_;
  Queueing queueing_;
  bool queueing_is_current_ = false;
  std::atomic<bool> queues_all_ = false;
  std::optional<CclComm> ccl_comm_;
  std::mutex identifying_;  // threads may send at the same time
  std::shared_ptr<const Identity> identity_;
  std::optional<bool> within_world_;
  int64_t serial_ = 0;
  bool out_of_step_ = false;            // it has given up on a question
  std::pair<int64_t, int64_t> slices_;  // of the type below
  MPI_Datatype slice_type_ = MPI_DATATYPE_NULL;
  std::optional<Neighbours> neighbours_;
  std::shared_ptr<const EdgeTags> edge_tags_;
  std::shared_ptr<const EdgeTags> early_edge_tags_;
};

// For a call with data on a GPU. The communicator may be null. Throws if the stream is being
// captured.
gpu::ProgramStream stream_to_wait_for(Communicator* comm);

}  // namespace convoy::mpi
