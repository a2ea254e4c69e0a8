// A queued launch may hold a collective, messages, or both. It must end when what the program has
// waited for is over, and the rest goes on in a later launch. This is how its blocks tell each
// other. tests/model/messages.pml is a model of it.
#pragma once

#include "gpu/kernels/parking.h"

namespace convoy::gpu {

template <class Gpu>
class SharedLaunch {
 public:
  explicit CONVOY_KERNEL_PART SharedLaunch(const MessageParameters& parameters) : p_(parameters) {}

  // Until the block has reported. Blocks are numbered as if the collective had kMaxBlocks.
  CONVOY_KERNEL_PART uint64_t number(unsigned block) const {
    return (Gpu::peek(p_.mailbox->launches + block) >> 1U) + 1;
  }
  // By one thread.
  CONVOY_KERNEL_PART void report(unsigned block, uint64_t launch, bool is_done) const {
    Gpu::poke(p_.mailbox->launches + block, launch << 1U | (is_done ? 1 : 0));
  }

  CONVOY_KERNEL_PART bool is_collective_over(uint64_t launch) const {
    return all(0, kMaxBlocks, [&](uint64_t word) { return word == (launch << 1U | 1U); });
  }
  CONVOY_KERNEL_PART bool are_messages_over(uint64_t launch) const {
    return all(kMaxBlocks, Gpu::blocks() - p_.first_block,
               [&](uint64_t word) { return word == (launch << 1U | 1U); });
  }
  // In the launch before, or in this one. Either shows that the awaited messages are over.
  CONVOY_KERNEL_PART bool has_suspended_collective() const {
    return !all(0, kMaxBlocks, [](uint64_t word) { return (word & 1U) != 0; });
  }

 private:
  template <class Holds>
  CONVOY_KERNEL_PART bool all(unsigned first, unsigned count, const Holds& holds) const {
    bool fails = false;
    Gpu::each_thread(
        count, [&](unsigned i) { fails |= !holds(Gpu::peek(p_.mailbox->launches + first + i)); });
    return !Gpu::any(fails);
  }

  const MessageParameters& p_;
};

}  // namespace convoy::gpu
