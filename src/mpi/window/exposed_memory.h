#pragma once

#include <map>
#include <mutex>

#include "gpu/discovery/place.h"
#include "mpi/window/region.h"
#include "mpi/window/shadow.h"

namespace convoy::mpi {

// The device memory that this rank has in a window. For any thread.
class ExposedMemory {
 public:
  // It waits for the program's stream.
  Region add(gpu::Device& device, char* memory, int64_t bytes, bool is_shadowed, Waiter& waiter);
  // Nothing unless it begins there.
  std::optional<Region> find(const void* memory);
  void remove(const void* memory, Waiter& waiter);
  bool has_shadows() const { return has_shadows_; }

  // Before other ranks may access it: waits for the program's stream, and updates the shadows.
  void publish(Waiter& waiter);
  // After they have.
  void collect(Waiter& waiter);
  // If the span has a shadow, it publishes that part, and returns how far away the shadow lies.
  std::optional<int64_t> publish_part(const gpu::Span& span, Waiter& waiter);

 private:
  struct Part {
    Region region;
    std::unique_ptr<Shadow> shadow;
  };

  std::mutex mutex_;
  std::map<int64_t, Part> parts_;  // by their beginning
  gpu::Place place_;               // of them all
  std::atomic<bool> has_shadows_ = false;
};

}  // namespace convoy::mpi
