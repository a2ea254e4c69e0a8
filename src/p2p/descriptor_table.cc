#include "p2p/descriptor_table.h"

namespace convoy::p2p {

std::optional<DescriptorTable> DescriptorTable::share(const Bootstrap& members,
                                                      transport::Peers& peers) {
  if (members.size() > Address::kRemote) return std::nullopt;
  const uint64_t bytes = sizeof(ControlBlock) + members.size() * sizeof(Channel);
  const std::vector<transport::SharedLease> leases =
      members.gather(peers.shared_memory.take(bytes, bytes).value);
  DescriptorTable table;
  table.members_ = members.gather(peers.seat.world_rank);
  table.own_ = members.rank();
  for (size_t i = 0; i < leases.size(); ++i) {
    auto segment = leases[i] ? peers.attach(table.members_[i], leases[i]).value : nullptr;
    if (!segment) break;
    table.blocks_.push_back(reinterpret_cast<ControlBlock*>(segment->data() + leases[i].start));
    table.segments_.push_back(std::move(segment));
  }
  return members.all(table.blocks_.size() == leases.size()) ? std::optional(table) : std::nullopt;
}

void DescriptorTable::count_traffic_of_job(int world_size) {
  remote_ = std::make_shared<RemotePeers>();
  remote_->all = std::vector<std::atomic<RemotePeer*>>(world_size);
}

RemotePeer& DescriptorTable::meet(int member) const {
  const std::lock_guard lock(remote_->mutex);
  std::atomic<RemotePeer*>& known = remote_->all[member - Address::kRemote];
  if (known == nullptr) known = &remote_->met.emplace_back();
  return *known;
}

}  // namespace convoy::p2p
