#pragma once

#include "p2p/inbound.h"
#include "p2p/transfer.h"

namespace convoy::p2p {

// A receive's part in a message, from wherever that turns out to come.
class Receiving final : public Transfer {
 public:
  // `replaced` is the send of the same buffer in the same call, or null.
  Receiving(const DescriptorTable& table, SendBuffers& buffers, MessageBuffer buffer,
            std::shared_ptr<const Sending> replaced)
      : Transfer(table, buffers, std::move(buffer)), replaced_(std::move(replaced)) {}

  void claim(int sender, SendDescriptor& descriptor);
  // In its place, for a message that MPI has carried itself, and left there.
  void take_staged(std::shared_ptr<const gpu::HostBuffer> staged, uint64_t bytes);
  bool advance(const Wait& wait) override;

  // These three are for any thread.
  bool is_claimed() const { return is_claimed_; }
  // Whether it needs more of the sender, whose own request is then not complete.
  bool awaits_sender() const { return awaits_sender_ && !done(); }
  // Whether all its copies have joined a batch.
  bool is_queued() const { return is_queued_ || done(); }

  // Of the whole message, which the buffer may lack room for.
  uint64_t bytes() const { return bytes_; }
  uint64_t wanted() const { return std::min(bytes_, buffer_.bytes); }
  uint64_t room() const { return buffer_.bytes; }
  bool is_for_a_gpu() const { return buffer_.place.device != nullptr; }

  bool is_in_doubt = false;  // the tallies cannot show that it gets a header

 private:
  using State = SendDescriptor::State;

  void tell_peer_of_failure() override {
    if (descriptor_ != nullptr) descriptor_->state = State::done;
  }
  bool may_write() {
    return !is_behind_program_stream() && (!replaced_ || replaced_->has_read_all());
  }
  bool begin();
  bool ask_for_host_copy(Reason reason);
  bool pull();
  bool unpack(Inbound& inbound);
  template <class Make>
  bool copy_pieces(const Make& make);
  bool upload(FunctionRef<char*()> source);
  bool end();

  std::shared_ptr<const Sending> replaced_;
  SendDescriptor* descriptor_ = nullptr;
  std::shared_ptr<const gpu::HostBuffer> staged_;
  uint64_t bytes_ = 0;
  std::shared_ptr<transport::PeerSlab> slab_;  // that holds the ring
  std::atomic<bool> is_claimed_ = false;
  std::atomic<bool> awaits_sender_ = false;
  std::atomic<bool> is_queued_ = false;
};

}  // namespace convoy::p2p
