#pragma once

#include <list>
#include <vector>

#include "gpu/discovery/place.h"
#include "gpu/host_buffer.h"

namespace convoy::gpu {

// Copies between host memory and a program's memory of any kind and layout.
class Copier {
 public:
  // Its first copy on each GPU waits for that stream.
  explicit Copier(const ProgramStream& followed = ProgramStream::none()) : followed_(followed) {}
  // Abandons the copies that a failure has left. It must go before their buffers do.
  ~Copier();
  Copier(Copier&&) = default;
  Copier& operator=(Copier&&) = delete;

  void download(const Operand& host, const Operand& user, uint64_t bytes);
  void upload(const Operand& user, const Operand& host, uint64_t bytes);
  // The copies are complete only once one of these has seen them so.
  bool is_finished();
  void finish(Waiter& waiter);
  // Likewise, but leaves out those that have not begun.
  void stop(Waiter& waiter);

 private:
  struct Stream {
    Device* device;
    QueueLease queue;
    Pool<Fence>::Lease end;  // of its copies, once they are all queued
  };
  // Data with gaps at the host's end crosses the link packed, through one of these.
  struct Bounce {
    HostBuffer buffer;
    Operand unpack_to;
    uint64_t unpack_bytes;
  };

  struct Backlog {
    Device* device;
    Operand to;
    Operand from;
    uint64_t bytes;
    bool uploading;
  };

  void copy(const Operand& to, const Operand& from, uint64_t bytes, bool uploading);
  void start_bounces();
  bool have_arrived();
  void bounce(Device& device, const Operand& to, const Operand& from, uint64_t bytes,
              bool uploading);
  void move(Device& device, const Operand& to, const Operand& from, uint64_t bytes);
  GpuQueue& queue_of(Device& device);

  ProgramStream followed_;
  std::vector<Stream> streams_;
  std::vector<Bounce> bounces_;
  uint64_t bounce_bytes_ = 0;
  std::list<Backlog> backlog_;  // until the bounces before are over
  Work work_;
};

}  // namespace convoy::gpu
