#pragma once

#include <utility>

#include "engine/call/outcome.h"
#include "engine/plan/program_writer.h"
#include "transport/peer_memory/peer_links.h"
#include "transport/team.h"

namespace convoy::engine {

// Why data goes through host memory, and what to tell the user about it, if anything.
struct Detour {
  static Detour because(Reason reason, const std::string& cause, const char* remedy) {
    return {reason, text(cause, "; data goes through host memory, which is slower. ", remedy)};
  }

  // Without a notice if the user has asked for it.
  static Detour because(const transport::LinkFailure& failure) {
    constexpr std::array kReasons = {Reason::none, Reason::no_peer_access, Reason::ipc_refused,
                                     Reason::failed_trial};
    const Reason reason = kReasons[static_cast<size_t>(failure.kind)];
    return failure.cause.empty() ? Detour{reason} : because(reason, failure.cause, failure.remedy);
  }

  Reason reason = Reason::none;
  std::string notice{};
};

// This rank's slots for data that goes to or comes from other nodes.
struct NetBuffer {
  char* for_queue = nullptr;
  char* for_network = nullptr;
  const transport::Registration* registration = nullptr;  // if they are in device memory
};

// What one communicator holds on the GPU that this rank's buffers are on.
class GpuBinding {
 public:
  GpuBinding(gpu::Device& device, transport::PeerMemory& memory, transport::Team& team);

  gpu::Device& device() const { return device_; }
  gpu::GpuQueue& queue() const { return *queue_; }
  // Between calls.
  void set_urgency(bool urgent) {
    if (std::exchange(urgent_, urgent) != urgent) queue_ = device_.lease_queue(urgent);
  }

  // For one call, as DeviceScratch::take() does. Net slots may use `shared_bytes` of shared
  // scratch.
  void borrow_scratch(uint64_t wanted, uint64_t least, uint64_t shared_bytes);
  // No peer may still be using it.
  void return_scratch() {
    chunk_ = {};
    mailbox_ = {};
  }
  const gpu::Chunk& scratch() const { return chunk_; }
  transport::PeerLinks& links() { return links_; }
  // Why the peers cannot reach this rank in this call.
  const Detour& trouble() const { return trouble_; }

  // Along with the scratch. Returns whether there was one.
  bool borrow_mailbox() { return static_cast<bool>(mailbox_ = scratch_.take_mailbox(device_)); }
  gpu::Mailbox& mailbox() const { return *mailbox_.slab<transport::ScratchSlab>().mailbox; }
  bool mailbox_has_moved() const { return mailbox_links_.has_moved(mailbox_); }
  transport::ScratchExport offer_mailbox() { return mailbox_links_.offer(mailbox_); }
  transport::PeerLinks& mailbox_links() { return mailbox_links_; }
  MemberMemory memory_of(int member) const {
    return {links_.addresses()[member], mailbox_links_.addresses()[member]};
  }

  // So much of a member's shared scratch as kernels see it, or null if it cannot be pinned.
  char* pinned_scratch(int member, uint64_t bytes);

  // For a call over the gpu link: the device scratch if the network can move it, or else the
  // shared.
  const NetBuffer& net() const { return net_; }

  // After a failure, peers may still write to the scratch, so nobody else may have it. Returns
  // whether this rank's own kernels may still run too. The binding is of no use afterwards.
  bool abandon();

 private:
  struct Pinned {
    uint64_t bytes = 0;  // that were last asked for
    std::shared_ptr<gpu::Region> region;
  };

  void prepare_net(uint64_t shared_bytes);

  gpu::Device& device_;
  transport::DeviceScratch& scratch_;
  const transport::Node& node_;
  transport::Channel* channel_;
  gpu::QueueLease queue_;
  bool urgent_ = false;
  gpu::Chunk chunk_;
  transport::PeerLinks links_;
  gpu::Chunk mailbox_;
  transport::PeerLinks mailbox_links_;
  Detour trouble_;
  std::vector<Pinned> pinned_;
  NetBuffer net_;
};

}  // namespace convoy::engine
