// An end of a message that has a descriptor. The Rendezvous's lock guards it, but for what done()
// allows.
#pragma once

#include "gpu/copy/entry_order.h"
#include "p2p/descriptor_table.h"
#include "p2p/send_buffers.h"

namespace convoy::p2p {

// The program's end of a message.
struct MessageBuffer {
  gpu::Operand data;
  uint64_t bytes = 0;
  gpu::Place place;
  std::shared_ptr<const gpu::Layout> layout;  // the program may free its datatype
  // Null if it follows no stream. The messages of one call share it.
  std::shared_ptr<gpu::EntryOrder> entry{};
};

// What the thread that advances the transfers is waiting for.
struct Wait {
  bool is_the_programs = true;
  bool has_receives = false;   // it cannot end before some receive has
  bool lacks_receive = false;  // nor before one that is not ready to be pulled
  bool is_for_all = false;     // even the sends that the program has freed
};

class Transfer {
 public:
  virtual ~Transfer() = default;

  // Convoy no longer touches the program's buffer, unless it has failed.
  bool done() const { return done_; }
  // These two once it is done.
  const std::string& failure() const { return failure_; }
  Reason detour() const { return detour_; }

  // Never waits.
  virtual bool advance(const Wait& wait) = 0;
  void give_up(const std::string& cause) {
    failure_ = cause;
    tell_peer_of_failure();
    done_ = true;
  }
  bool is_behind_program_stream() { return buffer_.entry && !buffer_.entry->passed(); }
  int peer() const { return peer_; }

 protected:
  Transfer(const DescriptorTable& table, SendBuffers& buffers, MessageBuffer buffer)
      : table_(table), buffers_(buffers), buffer_(std::move(buffer)) {
    if (buffer_.place.copies_lag) gpu::make_copies_synchronous(buffer_.data, buffer_.bytes);
  }

  virtual void tell_peer_of_failure() = 0;
  // Null unless the buffer is all on one GPU.
  gpu::CopyQueue* queue(gpu::CopyQueue SendBuffers::Queues::* which);
  char* open_host_copy(const SendDescriptor& descriptor, int sender);
  // Drops the copies that have finished, and returns how many.
  uint64_t retire();
  bool finish();

  const DescriptorTable& table_;
  SendBuffers& buffers_;
  MessageBuffer buffer_;
  int peer_ = 0;
  uint64_t queued_ = 0;  // pieces
  std::list<gpu::Copy> copies_;
  Reason detour_ = Reason::none;

 private:
  std::shared_ptr<SendBuffers::Queues> queues_;
  std::shared_ptr<transport::SharedSegment> host_copy_;
  std::atomic<bool> done_ = false;
  std::string failure_;
};

class Sending : public Transfer {
 public:
  // Once MPI has taken the header, or refused it. Nothing moves before that.
  virtual void confirm(bool is_sent) = 0;
  // For any thread, before each poll of a wait for it.
  void note_awaited() { is_awaited_.store(true, std::memory_order_relaxed); }
  // Whether the buffer may be overwritten, if it `is_replaced`.
  bool has_read_all() const { return has_read_all_ || done(); }
  // Where its data is to go, as far as that is known when it is posted.
  Reason first_detour() const { return first_detour_; }

 protected:
  using Clock = std::chrono::steady_clock;

  // It `is_replaced` if the same call receives into its buffer.
  Sending(const DescriptorTable& table, SendBuffers& buffers, MessageBuffer buffer,
          const Address& to, bool is_replaced)
      : Transfer(table, buffers, std::move(buffer)), to_(to), is_replaced_(is_replaced) {
    peer_ = to.member;
  }

  bool is_awaited(const Wait& wait) {
    return wait.is_for_all ||
           (wait.is_the_programs && is_awaited_.exchange(false, std::memory_order_relaxed));
  }
  // True now and then. A wait for a peer that has yet to make its call is no stall of Convoy's.
  bool shows_life();

  const Address to_;
  const bool is_replaced_;
  bool has_read_all_ = false;
  Reason first_detour_ = Reason::none;

 private:
  std::atomic<bool> is_awaited_ = false;
  std::optional<Clock::time_point> next_sign_;
};

}  // namespace convoy::p2p
