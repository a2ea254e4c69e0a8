#pragma once

#include <set>

#include "engine/message/transfer.h"
#include "engine/progress_thread.h"

namespace convoy::engine {

// A process's messages that have notes, and its receives that may get one. Any thread may advance
// them, and the progress thread does when no other does. Only finish() waits.
class PostOffice final : public Watched, public std::enable_shared_from_this<PostOffice> {
 public:
  // Peers may post notes for it once all have been made. There is one at a time.
  PostOffice(Board board, transport::PeerMemory& memory, ProgressThread& progress_thread,
             bool is_threaded);
  ~PostOffice() override;
  PostOffice(const PostOffice&) = delete;
  PostOffice& operator=(const PostOffice&) = delete;

  // Whether a receive or probe that has just returned may have met a marker.
  static bool has_unclaimed_notes() {
    const std::atomic<int>* unclaimed = unclaimed_;
    return unclaimed != nullptr && unclaimed->load(std::memory_order_relaxed) != 0;
  }
  // Whether one that is pending may.
  static bool takes_notes() { return takes_notes_.load(std::memory_order_relaxed); }
  // For good, so that receives need no tracking. Notes that are on their way prevent that for now.
  void refuse_notes(Reason reason);

  const Board& board() const { return board_; }

  // Returns why the message must be staged; or Reason::none, and then the `marker` is to be sent.
  Reason send(MessageBuffer buffer, const Address& to, bool may_be_probed, Marker& marker,
              std::shared_ptr<Sending>& sending);
  // For one that the program leaves pending.
  void hurry() { progress_thread_.wake(); }
  // Before a true message of a marker's length is sent.
  void note_lookalike(const Address& to);

  std::shared_ptr<Receiving> expect(MessageBuffer buffer, const gpu::Operand& landing,
                                    const Address& from);
  // MPI has completed the receive. Returns whether it has got a marker.
  bool arrive(const std::shared_ptr<Receiving>& receiving);

  // A probe has found a message of a marker's length. Returns its true length. `settle` must wait
  // until MPI has completed that receive, which has been matched.
  uint64_t probed_bytes(const Address& from, bool is_matched, FunctionRef<void(Receiving&)> settle);

  bool advance();
  bool advance_unless_attended() override;
  bool is_behind_program_stream(Transfer& transfer);
  void give_up(Transfer& transfer, const std::string& cause);
  void give_up(const std::string& cause) override;
  // For the requests that the program has freed.
  void finish(Waiter& waiter);

 private:
  using Clock = std::chrono::steady_clock;
  using Expected = std::list<std::shared_ptr<Receiving>>;

  Reason obstacle(const Address& to, uint64_t bytes, bool may_be_probed) const;

  std::vector<Note*> unclaimed_notes(const Address& from) const;
  bool have_watched();
  void forget(const Receiving& receiving);
  bool claim(const std::shared_ptr<Receiving>& receiving);
  bool take_steps(bool is_awaited);
  void look_for_deaths(Clock::time_point now);

  static const std::atomic<int>* unclaimed_;
  static std::atomic<bool> takes_notes_;

  Board board_;
  ProgressThread& progress_thread_;
  std::atomic<bool> attended_ = false;

  std::mutex mutex_;
  Outboxes outboxes_;
  std::array<std::shared_ptr<Sending>, Desk::kNotes> senders_;  // of each note that is taken
  uint64_t serials_ = 0;
  std::set<Address> lookalikes_;
  Expected expected_;  // and not yet claimed
  std::map<const Receiving*, Expected::iterator> places_;
  std::vector<std::shared_ptr<Transfer>> active_;
  std::vector<std::shared_ptr<Transfer>> failed_;  // a GPU may yet use what they hold
  bool has_thread_ = false;
  bool is_watched_ = false;
  bool was_used_ = false;
  Clock::time_point last_busy_;
  Clock::time_point next_look_;
};

}  // namespace convoy::engine
