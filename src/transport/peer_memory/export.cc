#include "transport/peer_memory/export.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

namespace convoy::transport {

std::string Export::make(gpu::Device& device, void* base) {
  pid_ = getpid();
  return device.share(base, handle_);
}

gpu::RegionAttempt Export::open(gpu::Device& device, uint64_t bytes) const {
  if (!has_descriptor()) return device.open(handle_, bytes);
  // Since Linux 5.6, and with the same numbers on every architecture.
  constexpr long kPidfdOpen = 434;
  constexpr long kPidfdGetfd = 438;
  Export own = *this;
  const auto maker = static_cast<int>(syscall(kPidfdOpen, pid_, 0));
  own.handle_.descriptor =
      maker < 0 ? -1 : static_cast<int>(syscall(kPidfdGetfd, maker, handle_.descriptor, 0));
  const int cause = errno;
  if (maker >= 0) close(maker);
  if (!own.has_descriptor()) return {nullptr, text("pidfd_getfd: ", std::strerror(cause))};
  const std::unique_ptr<Export, void (*)(Export*)> closer(&own,
                                                          [](Export* copy) { copy->withdraw(); });
  return device.open(own.handle_, bytes);
}

void Export::withdraw() {
  if (has_descriptor()) close(std::exchange(handle_.descriptor, -1));
}

}  // namespace convoy::transport
