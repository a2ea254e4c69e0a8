// What the ranks of a window ask of each other.
#pragma once

#include <cstring>
#include <memory>
#include <string_view>

#include "gpu/host_buffer.h"
#include "rma/update.h"

namespace convoy::rma {

// What a rank counts, for others to wait for or for itself.
enum class Counter : uint8_t { fences, posts, completions, barriers };

// It travels as plain bytes.
struct Header {
  enum class Kind : uint8_t {
    reply,
    layout,  // of the sender's later accesses. It gets no reply.
    access,  // to `bytes` of data at `address`, after the first `packed` if it `has_layout`
    lock,
    unlock,
    await,   // until the `counter` has reached `count`
    signal,  // raises the `counter`. It gets no reply.
    share,   // the allocation at `address`
    unmap,   // all that the sender has shared
  };

  Kind kind = Kind::reply;
  bool has_layout = false;
  bool fetches = false;
  bool is_exclusive = false;
  Counter counter{};
  Update update{};
  uint64_t count = 0;
  char* address = nullptr;
  uint64_t packed = 0;
  uint64_t bytes = 0;
  uint64_t id = 0;  // of a request, and of its reply
  uint64_t payload_bytes = 0;
};

// Host memory, pinned for the device unless that is null.
class Payload {
 public:
  Payload() = default;
  Payload(gpu::Device* device, uint64_t bytes) : bytes_(bytes) {
    if (bytes == 0) return;
    if (device == nullptr) {
      memory_.reset(new char[bytes]);
    } else {
      const auto buffer = std::make_shared<gpu::HostBuffer>(*device, bytes);
      memory_ = {buffer, buffer->address()};
    }
  }
  static Payload copy_of(const void* data, uint64_t bytes) {
    Payload copy(nullptr, bytes);
    std::memcpy(copy.data(), data, bytes);
    return copy;
  }

  char* data() const { return memory_.get(); }
  uint64_t bytes() const { return bytes_; }

 private:
  std::shared_ptr<char[]> memory_;
  uint64_t bytes_ = 0;
};

struct Message {
  int rank = 0;  // at the other end
  Header header;
  Payload payload;
};

}  // namespace convoy::rma
