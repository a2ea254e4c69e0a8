#pragma once

#include "mpi/comm/communicator.h"
#include "mpi/pmpi/generic_call.h"
#include "mpi/request/request.h"

namespace convoy::mpi {

// Convoy's part in one point-to-point call, which sends, receives, or both. MPI gets a marker in
// place of what the receiver is to pull. Other device data is staged. That travels packed, which
// matches any type at the other end, so a face of a large array takes no more memory than its data.
class Message {
 public:
  // The addressing is null if the communicator has none. A blocking call on host
  // memory is plain, until it `is_made` and may have got a marker.
  Message(const GenericCall& call, const Addressing* addressing, bool is_made = false);
  ~Message();
  Message(const Message&) = delete;
  Message& operator=(const Message&) = delete;

  // MPI can have the call as it is, and nothing is left to do afterwards.
  bool is_plain() const { return !sent_ && !received_; }

  // For the next start. The communicator may be null.
  void follow_stream_of(Communicator* comm);

  // The call, in its blocking form. If MPI has made it already, that is its `result`.
  int run(Waiter& waiter, std::optional<int> result = std::nullopt);
  // Or else has MPI make a request.
  int post(MPI_Request& inner, Waiter& waiter);
  // Before each start of a persistent one, which this may exchange for another.
  void restart(MPI_Request& inner, Waiter& waiter);

  // A probe may have to complete that.
  void belong_to(Request& owner) { owner_ = &owner; }

  // MPI has completed the request. What follows starts without waiting.
  void arrive(Request::Arrival& arrival);
  // Never waits. Returns whether anything happened.
  bool advance();
  bool is_busy() const { return is_busy_; }
  bool is_behind_program_stream();
  void give_up(const std::string& cause);
  // Nothing then waits for the receiver.
  void leave_send_to_post_office() {
    sending_.reset();
    is_busy_ = is_busy_ && received_;
  }
  // Waits, and throws if a message has failed or was too long.
  void finish(Waiter& waiter);

  bool may_get_marker() const { return may_get_marker_; }
  bool has_sent_marker() const { return sending_ != nullptr; }
  bool has_work_after_mpi() const { return sending_ || received_; }
  std::optional<Envelope> envelope() const { return envelope_; }
  // Why its data was staged, or Reason::none. Nothing if it was all the host's. It is final after
  // finish().
  std::optional<engine::Reason> detour() const;
  uint64_t bytes() const { return bytes_; }

 private:
  // Its buffer, count and type are the call's words from `at` on.
  struct Half {
    size_t at;
    engine::MessageBuffer buffer;
    engine::Address peer{};
    engine::Reason detour = engine::Reason::none;
  };

  std::optional<Half> describe(size_t at) const;
  void prepare_send(const Addressing* addressing);
  void prepare_receive(size_t at, const Addressing* addressing);
  engine::Reason lasting_obstacle(const Half& half, const Addressing* addressing) const;
  gpu::Operand stage(const Half& half);
  void stage_send();
  GenericCall with_marker() const;
  void begin(Waiter& waiter);
  void expect();
  bool status_tells_size() const;

  GenericCall call_;
  Request* owner_ = nullptr;  // with the staged buffers
  bool is_made_;
  Staging staging_;
  std::optional<Half> sent_;
  std::optional<Half> received_;
  engine::Reason send_obstacle_ = engine::Reason::none;  // for all starts
  bool may_be_probed_ = false;
  bool send_is_staged_ = false;
  bool may_get_marker_ = false;
  gpu::Operand landing_;
  std::optional<Envelope> envelope_;
  uint64_t bytes_ = 0;

  // A persistent send has a request for the marker too. This is the one that is not in use.
  MPI_Request spare_ = MPI_REQUEST_NULL;
  bool spare_is_for_marker_ = true;
  std::vector<char> marker_;
  std::shared_ptr<engine::Sending> sending_;
  std::shared_ptr<engine::Receiving> receiving_;
  bool is_truncated_ = false;
  bool is_busy_ = false;
};

}  // namespace convoy::mpi
