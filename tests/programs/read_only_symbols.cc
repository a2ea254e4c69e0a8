// As a hardened system may, refuses to let libconvoy.so write to its own first segment.
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

extern "C" __attribute__((visibility("default"))) int mprotect(void* start, size_t bytes,
                                                               int access) {
  Dl_info owner{};
  if (dladdr(start, &owner) == 0 || std::strstr(owner.dli_fname, "libconvoy.so") == nullptr)
    return static_cast<int>(syscall(SYS_mprotect, start, bytes, access));
  errno = EACCES;
  return -1;
}
