#pragma once

#include "p2p/link.h"
#include "p2p/transfer.h"

namespace convoy::p2p {

// A send to another node. Each piece crosses the network while the next ones are being packed.
class RemoteSending final : public Sending {
 public:
  RemoteSending(const DescriptorTable& table, SendBuffers& buffers, MessageBuffer buffer,
                const Address& to, bool is_replaced, Link& link);

  void confirm(bool is_sent) override;
  bool advance(const Wait& wait) override;

 private:
  void tell_peer_of_failure() override;
  uint64_t place_of(uint64_t piece) const { return piece % ring_pieces_ * piece_bytes_; }
  uint64_t bytes_of(uint64_t piece) const {
    return std::min(piece_bytes_, buffer_.bytes - piece * piece_bytes_);
  }
  bool pack();

  Link& link_;
  uint32_t id_ = 0;
  uint64_t piece_bytes_;
  uint64_t pieces_;
  uint64_t ring_pieces_;
  std::optional<NetworkBuffer> ring_;
  // In pieces.
  uint64_t ahead_ = 0;  // that need no grant
  uint64_t packed_ = 0;
  uint64_t sent_ = 0;
  uint64_t gone_ = 0;
  std::optional<uint64_t> pressed_at_;
  std::deque<transport::Message> leaving_;
};

}  // namespace convoy::p2p
