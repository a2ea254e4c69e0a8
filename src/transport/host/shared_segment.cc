#include "transport/host/shared_segment.h"

#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <vector>

#include "base/numbers.h"

namespace convoy::transport {
namespace {

SharedSegment::Result refused(const char* call) {
  const char* cause = std::strerror(errno);
  return {nullptr, text(call, ": ", cause)};
}

}  // namespace

SharedSegment::Result SharedSegment::map(const Address& address, uint64_t bytes) {
  void* data = shmat(static_cast<int>(address.id), nullptr, 0);
  if (data == MAP_FAILED) return refused("shmat");
  madvise(data, bytes, MADV_DONTFORK);
  return {std::unique_ptr<SharedSegment>(new SharedSegment(address, static_cast<char*>(data))), {}};
}

// The nonce follows the data.
SharedSegment::Result SharedSegment::create(uint64_t bytes) {
  const uint64_t nonce = mix(getpid(), std::chrono::steady_clock::now().time_since_epoch().count());
  const int id = shmget(IPC_PRIVATE, bytes + sizeof nonce, IPC_CREAT | SHM_NORESERVE | 0600);
  if (id < 0) return refused("shmget");
  Result result = map({id, nonce}, bytes);
  // Linux still lets others attach.
  shmctl(id, IPC_RMID, nullptr);
  if (result.value) std::memcpy(result.value->data() + bytes, &nonce, sizeof nonce);
  return result;
}

SharedSegment::Result SharedSegment::attach(const Address& address, uint64_t bytes) {
  shmid_ds status{};
  if (shmctl(static_cast<int>(address.id), IPC_STAT, &status) != 0) return refused("shmctl");
  if (status.shm_segsz == bytes + sizeof address.nonce) {
    Result result = map(address, bytes);
    if (result.value) result.value->creator_ = status.shm_cpid;
    if (!result.value ||
        std::memcmp(result.value->data() + bytes, &address.nonce, sizeof address.nonce) == 0) {
      return result;
    }
  }
  return {nullptr, "the ranks are in different IPC namespaces"};
}

void SharedSegment::prefer_numa_domain(uint64_t offset, uint64_t bytes, int domain) const {
  constexpr int kBits = 8 * sizeof(long);
  std::vector<unsigned long> mask(domain / kBits + 2);
  mask[domain / kBits] = 1UL << (domain % kBits);
  syscall(SYS_mbind, data_ + offset, bytes, MPOL_PREFERRED, mask.data(), mask.size() * kBits, 0);
}

bool SharedSegment::creator_has_ended() const {
  return creator_ > 0 && kill(creator_, 0) != 0 && errno == ESRCH;
}

SharedSegment::~SharedSegment() {
  if (!kept_) shmdt(data_);
}

}  // namespace convoy::transport
