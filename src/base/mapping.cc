#include "base/mapping.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstring>

#include "base/error.h"
#include "base/words.h"

namespace convoy {

Mapping::Mapping(uint64_t bytes)
    : address_(static_cast<char*>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))),
      bytes_(bytes) {
  if (address_ == MAP_FAILED) {
    const char* cause = std::strerror(errno);
    fail("cannot map ", format_bytes(bytes), " of host memory: ", cause);
  }
  // After a fork, copy-on-write would part the program from pages that a GPU has pinned.
  madvise(address_, bytes, MADV_DONTFORK);
}

void Mapping::prefer_huge_pages() const { madvise(address_, bytes_, MADV_HUGEPAGE); }

Mapping::~Mapping() { munmap(address_, bytes_); }

}  // namespace convoy
