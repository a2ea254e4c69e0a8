#pragma once

#include "gpu/discovery/place.h"
#include "gpu/host_buffer.h"
#include "gpu/launch/parking_kernel.h"

namespace convoy::gpu {

// The copies around one small, blocking call on the host, in a single launch: the kernel downloads,
// waits for the host's word, and uploads. Neither a copy nor an event goes through the driver.
class RoundTrip {
 public:
  // One block does it all.
  static constexpr uint64_t kMaxBytes = 64 * kKiB;

  RoundTrip(Device& device, const ProgramStream& stream);
  // The kernel uploads nothing if it has yet to begin. This must go before the buffers do.
  ~RoundTrip();
  RoundTrip(const RoundTrip&) = delete;
  RoundTrip& operator=(const RoundTrip&) = delete;

  // The downloads come first. Both return false if the kernel cannot make the copy. The program's
  // end must lie on the device, and the host's in a HostBuffer.
  bool add_download(const Operand& host, const Operand& user, uint64_t bytes);
  bool add_upload(const Operand& user, const Operand& host, uint64_t bytes);

  // Whichever of these launches the kernel has it follow the program's stream.
  void download(Waiter& waiter);
  void upload(Waiter& waiter);

 private:
  struct Words {
    char reports[ParkingKernel::kPinnedBytes];
    alignas(kCacheLine) uint64_t downloaded;
    alignas(kCacheLine) uint64_t answer;
  };

  Words& words() const { return *reinterpret_cast<Words*>(pinned_.address()); }
  bool add(char* from, char* to, uint64_t bytes);
  void launch(uint32_t patience);
  Handle own_stream();
  Handle launch_stream();
  bool is_behind_program_stream() const;

  Device& device_;
  ProgramStream stream_;
  HostBuffer pinned_;
  char* pinned_for_kernels_;
  StageParameters parameters_{};
  uint64_t bytes_ = 0;
  QueueLease queue_;
  ParkingKernel kernel_;
};

}  // namespace convoy::gpu
