#include "gpu/gpu_queue.h"

#include "gpu/device.h"

namespace convoy::gpu {

GpuQueue::GpuQueue(Device& device) : device_(device), batcher_(device) {}

void GpuQueue::create(bool urgent) {
  device_.require(&Context::create_stream, stream_, urgent);
  for (Handle& event : events_) device_.require(&Context::create_event, event);
}

GpuQueue::~GpuQueue() {
  if (!device_.alive()) return;
  for (Handle event : events_) {
    if (event != nullptr) device_.attempt(&Context::destroy_event, event);
  }
  if (stream_ != nullptr) device_.attempt(&Context::destroy_stream, stream_);
}

Ticket GpuQueue::mark() {
  device_.require(&Context::record, event_of(marked_ + 1), stream_);
  unmarked_work_ = false;
  return ++marked_;
}

void GpuQueue::disown_work() {
  unmarked_work_ = false;
  reached_ = marked_;
}

bool GpuQueue::reached(Ticket ticket) {
  if (ticket <= reached_) return true;
  bool happened = false;
  device_.require(&Context::query, event_of(ticket), happened);
  if (happened) reached_ = ticket;
  return happened;
}

void GpuQueue::follow(const ProgramStream& stream) {
  if (stream.takes_kernels_of(device_)) {
    device_.require(&Context::record, events_[0], stream.handle_for(device_));
    device_.require(&Context::wait, stream_, events_[0]);
  } else if (!stream.is_none()) {
    stream.owner()->lease_fence(stream.handle_for(device_))->hold_up(stream_, device_);
    device_.require(&Context::record, events_[0], stream_);
  }
}

// An event that was never recorded counts as having happened.
bool GpuQueue::is_behind_program_stream() {
  bool happened = false;
  device_.require(&Context::query, events_[0], happened);
  return !happened;
}

void GpuQueue::copy(void* to, const void* from, uint64_t bytes) {
  unmarked_work_ = true;
  device_.copy(to, from, bytes, stream_);
}

void GpuQueue::copy_by_runs(const Operand& to, const Operand& from, uint64_t bytes) {
  unmarked_work_ = true;
  batcher_.copy_by_runs(to, from, bytes, stream_);
}

void GpuQueue::run(const Work& work) {
  unmarked_work_ |= !work.pieces.empty();
  batcher_.run(work, stream_,
               [&](const Operand& operand) { return device_.tables().end_for(operand, stream_); });
}

}  // namespace convoy::gpu
