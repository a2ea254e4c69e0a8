// The two ends of a message that has a note. The post office's lock guards them, but for what
// done() allows.
#pragma once

#include <deque>

#include "engine/message/outboxes.h"
#include "gpu/copy/copier.h"
#include "gpu/copy/entry_order.h"

namespace convoy::engine {

// The program's end of a message.
struct MessageBuffer {
  gpu::Operand data;
  uint64_t bytes = 0;
  gpu::Place place;
  std::shared_ptr<const gpu::Layout> layout;  // the program may free its datatype
  gpu::ProgramStream stream{};
};

class Transfer {
 public:
  virtual ~Transfer() = default;

  // Convoy no longer touches the program's buffer, unless it has failed.
  bool done() const { return done_; }
  // These three once it is done.
  const std::string& failure() const { return failure_; }
  Reason detour() const { return detour_; }
  // A note may outlast its message by long.
  void return_events() { entry_ = {}; }

  // Never waits. It `is_awaited` if a thread of the program is calling.
  virtual bool advance(bool is_awaited) = 0;
  void give_up(const std::string& cause) {
    failure_ = cause;
    tell_peer_of_failure();
    done_ = true;
  }
  bool is_behind_program_stream() { return !entry_.passed(); }
  int peer() const { return peer_; }

 protected:
  Transfer(const Board& board, Outboxes& outboxes, MessageBuffer buffer)
      : board_(board), outboxes_(outboxes), buffer_(std::move(buffer)) {
    entry_.capture(buffer_.place, buffer_.stream);
  }

  virtual void tell_peer_of_failure() = 0;
  void queue_piece(gpu::GpuQueue& queue, const gpu::Operand& to, const gpu::Operand& from,
                   uint64_t bytes);
  // Counts the pieces that the queue has finished since.
  bool retire(gpu::GpuQueue& queue, std::atomic<uint64_t>& finished);

  const Board& board_;
  Outboxes& outboxes_;
  MessageBuffer buffer_;
  gpu::EntryOrder entry_;
  Note* note_ = nullptr;
  int peer_ = 0;
  std::shared_ptr<Outboxes::Queues> queues_;
  uint64_t queued_ = 0;  // pieces
  std::deque<gpu::Ticket> tickets_;
  std::optional<gpu::Copier> copier_;  // to or from the spill
  Reason detour_ = Reason::none;
  std::atomic<bool> done_ = false;

 private:
  std::string failure_;
  gpu::Work work_;
};

class Sending final : public Transfer {
 public:
  Sending(const Board& board, Outboxes& outboxes, MessageBuffer buffer)
      : Transfer(board, outboxes, std::move(buffer)) {}

  // Returns why it cannot be, or Reason::none.
  Reason post(uint32_t note, uint64_t serial, const Address& to);
  bool advance(bool is_awaited) override;
  // Once it is done. Returns whether the receiver has finished with the note, which is then free.
  bool release();

 private:
  using Clock = std::chrono::steady_clock;

  void tell_peer_of_failure() override { note_->state = Note::State::failed; }
  bool pack();
  bool is_overdue();

  Outboxes::Ring ring_;
  std::optional<Clock::time_point> awaited_since_;
};

class Receiving final : public Transfer {
 public:
  // MPI puts a marker in the `landing`, which is the buffer itself if that is the host's.
  Receiving(const Board& board, Outboxes& outboxes, MessageBuffer buffer,
            const gpu::Operand& landing, const Address& from)
      : Transfer(board, outboxes, std::move(buffer)), from(from), landing_(landing) {}

  // Looks for a marker, which may be there before MPI says that the receive is complete.
  bool claim();
  bool is_claimed() const { return note_ != nullptr; }
  // Of the whole message, which the buffer may lack room for.
  uint64_t bytes() const { return bytes_; }
  bool advance(bool is_awaited) override;

  const Address from;
  bool has_arrived = false;  // by MPI's word
  void* request = nullptr;   // for the caller

 private:
  void tell_peer_of_failure() override {
    if (note_ != nullptr) note_->state = Note::State::done;
  }
  uint64_t wanted() const { return std::min(bytes_, buffer_.bytes); }
  bool begin();
  bool ask_for_spill(Reason reason);
  bool pull();
  bool take_spill();
  bool finish();

  gpu::Operand landing_;
  uint64_t bytes_ = 0;
  std::shared_ptr<PeerOutbox> outbox_;
};

}  // namespace convoy::engine
