#include "gpu/host/other_process.h"

#include <sys/uio.h>

#include <cerrno>

#include "base/numbers.h"

namespace convoy::gpu {
namespace {

// One call moves at most 2 GiB, and stops short at a page that it cannot reach.
int cross(decltype(&process_vm_readv) call, int pid, const void* own, const void* theirs,
          uint64_t bytes) {
  for (int64_t done = 0; static_cast<uint64_t>(done) < bytes;) {
    const iovec here{displace(own, done), bytes - done};
    const iovec there{displace(theirs, done), bytes - done};
    const ssize_t moved = call(pid, &here, 1, &there, 1, 0);
    if (moved <= 0) return moved < 0 ? errno : EFAULT;
    done += moved;
  }
  return 0;
}

}  // namespace

int read_from_process(int pid, void* to, const void* from, uint64_t bytes) {
  return cross(process_vm_readv, pid, to, from, bytes);
}

int write_to_process(int pid, void* to, const void* from, uint64_t bytes) {
  return cross(process_vm_writev, pid, from, to, bytes);
}

}  // namespace convoy::gpu
