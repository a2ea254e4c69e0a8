#pragma once

#include "mpi/comm/record.h"
#include "mpi/message/halves.h"
#include "mpi/request/request.h"
#include "mpi/staging/joint_download.h"

namespace convoy::mpi {

// Convoy's part in one point-to-point call, which sends, receives, or both. MPI gets a header in
// place of what the receiver is to pull. Other device data is staged.
class Message {
 public:
  // It leaves one in memory that MPI is still at work on, which only a failure brings about.
  struct Deleter {
    void operator()(Message* message) const { delete (message->awaits_mpi() ? nullptr : message); }
  };
  using Owner = std::unique_ptr<Message, Deleter>;

  // The addressing is null if the communicator has none.
  Message(const GenericCall& call, const Addressing* addressing,
          const MatchedMessages::Match& match = {});

  // Whether it has data on a GPU that Convoy must move, or is known to get a header.
  bool moves_data() const;

  // For the next start. The communicator may be null.
  void follow_stream_of(Communicator* comm);
  // After that, if its data is sure to be staged.
  void join(JointDownload& download);

  // These return MPI's error code. The first is the call in its blocking form.
  int run(Waiter& waiter);
  int make_persistent();
  int start(Waiter& waiter);
  int cancel();

  // Never waits. Returns whether anything happened.
  bool advance();
  bool is_busy() const { return is_busy_; }
  bool awaits_mpi() const;
  bool awaits_sender() const;
  bool is_behind_program_stream();
  void give_up(const std::string& cause);
  void leave_send_to_rendezvous();
  // Waits, and throws if a message has failed or was too long.
  void finish(Waiter& waiter);

  bool receives() const { return receive_.has_value(); }
  std::optional<p2p::Address> address() const;
  bool is_freed_by_mpi() const;
  Arrival arrival() const;
  // Its data that was on a GPU at either end. That is final after finish().
  void add_to(MessageTotals& totals) const;
  // The bytes that it sends from a GPU, if it leaves any data there to a GPU-aware MPI.
  std::optional<uint64_t> bytes_for_aware_mpi() const;

 private:
  std::array<p2p::Transfer*, 2> transfers() const;
  bool poll();
  int begin(Waiter& waiter);
  int start_halves();
  int run_in_one_call();

  GenericCall call_;
  Staging staging_;
  std::optional<SendHalf> send_;
  std::optional<ReceiveHalf> receive_;
  bool is_busy_ = false;
};

}  // namespace convoy::mpi
