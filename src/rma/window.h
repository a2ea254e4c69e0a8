// One rank's part in a window that has device memory. The progress thread serves the other ranks'
// requests while the program is elsewhere. Nothing here knows of MPI, or checks an address.
#pragma once

#include "base/progress_thread.h"
#include "rma/origin.h"
#include "rma/target.h"
#include "rma/ticket_lock.h"

namespace convoy::rma {

// For any thread. After a failure or a time-out on one rank, whatever waits throws, on all ranks.
class Window final : public Watched, public std::enable_shared_from_this<Window> {
 public:
  static constexpr int kEveryRank = -1;

  // The team's network must work without MPI. No rank may use its own until all have been made.
  explicit Window(std::unique_ptr<transport::Team> team);

  // Returns whether the progress thread runs.
  bool start_serving();
  // For each GPU that will hold some of this rank's part.
  void prepare(gpu::Device& device, Waiter& waiter);
  // Before the program may free some of that: has the other ranks close their mappings.
  void revoke_mappings(Waiter& waiter);

  // Lets the origin's GPU make the copy, or returns why it cannot. The access's data in the window
  // lies on a GPU, within the span.
  Reason reach(Access& access, const gpu::Span& span, Waiter& waiter);
  void start(std::shared_ptr<Access> access);
  // Completes the accesses that have been started, at both ends.
  void flush(int target, Waiter& waiter);

  void lock(int target, bool is_exclusive, Waiter& waiter);
  void unlock(int target, bool is_exclusive);

  // Each rank counts its fences, and its posts to each origin, for others to wait for.
  void count(Counter counter, int origin = kEveryRank);
  void await(int target, Counter counter, uint64_t count, Waiter& waiter);
  // An origin answers each post.
  void signal_completion(int target);
  // Never waits.
  bool have_completed(const std::vector<int>& origins);
  void await_completion(const std::vector<int>& origins, Waiter& waiter);
  // Collective.
  void barrier(Waiter& waiter);

  // First this on every rank, then a barrier of some kind, and then close().
  void stop_accessing(Waiter& waiter);
  // Afterwards it may only be destroyed.
  void close();

  // Throws if the window has failed.
  void check();
  bool is_behind_program_stream();
  void give_up(const std::string& cause) override;

 private:
  using Counts = std::map<std::pair<Counter, int>, uint64_t>;  // by the other rank too

  bool take_steps(bool is_awaited) override;
  void serve(const Message& message);
  bool answer_waiting();
  void fail_with(const std::string& cause);
  // Under the mutex, as is `holds`.
  void act(FunctionRef<void()> action);
  void wait(Waiter& waiter, FunctionRef<bool()> holds);
  void ask(int rank, const Header& header, Waiter& waiter, ActiveMessages::OnReply on_reply = {});
  void signal(int rank, Counter counter);
  bool has_signalled(int rank, Counter counter, uint64_t count);
  bool have_signalled_completion(const std::vector<int>& origins);
  // Null for a rank on another node.
  TicketLock* lock_of(int rank) const;

  std::unique_ptr<transport::Team> team_;
  ActiveMessages messages_{*team_};
  Mappings mappings_{messages_, team_->peers().buffers};
  Shares shares_;
  Origin origin_{messages_};
  Target target_{messages_};

  Counts counts_;
  Counts signals_;
  // Requests for the lock, with their tickets, and for a count.
  std::list<std::pair<Message, uint64_t>> waiting_;
  std::set<int> lock_holders_;  // on other nodes

  std::mutex mapping_;
  std::once_flag watched_;
  bool has_thread_ = false;
  std::string failure_;
  bool is_closed_ = false;
};

}  // namespace convoy::rma
