#pragma once

#include "mpi/matching/addressing.h"
#include "mpi/matching/order_lock.h"
#include "mpi/world/world.h"

namespace convoy::mpi {

// After an empty message to or from a process on another node has been counted.
inline void tell_link(int member) {
  p2p::Rendezvous& rendezvous = *World::rendezvous();
  // A link that is being made at this moment then finds the count by itself.
  if (rendezvous.table().remote(member).has_link) rendezvous.tell_tallies(member);
}

// Tells a receiver of a message that MPI carries itself.
class SendCount {
 public:
  SendCount() = default;
  SendCount(const Addressing& addressing, int destination, int tag, bool is_empty)
      : is_empty_(is_empty) {
    const auto to = addressing.address_of(destination, tag);
    if (!to) return;
    counter_ = &addressing.table()->traffic(*to, true).sent[to->slot()].of(is_empty);
    weight_ = p2p::Traffic::weight_of(*to, is_empty);
    member_ = to->member;
  }

  explicit operator bool() const { return counter_ != nullptr; }

  // Returns the error code of `send`, which may be a call that receives too.
  template <class Send>
  int around(const Send& send) const {
    if (counter_ == nullptr) return send();
    add(weight_);
    const int result = send();
    if (result != MPI_SUCCESS && class_of(result) != MPI_ERR_TRUNCATE && !is_told_to_a_link())
      add(-weight_);
    return result;
  }

 private:
  // That cannot be taken back in time, so after a failure no more headers share its slot.
  bool is_told_to_a_link() const { return is_empty_ && member_ >= p2p::Address::kRemote; }

  void add(uint64_t change) const {
    if (OrderLock::is_threaded() && !is_empty_) {
      *counter_ += change;
      return;
    }
    // An empty one must not come between another thread's descriptor and its header.
    const OrderLock lock;
    if (!is_told_to_a_link()) return add_in_order(*counter_, change);
    *counter_ += change;
    tell_link(member_);
  }

  std::atomic<uint64_t>* counter_ = nullptr;
  uint64_t weight_ = 0;
  int member_ = 0;
  bool is_empty_ = false;
};

}  // namespace convoy::mpi
