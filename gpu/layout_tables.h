#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "base/pool.h"
#include "gpu/context.h"
#include "gpu/host_buffer.h"
#include "gpu/memory/layout.h"

namespace convoy::gpu {

class Fence;

// One device's copies of the layouts that its kernels have followed. Each is kept for as long as
// its layout lives, in device memory up to a cap, and else in pinned memory.
class LayoutTables {
 public:
  explicit LayoutTables(Device& device);
  ~LayoutTables();
  LayoutTables(const LayoutTables&) = delete;
  LayoutTables& operator=(const LayoutTables&) = delete;

  // For a kernel that goes into the stream next. Nothing if there is no room.
  std::optional<MoveEnd> end_for(const Operand& operand, Handle stream);
  // Likewise, without any work. Nothing unless the device has the layout already.
  std::optional<MoveEnd> resident_end_for(const Operand& operand);
  // For a copy that the caller keeps.
  static std::vector<char> bytes_of(const Layout& layout);
  static MoveEnd end_with(const Operand& operand, const char* copy);
  void clear();

 private:
  struct Copy;

  std::unique_ptr<Copy> make_copy(const Layout& layout);
  Lease take_device_memory(uint64_t bytes);
  void forget_dead_layouts();

  Device& device_;
  SlabPool memory_;
  std::mutex mutex_;
  std::unordered_map<const Layout*, std::unique_ptr<Copy>> copies_;
  size_t copies_after_sweep_ = 0;
  uint64_t bytes_since_sweep_ = 0;
};

}  // namespace convoy::gpu
