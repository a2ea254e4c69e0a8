#include "p2p/unmatched_sends.h"

namespace convoy::p2p {

void UnmatchedSends::read_ring(int member) {
  const Channel& channel = table_.from(member);
  for (uint32_t& seen = seen_[member]; seen != channel.posted; ++seen) {
    SendDescriptor& descriptor =
        table_.block(member).descriptors[channel.ring[seen % ControlBlock::kDescriptors]];
    descriptors_.emplace(Address{member, descriptor.comm, descriptor.tag}, &descriptor);
  }
}

void UnmatchedSends::add(const Address& from, SendDescriptor& descriptor) {
  descriptors_.emplace(from, &descriptor);
  ++table_.own_block().unclaimed;
}

void UnmatchedSends::remove(Descriptors::iterator entry) {
  descriptors_.erase(entry);
  --table_.own_block().unclaimed;
}

UnmatchedSends::Descriptors::iterator UnmatchedSends::find(const Address& from) {
  if (!from.is_remote()) read_ring(from.member);
  for (auto entry = descriptors_.lower_bound(from);
       entry != descriptors_.end() && entry->first == from;) {
    if (entry->second->header != SendDescriptor::Header::refused) return entry;
    entry->second->state = SendDescriptor::State::done;
    remove(entry++);
  }
  return descriptors_.end();
}

SendDescriptor* UnmatchedSends::first(const Address& from) {
  const auto entry = find(from);
  return entry == descriptors_.end() ? nullptr : entry->second;
}

SendDescriptor* UnmatchedSends::claim(const Address& from) {
  const auto entry = find(from);
  if (entry == descriptors_.end()) return nullptr;
  SendDescriptor* descriptor = entry->second;
  remove(entry);
  return descriptor;
}

void UnmatchedSends::mark_unattended(const Address& from) {
  const auto [first, end] = descriptors_.equal_range(from);
  for (auto entry = end; entry != first;) {
    --entry;
    if (entry->second->is_unattended.exchange(true)) break;
  }
}

UnmatchedSends::Finding UnmatchedSends::examine(const Address& from) {
  auto entry = find(from);
  Traffic& traffic = table_.traffic(from, false);
  if (from.is_remote()) {
    if (entry != descriptors_.end()) return Finding::ambiguous;
    return traffic.sent[from.slot()].empty > traffic.received[from.slot()].empty ? Finding::clear
                                                                                 : Finding::unknown;
  }
  if (entry == descriptors_.end()) return Finding::clear;
  ++entry;
  const bool has_another = entry != descriptors_.end() && entry->first == from;
  return has_another || traffic.has_on_its_way(from, true) ? Finding::ambiguous : Finding::clear;
}

std::optional<Address> UnmatchedSends::next_address(const Address& last) {
  if (const auto next = descriptors_.upper_bound(last); next != descriptors_.end())
    return next->first;
  for (int member = 0; member < table_.size(); ++member) read_ring(member);
  if (descriptors_.empty()) return std::nullopt;
  return descriptors_.begin()->first;
}

}  // namespace convoy::p2p
