#pragma once

#include <vector>

#include "gpu/place.h"

namespace convoy::gpu {

// Copies between host memory and a program's memory of any kind and layout.
class Copier {
 public:
  // If it is to follow the default stream, its first copy on each GPU waits for that GPU's.
  explicit Copier(bool follows_default_stream) : follows_default_stream_(follows_default_stream) {}
  // Waits for the copies that a failure left behind, whose buffers may be about to go.
  ~Copier();
  Copier(const Copier&) = delete;
  Copier& operator=(const Copier&) = delete;

  void download(const Operand& host, const Operand& user, uint64_t bytes);
  void upload(const Operand& user, const Operand& host, uint64_t bytes);
  // The copies are complete only after this.
  void finish();

 private:
  struct Stream {
    Device* device;
    Pool<GpuQueue>::Lease queue;
    bool busy;
  };
  // Data with gaps crosses the link packed, through one of these.
  struct Bounce {
    Pool<HostBuffer>::Lease buffer;
    Operand unpack_to;
    uint64_t unpack_bytes;
  };

  void copy(const Operand& to, const Operand& from, uint64_t bytes, bool uploading);
  void bounce(Device& device, const Operand& to, const Operand& from, uint64_t bytes,
              bool uploading);
  GpuQueue& queue_of(Device& device);

  bool follows_default_stream_;
  std::vector<Stream> streams_;
  std::vector<Bounce> bounces_;
  uint64_t bounce_bytes_ = 0;
  Work work_;
};

}  // namespace convoy::gpu
