// Hands file descriptors to other processes of the job, which unlike pidfd_getfd needs no right to
// trace. The socket's name is abstract, and so goes with the process. Only a process of the same
// user gets one, and only with the secret of a claim.
#pragma once

#include <cstdint>

#include "base/error.h"

namespace convoy::transport {

// It travels as plain bytes, by ways that only the job can read.
struct DescriptorClaim {
  uint64_t socket : 20;  // its name, which Linux has picked
  uint64_t secret : 44;  // 0 if there is none
};

// Takes the descriptor over. The progress thread hands it out.
Attempt<DescriptorClaim> offer_descriptor(int descriptor);
// Closes it.
void withdraw_descriptor(const DescriptorClaim& claim);
// The caller closes it.
Attempt<int> fetch_descriptor(const DescriptorClaim& claim);

}  // namespace convoy::transport
