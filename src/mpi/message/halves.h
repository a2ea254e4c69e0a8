// The send and the receive of a point-to-point call that Convoy has a part in. Each has a request
// of MPI's, which the program never sees. Staged data travels packed, which matches any type at the
// other end, so a face of a large array takes no more memory than its data.
#pragma once

#include "mpi/decode/buffer_blocks.h"
#include "mpi/matching/posted_receive.h"
#include "mpi/matching/send_count.h"
#include "mpi/message/matched_messages.h"
#include "mpi/staging/staging.h"

namespace convoy::mpi {

class Half {
 public:
  Half(const Half&) = delete;
  Half& operator=(const Half&) = delete;

  // Whether Convoy moves data to or from a GPU for it.
  bool is_on_gpu() const { return is_on_gpu_; }
  // With the staged buffer, if there is one.
  const GenericCall& call() const { return call_; }
  void follow(const gpu::ProgramStream& stream) { stream_ = stream; }
  // For the report: whether it has data on a GPU, which a GPU-aware MPI moves.
  bool is_on_gpu_for_mpi() const { return buffer_.bytes > 0 && side_.survey().device != nullptr; }

 protected:
  // The `call` is nonblocking or persistent.
  Half(const GenericCall& call, bool has_peer, Staging& staging);
  ~Half() = default;

  bool is_persistent() const { return call_.has('Q'); }
  gpu::Operand stage_packed();
  // For a transfer that starts now. It keeps its event until the next, or else the pool's peak
  // would depend on timing.
  const p2p::MessageBuffer& enter_buffer();
  static int make_request(GenericCall call, MPI_Request& request);

  GenericCall call_;
  Staging& staging_;
  BufferBlocks side_;
  p2p::MessageBuffer buffer_;
  gpu::ProgramStream stream_;
  bool is_on_gpu_ = false;
  Reason detour_ = Reason::none;
};

class SendHalf final : public Half {
 public:
  // Its data `is_replaced` if the same call receives into the buffer.
  SendHalf(const GenericCall& call, const Addressing* addressing, bool is_replaced,
           Staging& staging);
  ~SendHalf();

  // These three return MPI's error code.
  int make_persistent();
  // Sends a header if it can. Or else the data is to be staged, and then sent by send_data().
  int send_header();
  int send_data();
  bool has_sent_header() const { return sending_ != nullptr; }
  const std::shared_ptr<p2p::Sending>& sending() const { return sending_; }
  // Whether it is sure to be staged. If so, the staging has its download.
  bool stage_early();
  // For a caller that sends the data itself.
  const SendCount& count() const { return count_; }

  // Never waits. Returns whether anything happened.
  bool advance();
  bool awaits_mpi() const { return active_ != nullptr; }
  bool is_transferring() const { return sending_ && !sending_->done(); }
  p2p::Transfer* transfer() const { return sending_.get(); }
  // Nothing then waits for the receiver.
  void leave_to_rendezvous() { sending_.reset(); }
  int cancel();
  bool is_freed_by_mpi() const;

  const MPI_Status& status() const { return status_; }
  int error() const { return error_; }
  Reason detour() const;
  uint64_t bytes() const { return buffer_.bytes; }

 private:
  Reason lasting_obstacle() const;
  Reason reach_other_node();
  GenericCall header() const;
  void stage();
  int copy();
  int start(const GenericCall& call, MPI_Request& request);

  std::shared_ptr<const Addressing> addressing_;
  std::optional<p2p::Address> to_;
  Reason obstacle_ = Reason::none;  // to a header, for all starts
  bool is_replaced_;
  bool is_staged_ = false;
  bool needs_copy_ = false;
  SendCount count_;
  MPI_Request data_request_ = MPI_REQUEST_NULL;
  MPI_Request header_request_ = MPI_REQUEST_NULL;
  MPI_Request* active_ = nullptr;  // one of those
  std::shared_ptr<p2p::Sending> sending_;
  MPI_Status status_{};
  int error_ = MPI_SUCCESS;
};

class ReceiveHalf final : public Half {
 public:
  // The `match` is for a matched receive, which has no addressing.
  ReceiveHalf(const GenericCall& call, const Addressing* addressing,
              const MatchedMessages::Match& match, Staging& staging);
  ~ReceiveHalf();

  bool has_descriptor() const { return match_.descriptor != nullptr; }
  bool is_tracked() const { return posted_.is_tracked(); }
  std::optional<p2p::Address> address() const { return posted_.exact_address(); }

  // These return MPI's error code.
  int make_persistent() { return make_request(call_, posted_.handle); }
  // `replaced` is the send of the same buffer in the same call, or null.
  int start(std::shared_ptr<const p2p::Sending> replaced);
  // In place of that, without threads: `call` makes a blocking call, with the status that it gets.
  int run(FunctionRef<int(MPI_Status*)> call);
  int cancel();

  bool advance();
  bool awaits_mpi() const { return posted_.awaits_mpi(); }
  bool is_transferring() const { return transfer() != nullptr && !transfer()->done(); }
  // Null while another thread may yet set it.
  p2p::Receiving* transfer() const {
    return awaits_mpi() ? nullptr : is_uploading_ ? prepared_.get() : posted_.receiving.get();
  }
  // Does what it can towards a link with its source. Returns whether there is more to do.
  bool introduce();
  bool is_freed_by_mpi() const { return is_persistent() && posted_.handle == MPI_REQUEST_NULL; }
  void check_transfer() const;

  const MPI_Status& status() const { return posted_.status; }
  int error() const { return posted_.error; }
  // Nothing if it was all the host's.
  std::optional<Reason> detour() const;
  // Of its message, once that has come.
  uint64_t bytes() const;

 private:
  void prepare(std::shared_ptr<const p2p::Sending> replaced);
  void enter();
  void write_back();

  MatchedMessages::Match match_;
  PostedReceive posted_;
  std::shared_ptr<p2p::Receiving> prepared_;  // for each start, if it is for a GPU
  // Where MPI puts a message that it carries itself, unless the staging has that.
  std::shared_ptr<gpu::HostBuffer> landing_;
  uint64_t staged_bytes_ = 0;
  bool is_uploading_ = false;
  bool needs_link_ = false;
};

}  // namespace convoy::mpi
