#pragma once

#include "p2p/patience.h"
#include "p2p/transfer.h"

namespace convoy::p2p {

// A send to a process of this node.
class LocalSending final : public Sending {
 public:
  // Until `counts_on_eager`, the program is taken to need its short sends to end without a receive.
  LocalSending(const DescriptorTable& table, SendBuffers& buffers, MessageBuffer buffer,
               const Address& to, bool is_replaced, Clock::time_point& counts_on_eager)
      : Sending(table, buffers, std::move(buffer), to, is_replaced),
        counts_on_eager_(counts_on_eager) {}

  void post(SendDescriptor& descriptor, const transport::SharedLease& host_copy);
  void confirm(bool is_sent) override;
  bool advance(const Wait& wait) override;
  // Once it is done. Returns whether the receiver has finished with the descriptor, which is then
  // free.
  bool release();
  SendDescriptor& descriptor() const { return *descriptor_; }

 private:
  using State = SendDescriptor::State;

  void tell_peer_of_failure() override { descriptor_->state = State::failed; }
  bool take_ring();
  bool is_ready_to_pack() const;
  bool pack();
  Reason find_detour(bool is_awaited);
  bool copy_to_host(State from);

  Clock::time_point& counts_on_eager_;
  SendDescriptor* descriptor_ = nullptr;
  SendBuffers::Ring ring_;
  bool is_copying_to_host_ = false;
  Patience patience_;
};

}  // namespace convoy::p2p
