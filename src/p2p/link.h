// MPI carries headers between nodes too, and a link carries their descriptors and the data. A
// header may outrun its descriptor. So once a receiver has accepted headers, the sender also tells
// it of each message that is truly empty, and the receiver waits to hear which it has got.
#pragma once

#include <map>

#include "p2p/inbound.h"
#include "p2p/link_trial.h"
#include "p2p/unmatched_sends.h"

namespace convoy::p2p {

// This process's messages with one on another node. The Rendezvous's lock guards it.
class Link {
 public:
  // `device` is null unless the network may get its memory.
  Link(transport::Network& network, int member, const DescriptorTable& table, SendBuffers& buffers,
       UnmatchedSends& unmatched, gpu::Device* device);

  // Never waits or throws.
  bool advance();
  // Why no header may go now, or Reason::none.
  Reason obstacle() const;
  // Tells the other end how many empty messages this one has sent and received.
  void tell_tallies();
  // For an empty message that nothing can be learnt of any more. Gives it a descriptor that fails.
  void describe_as_failed(const Address& from);
  bool has_failed() const { return !failure_.empty(); }

  // For sends. The first gives the message its id, and the second throws if the link has failed.
  uint32_t describe(Control control);
  uint64_t granted(uint32_t id) const;
  // Whether so many of its bytes may go before its first grant. That may be slow to come, behind
  // data that goes the other way.
  bool take_advance(uint32_t id, uint64_t bytes);
  void forget(uint32_t id) { granted_.erase(id); }

  Connection connection;

 private:
  bool take_steps();
  bool advance_trial();
  void obey(const Control& control);
  Inbound& add_inbound(const Control& described);
  void give_up(const std::string& cause);

  const DescriptorTable& table_;
  RemotePeer& peer_;
  SendBuffers& buffers_;
  UnmatchedSends& unmatched_;

  gpu::Device* device_;
  uint32_t trials_ = 0;  // the first with device memory, where there is any
  std::optional<LinkTrial> trial_;
  std::optional<bool> own_verdict_;
  std::deque<bool> their_verdicts_;
  bool is_accepted_ = false;
  std::string failure_;

  std::array<uint64_t, Address::kSlots> told_sent_{};
  std::array<uint64_t, Address::kSlots> told_received_{};
  uint32_t last_id_ = 2;                  // after those of the trials
  std::map<uint32_t, uint64_t> granted_;  // pieces of each message that is being sent
  std::map<uint32_t, uint64_t> advances_;
  uint64_t in_advances_ = 0;
  std::multimap<uint32_t, Inbound> inbound_;
};

}  // namespace convoy::p2p
