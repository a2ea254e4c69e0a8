#pragma once

#include "gpu/context.h"

namespace convoy::gpu {

class Device;

// The stream of the program's whose earlier work a call waits for.
class ProgramStream {
 public:
  // As CONVOY_STREAM has it.
  ProgramStream() = default;
  // That of each GPU which holds some of the call's data.
  static ProgramStream default_stream() { return {Kind::default_stream, nullptr, nullptr}; }
  // The calling thread's own, likewise.
  static ProgramStream per_thread(Handle handle) { return {Kind::per_thread, handle, nullptr}; }
  static ProgramStream none() { return {Kind::none, nullptr, nullptr}; }
  static ProgramStream named(Handle handle, Device& owner) { return {Kind::named, handle, &owner}; }

  bool operator==(const ProgramStream& other) const {
    return kind_ == other.kind_ && handle_ == other.handle_ && owner_ == other.owner_;
  }
  bool is_none() const;
  // Null unless it is the per-thread one.
  Handle per_thread_handle() const { return kind_ == Kind::per_thread ? handle_ : nullptr; }
  // Null unless it is named.
  Device* owner() const { return owner_; }
  // For data on this device, unless it is none.
  Device& owner_for(Device& device) const { return owner_ != nullptr ? *owner_ : device; }
  Handle handle_for(const Device& device) const;
  // Whether the device's kernels may go into the stream itself.
  bool takes_kernels_of(const Device& device) const {
    return !is_none() && (owner_ == nullptr || owner_ == &device);
  }
  // Whether a named one is being captured in a graph, so that nobody can wait for it.
  bool is_capturing() const;

 private:
  enum class Kind : uint8_t { usual, default_stream, per_thread, none, named };

  ProgramStream(Kind kind, Handle handle, Device* owner)
      : kind_(kind), handle_(handle), owner_(owner) {}

  Kind kind_ = Kind::usual;
  Handle handle_ = nullptr;
  Device* owner_ = nullptr;
};

}  // namespace convoy::gpu
