#pragma once

#include <utility>

#include "gpu/ccl/sycl_queue.h"

namespace convoy::gpu::ccl {

// Whether this thread is in one of the libraries. Any MPI call that it makes is then the library's.
bool inside_ccl();

// One rank's communicator of a vendor's library. With NCCL and RCCL no call waits for another rank.
// Failures throw an Error.
class Communicator {
 public:
  // One rank makes this, and gives it to the others.
  static Id new_id(const Library& library, Device* device);

  // Collective. The device is null for host memory.
  Communicator(const Library& library, Device* device, const Id& id, int rank, int ranks,
               std::unique_ptr<SyclQueue> queue = nullptr);
  // Aborts it, unless it has been closed.
  ~Communicator();
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  // Then it ignores the stream of a call, whose earlier work must be complete.
  bool has_own_queue() const { return queue_ != nullptr; }

  // After its making and after each call or group, this must be true before the communicator or
  // the stream is used again. Failures of the network show only here.
  bool is_settled();
  // Waits for that. `check` may throw to end the wait.
  void settle(Waiter& waiter, FunctionRef<void()> check = [] {});

  // Counts are in elements, and for the last two, of one rank's block.
  void all_reduce(const void* from, void* to, size_t count, Reduction how, Handle stream);
  void reduce(const void* from, void* to, size_t count, Reduction how, int root, Handle stream);
  void broadcast(void* data, size_t bytes, int root, Handle stream);
  void reduce_scatter(const void* from, void* to, size_t count, Reduction how, Handle stream);
  void all_gather(const void* from, void* to, size_t bytes, Handle stream);

  // Only if the library has streams. `messages` calls the two below.
  void group(FunctionRef<void()> messages);
  void send(const void* data, size_t bytes, int peer, Handle stream);
  void receive(void* data, size_t bytes, int peer, Handle stream);

  // Collective.
  void close(Waiter& waiter);

 private:
  Handle queue_or(Handle stream) const { return queue_ ? queue_->handle() : stream; }

  const Library& library_;
  Device* device_;
  std::unique_ptr<SyclQueue> queue_;
  Handle handle_ = nullptr;
};

}  // namespace convoy::gpu::ccl
