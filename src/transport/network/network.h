#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "gpu/device.h"

namespace convoy::transport {

// Device memory that a network has been told about.
struct Registration {
  gpu::Device* device;
  void* handle;
};

// A message on its way.
struct Message {
  uintptr_t request = 0;  // 0 once it is complete
  int peer = 0;
  gpu::Device* device = nullptr;  // if its buffer is on one
};

// Tagged messages between the processes of a job, which are numbered as in MPI_COMM_WORLD. Those
// with the same ends and tag match in order. No call waits, and a failure throws an Error.
class Network {
 public:
  virtual ~Network() = default;

  // Whether a thread that must not call MPI may use it.
  virtual bool works_without_mpi() const = 0;
  virtual bool takes_memory_of(gpu::Vendor vendor) const = 0;
  // Null if it cannot move that memory.
  virtual std::shared_ptr<Registration> register_memory(gpu::Device& device, void* address,
                                                        uint64_t bytes) = 0;

  // `memory` is null for host memory.
  virtual Message send(int peer, int tag, const void* data, uint64_t bytes,
                       const Registration* memory) = 0;
  virtual Message receive(int peer, int tag, void* data, uint64_t bytes,
                          const Registration* memory) = 0;
  virtual void progress() = 0;
  virtual bool is_complete(Message& message) = 0;
  // Cancels what can be. The buffer may still be in use afterwards.
  virtual void drop(Message& message) = 0;
  // Who has sent a message with this tag that nothing has received.
  virtual std::optional<int> probe(int tag) = 0;
};

}  // namespace convoy::transport
