#pragma once

#include <algorithm>
#include <atomic>
#include <cstring>

#include "transport/node.h"

namespace convoy::rma {

// A stream of bytes from one process to another, in memory that they share. It begins as zeros.
class ByteRing {
 public:
  struct Cursors {
    alignas(transport::kApart) std::atomic<uint64_t> written;
    alignas(transport::kApart) std::atomic<uint64_t> read;
  };

  ByteRing(char* memory, uint64_t bytes)
      : cursors_(reinterpret_cast<Cursors*>(memory)),
        data_(memory + sizeof(Cursors)),
        capacity_(bytes - sizeof(Cursors)) {}

  // These two return how many bytes they could move.
  uint64_t write(const char* from, uint64_t bytes) {
    return move(
        cursors_->written, cursors_->read + capacity_, bytes,
        [&](char* ring, uint64_t done, uint64_t more) { std::memcpy(ring, from + done, more); });
  }
  uint64_t read(char* to, uint64_t bytes) {
    return move(cursors_->read, cursors_->written, bytes,
                [&](const char* ring, uint64_t done, uint64_t more) {
                  std::memcpy(to + done, ring, more);
                });
  }

 private:
  template <class Copy>
  uint64_t move(std::atomic<uint64_t>& cursor, uint64_t limit, uint64_t bytes, const Copy& copy) {
    const uint64_t start = cursor.load(std::memory_order_relaxed);
    bytes = std::min(bytes, limit - start);
    if (bytes == 0) return 0;
    const uint64_t first = std::min(bytes, capacity_ - start % capacity_);
    copy(data_ + start % capacity_, 0, first);
    copy(data_, first, bytes - first);
    cursor.store(start + bytes, std::memory_order_release);
    return bytes;
  }

  Cursors* cursors_;
  char* data_;
  uint64_t capacity_;
};

}  // namespace convoy::rma
