#pragma once

#include <optional>

#include "gpu/discovery/runtimes.h"
#include "gpu/memory/layout.h"

namespace convoy::gpu {

// Where some data lives.
struct Place {
  Device* device = nullptr;  // one that holds some of it; null if it is all in host memory
  bool on_host = false;      // some of it
  bool on_several_devices = false;
  bool beyond_the_host = false;  // some of it, as managed memory is not
  bool copies_lag = false;       // in some of it

  static Place of(const Location& location) {
    const bool on_host = location.device == nullptr;
    return {location.device, on_host, false, !on_host && !location.managed, location.copies_lag};
  }

  bool on_one_device() const { return device != nullptr && !on_host && !on_several_devices; }
  void include(const Place& other) {
    on_host |= other.on_host;
    beyond_the_host |= other.beyond_the_host;
    copies_lag |= other.copies_lag;
    on_several_devices |= other.on_several_devices ||
                          (device != nullptr && other.device != nullptr && device != other.device);
    if (device == nullptr) device = other.device;
  }
};

// Judges data with gaps by its two ends. Nothing if they lie in different allocations, or if
// they are the host's and what lies between may not be.
std::optional<Place> survey_ends(const void* base, const Span& span,
                                 FunctionRef<bool()> may_span_allocations);

// Addresses relative to null (MPI_BOTTOM) are free to lie anywhere, so then every run is looked at.
Place survey(const Operand& data, uint64_t bytes);

// A program that has called cudaMemcpy or cudaMemset takes it for done. Where no stream is
// followed, only this makes it so. It slows the program's later copies, so it is for data that
// Convoy moves.
void make_copies_synchronous(const Operand& data, uint64_t bytes);

// locate() for many nearby addresses.
class Locator {
 public:
  const Location& at(const void* address);

 private:
  Location last_;
};

}  // namespace convoy::gpu
