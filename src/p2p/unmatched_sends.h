#pragma once

#include <map>

#include "p2p/descriptor_table.h"

namespace convoy::p2p {

// The descriptors for this process that no receive has claimed. For one thread at a time.
class UnmatchedSends {
 public:
  // What is known of the empty messages that have arrived with an address, and are not yet decided.
  enum class Finding : uint8_t {
    clear,      // any one may take the first descriptor, or is truly empty if there is none
    ambiguous,  // only the first of them may
    unknown,    // its link has yet to tell
  };

  explicit UnmatchedSends(const DescriptorTable& table) : table_(table), seen_(table.size()) {}

  // One from another node. Those of this one it finds by itself.
  void add(const Address& from, SendDescriptor& descriptor);
  // The one whose header was sent first, or null.
  SendDescriptor* first(const Address& from);
  uint64_t bytes_of_first(const Address& from) {
    const SendDescriptor* descriptor = first(from);
    return descriptor != nullptr ? descriptor->bytes : 0;
  }
  // Takes that out.
  SendDescriptor* claim(const Address& from);
  // All with that address, since the later ones wait for the first.
  void mark_unattended(const Address& from);
  Finding examine(const Address& from);
  // Each address that has a descriptor, in turn.
  std::optional<Address> next_address(const Address& last);

 private:
  using Descriptors = std::multimap<Address, SendDescriptor*>;

  void read_ring(int member);
  Descriptors::iterator find(const Address& from);
  void remove(Descriptors::iterator entry);

  const DescriptorTable& table_;
  std::vector<uint32_t> seen_;  // of each member's ring
  Descriptors descriptors_;
};

}  // namespace convoy::p2p
