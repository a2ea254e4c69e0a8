#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "mpi/bootstrap/arming.h"
#include "mpi/comm/ccl_comm.h"
#include "mpi/pmpi/function.h"
#include "mpi/pmpi/handle_cache.h"
#include "mpi/pmpi/identity.h"

namespace convoy::mpi {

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
  static void disarm_all();
  // For MPI_Comm_free.
  static void detach(MPI_Comm handle);
  // The component is told only once the handle is gone, so there the state lasts until then.
  static inline bool outlives_its_attribute = false;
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
  bool is_checked() { return settings().check && obstacle() == engine::Reason::none; }
  // Whether every rank that it reaches is in this job, and treats calls on it as this one does.
  bool is_served_everywhere();
  // So many slices of so many bytes, of which each rank's follows the one before.
  MPI_Datatype slice_type(int64_t slices, int64_t bytes);

  static bool takes_hints();
  const std::shared_ptr<const engine::Options>& options() const { return options_; }
  // Collective. After an error, the options are as they were.
  void apply_hints(MPI_Info info);
  void set_options(std::shared_ptr<const engine::Options> options);
  // Null unless the options name a library.
  CclComm* ccl_comm();
  // It is a library's own, and never takes the engine.
  void leave_to_ccl() { barred_ = engine::Reason::chosen; }

  // For requests, which may outlast it. The handle turns null when it is freed.
  std::shared_ptr<const std::atomic<MPI_Comm>> handle_while_alive() const { return handle_; }

  // To be called on every rank at every eligible call that is not persistent, with whether this
  // rank's buffers make the engine worth having, and the GPU that they are on.
  const Arming& count_call(Form form, bool wanted, const gpu::Device* device) {
    wanted_ |= wanted;
    if (device != nullptr && !arming_.call_queue) gpu_ = device->bus();
    ++eligible_calls_;
    if (form == Form::blocking) ask_if_due();
    return arming_;
  }
  // In its place, for a call that needs no engine. Returns false, and does nothing, if the call
  // has to ask or vote.
  bool count_call_unless_it_asks(Form form) {
    const bool asks = form == Form::blocking && eligible_calls_ + 1 >= next_question_;
    const bool votes = arming_.call_queue && (form == Form::blocking || !arming_.blocking_only);
    if (votes || asks || form == Form::persistent) return false;
    ++eligible_calls_;
    return true;
  }

  // A nonblocking call cannot ask, so it leaves its question to the next blocking one of any size.
  bool question_is_due() const { return eligible_calls_ >= next_question_; }
  void ask_if_due() {
    if (question_is_due()) ask();
  }

  // Null while it is unarmed.
  const std::shared_ptr<engine::CallQueue>& call_queue() const { return arming_.call_queue; }

  // Collective: an engine for one persistent request, if any rank wants it.
  Arming arm_request(bool wanted, const gpu::Device* device);

  // Storage that blocking calls reuse.
  engine::Task task;

 private:
  explicit Communicator(MPI_Comm handle);
  static Communicator* look_up(MPI_Comm handle);
  static int forget(MPI_Comm handle, int key, void* attribute, void* extra);
  engine::Reason obstacle();
  void ask();
  void disarm();
  bool anyone_wants(bool wanted);

  static inline HandleCache<MPI_Comm, Communicator> cache_;

  std::shared_ptr<std::atomic<MPI_Comm>> handle_;
  Membership membership_;
  uint64_t eligible_calls_ = 0;
  uint64_t next_question_;
  bool wanted_;
  gpu::BusId gpu_ = gpu::kNoBus;
  bool blocking_only_ = false;  // as an earlier persistent request has found
  Arming arming_;
  engine::Reason barred_ = engine::Reason::none;  // from the engine
  std::shared_ptr<const engine::Options> options_;
  std::optional<CclComm> ccl_comm_;
  std::mutex identifying_;  // threads may send at the same time
  std::shared_ptr<const Identity> identity_;
  std::optional<bool> within_world_;
  int64_t serial_ = 0;
  bool out_of_step_ = false;            // it has given up on a question
  std::pair<int64_t, int64_t> slices_;  // of the type below
  MPI_Datatype slice_type_ = MPI_DATATYPE_NULL;
  std::optional<Neighbours> neighbours_;
};

}  // namespace convoy::mpi
