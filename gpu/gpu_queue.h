#pragma once

#include <array>

#include "gpu/batcher.h"
#include "gpu/program_stream.h"
#include "gpu/queue.h"

namespace convoy::gpu {

class Device;

// A stream of one GPU.
class GpuQueue final : public Queue {
 public:
  explicit GpuQueue(Device& device);
  ~GpuQueue() override;
  // Apart from the constructor, so that the destructor clears up after a failure.
  void create(bool urgent);

  void run(const Work& work) override;
  Ticket mark() override;
  bool reached(Ticket ticket) override;

  // Later work waits for what the program has queued there so far.
  void follow(const ProgramStream& stream);
  bool is_behind_program_stream() override;
  // Either end may be pageable host memory, which run() cannot reach.
  void copy(void* to, const void* from, uint64_t bytes);
  void copy_by_runs(const Operand& to, const Operand& from, uint64_t bytes);
  // For a vendor's library.
  Handle stream() const { return stream_; }
  Device& device() const { return device_; }

  // Whether it has been given work that has not been seen to finish.
  bool is_busy() const { return unmarked_work_ || reached_ < marked_; }
  // Somebody else sees to that.
  void disown_work();

 private:
  Handle event_of(Ticket ticket) const { return events_[1 + ticket % (events_.size() - 1)]; }

  Device& device_;

  Handle stream_ = nullptr;
  // The first is for the program's stream, and the rest are a ring for marks. A mark whose event
  // has been used again is merely seen to be reached a little later.
  std::array<Handle, 9> events_{};
  Ticket marked_ = kAlreadyDone;
  Ticket reached_ = kAlreadyDone;
  bool unmarked_work_ = false;

  Batcher batcher_;
};

}  // namespace convoy::gpu
