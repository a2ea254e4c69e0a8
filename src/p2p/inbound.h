#pragma once

#include "p2p/connection.h"
#include "p2p/patience.h"

namespace convoy::p2p {

// The descriptor of a message from another node. Its ring is in this process, and a piece counts as
// packed once it has arrived there. But for its first pieces, the sender sends only what it has
// been granted room for.
class Inbound final : public SendDescriptor {
 public:
  Inbound(Connection& connection, SendBuffers& buffers, const Control& described);
  ~Inbound();
  Inbound(const Inbound&) = delete;
  Inbound& operator=(const Inbound&) = delete;

  // For its receive. The device is null unless the buffer is all on one. Returns false the second
  // time.
  bool open(gpu::Device* device);
  char* address_of(uint64_t piece) const { return buffer_of(piece).address() + offset_of(piece); }
  bool is_on_gpu(uint64_t piece) const { return buffer_of(piece).is_on_gpu(); }
  Reason detour() const;
  // Once the receive has all that it wants.
  void close();

  // For its link.
  bool advance(ControlBlock& own);
  void note_pressed(uint64_t granted) {
    if (granted == granted_) patience_.emplace();
  }
  void give_up(const std::string& cause);
  const std::string& failure() const { return failure_; }
  bool is_over() const { return state == State::done && (packed == pieces() || !failure_.empty()); }

  Address from() const { return {Address::kRemote + connection_.world_rank, comm, tag}; }
  // The sender's tally of full messages when it sent the header.
  uint64_t full_before() const { return full_before_; }

 private:
  const NetworkBuffer& buffer_of(uint64_t piece) const {
    return piece < first_of_rest_ ? *ring_ : *rest_;
  }
  uint64_t offset_of(uint64_t piece) const {
    return piece < first_of_rest_ ? place_of(piece) : (piece - first_of_rest_) * piece_bytes;
  }
  void take_rest_if_overdue(ControlBlock& own);

  Connection& connection_;
  SendBuffers& buffers_;
  uint32_t id_;
  uint64_t full_before_;
  bool is_from_gpu_;
  std::optional<NetworkBuffer> ring_;
  // Host memory for all pieces from one on, so that the send can end without the receive.
  std::optional<NetworkBuffer> rest_;
  uint64_t first_of_rest_ = UINT64_MAX;
  uint64_t granted_ = 0;
  std::deque<transport::Message> arriving_;
  std::optional<Patience> patience_;  // while the sender presses
  std::string failure_;
};

}  // namespace convoy::p2p
