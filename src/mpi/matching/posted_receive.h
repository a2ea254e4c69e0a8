// Finds out which receives have got headers, and whose. Of the receives that end with one address,
// the one that was posted first has the first message. So all that may get a header are kept in
// the order of their posting, until it is decided what they have got.
#pragma once

#include <utility>

#include "mpi/datatype/datatype.h"
#include "mpi/matching/addressing.h"
#include "mpi/matching/order_lock.h"
#include "mpi/world/world.h"

namespace convoy::mpi {

// The OrderLock guards one that is pending or ended. Its functions take that themselves.
class PostedReceive {
 public:
  enum class Stage : uint8_t {
    inactive,
    pending,
    ended,    // with an empty message, which may be a header
    decided,  // if it was one, `receiving` is set
  };

  // For a receive into `count` elements of a type that MPI has accepted. It is not tracked if the
  // addressing is null, or no header can come from that source. These two need the OrderLock.
  void describe(const Addressing* addressing, int source, int tag, const void* address,
                int64_t count, const Datatype* type);
  // Lets go of the type and the communicator.
  void clear();
  bool is_tracked() const { return addressing_ != nullptr; }
  MPI_Comm comm() const { return addressing_->comm(); }
  const Addressing* addressing() const { return addressing_; }
  // Nothing if it is not tracked, or has a wildcard.
  std::optional<p2p::Address> exact_address() const;

  // MPI has taken it, under the same OrderLock. If `receiving` is set, data may then move before
  // MPI has matched it.
  void enter();
  // In its place, for a header that a matched probe has found.
  void enter_matched(int sender, p2p::SendDescriptor& descriptor);
  // Its owner's own call has completed it.
  void end(const MPI_Status& found, int result);
  // In its place, with the OrderLock, for the usual case of a message of MPI's own that is not
  // empty. Returns false, and does nothing, for any other. It keeps no status.
  bool end_plainly(const MPI_Status& found, int result);
  // For its owner. Never waits, and returns whether anything has happened. `prepared` is what that
  // has put in `receiving`.
  bool advance(const p2p::Receiving* prepared = nullptr);
  // As far as that has seen.
  bool awaits_mpi() const { return !is_known_decided_; }
  // Whether MPI may be asked to cancel it.
  bool prepare_to_cancel();

  // These two are for one that is decided.
  bool is_transferring() const { return receiving && !receiving->done(); }
  // Once it is not: throws if its message has failed or was too long.
  void check_transfer() const;

  // The program's own request is only looked at, since it must stay until the program completes it.
  MPI_Request handle = MPI_REQUEST_NULL;
  bool is_the_programs = false;
  // A thread has it in a call of MPI's, so no other may touch the handle.
  bool is_in_call = false;
  Stage stage = Stage::inactive;
  MPI_Status status;  // with the length of the data, once it is decided
  int error = MPI_SUCCESS;
  std::shared_ptr<p2p::Receiving> receiving;

  // With the OrderLock held, for an empty message from there that a probe has just found. Returns
  // whether the first descriptor with that address, if there is one, is known to be its own.
  static bool decide_all_before_probe(const p2p::Address& from) {
    return !World::may_be_header(from) || decide_earlier(nullptr, from);
  }
  // Likewise. Takes its descriptor, or else counts it.
  static p2p::SendDescriptor* take_empty_message(const p2p::Address& from);
  // For a wait in which a sender may be waiting for this process too.
  static void look_for_headers();
  // In MPI_Finalize.
  static void forget_all() { first_ = last_ = nullptr; }

 private:
  static bool decide_earlier(const PostedReceive* later, const p2p::Address& from);
  bool has_descriptor() const { return receiving && receiving->is_claimed(); }
  bool is_first_for_its_address() const;
  void find_attendance();
  bool stop_expecting(bool has_empty_message = false);
  bool ask_mpi(MPI_Status& found, int& result);
  void look();
  bool poll();
  void record_end(const MPI_Status& found, int result);
  bool decide();
  void take_message();
  void receive(int sender, p2p::SendDescriptor& descriptor);
  void leave();

  static PostedReceive* first_;
  static PostedReceive* last_;

  PostedReceive* previous_ = nullptr;
  PostedReceive* next_ = nullptr;
  const Addressing* addressing_ = nullptr;
  p2p::Address address_{};  // that it asks for, and then that it has ended with
  p2p::Address pattern_{};
  bool is_expected_ = false;
  bool is_known_decided_ = true;
  std::atomic<int>* unattended_ = nullptr;  // where it is counted as that
  const void* buffer_ = nullptr;
  int64_t count_ = 0;
  const Datatype* type_ = nullptr;
};

void count_received_from_another_node(const p2p::Address& from, bool is_empty);

// For a receive or matched probe that has ended with a message of MPI's own.
inline void count_received(const p2p::DescriptorTable& table, const p2p::Address& from,
                           bool is_empty) {
  if (from.is_remote()) return count_received_from_another_node(from, is_empty);
  add_in_order(table.from(from.member).received[from.slot()].of(is_empty),
               p2p::Traffic::weight_of(from, is_empty));
}

// What every host receive goes through is inline.

inline void PostedReceive::describe(const Addressing* addressing, int source, int tag,
                                    const void* address, int64_t count, const Datatype* type) {
  if (addressing != nullptr && addressing->may_get_header_from(source)) {
    (addressing_ = addressing)->hold();
    // A copy of the whole struct would load what has just been stored in parts, which stalls.
    const p2p::Address wanted = addressing->pattern_of(source, tag);
    address_.member = pattern_.member = wanted.member;
    address_.comm = pattern_.comm = wanted.comm;
    address_.tag = pattern_.tag = wanted.tag;
  }
  buffer_ = address;
  count_ = count;
  type_ = type;
  if (type != nullptr) type->hold();
}

inline void PostedReceive::clear() {
  if (is_tracked()) std::exchange(addressing_, nullptr)->let_go();
  if (type_ != nullptr) std::exchange(type_, nullptr)->let_go();
  if (receiving) receiving.reset();
  stage = Stage::inactive;
}

inline void PostedReceive::enter() {
  is_known_decided_ = false;
  stage = Stage::pending;
  if (!is_tracked()) return;
  // A sender whose message is shorter never waits for it.
  const uint64_t least = pattern_.is_remote() ? p2p::kLeastOverNetwork
                         : receiving          ? 0
                                              : p2p::kLeastPulled;
  if (type_ != nullptr && count_ * type_->size() >= least && !is_in_call) find_attendance();
  previous_ = std::exchange(last_, this);
  next_ = nullptr;
  (previous_ != nullptr ? previous_->next_ : first_) = this;
}

inline void PostedReceive::leave() {
  stage = Stage::decided;
  if (!is_tracked()) return;
  (previous_ != nullptr ? previous_->next_ : first_) = next_;
  (next_ != nullptr ? next_->previous_ : last_) = previous_;
  if (unattended_ != nullptr) add_in_order(*std::exchange(unattended_, nullptr), -1);
}

inline bool PostedReceive::end_plainly(const MPI_Status& found, int result) {
  if (stage != Stage::pending || result != MPI_SUCCESS || receiving || is_empty(found))
    return false;
  // In MPICH, the rest of such a status is left over from another request.
  if (is_cancelled(found)) return false;
  if (const auto from = addressing_->address_of(found.MPI_SOURCE, found.MPI_TAG))
    count_received(*addressing_->table(), *from, false);
  is_known_decided_ = true;
  leave();
  return true;
}

}  // namespace convoy::mpi
