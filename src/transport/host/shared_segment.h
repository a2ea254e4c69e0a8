#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "base/error.h"

namespace convoy::transport {

// Memory that the processes of one user on one node share. It is a System V segment that is marked
// for removal from the start: it needs no room in /dev/shm, and goes with its last process.
class SharedSegment {
 public:
  // What another process needs to attach.
  struct Address {
    int64_t id = -1;
    uint64_t nonce = 0;  // an id means something else in another IPC namespace
  };
  using Result = Attempt<std::unique_ptr<SharedSegment>>;

  static Result create(uint64_t bytes);
  // The creator must still hold the segment.
  static Result attach(const Address& address, uint64_t bytes);

  ~SharedSegment();
  SharedSegment(const SharedSegment&) = delete;
  SharedSegment& operator=(const SharedSegment&) = delete;

  const Address& address() const { return address_; }
  // Page-aligned, and zero at first.
  char* data() const { return data_; }

  // For pages that nobody has touched yet. Where the kernel refuses, they go where they would have.
  void prefer_numa_domain(uint64_t offset, uint64_t bytes, int domain) const;
  // It takes a system call. A process in a pid namespace that this one cannot see never seems to.
  bool creator_has_ended() const;
  void keep_mapped() { kept_ = true; }

 private:
  SharedSegment(const Address& address, char* data) : address_(address), data_(data) {}
  static Result map(const Address& address, uint64_t bytes);

  Address address_;
  char* data_;
  int creator_ = 0;
  std::atomic<bool> kept_ = false;
};

}  // namespace convoy::transport
