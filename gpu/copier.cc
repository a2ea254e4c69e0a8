#include "gpu/copier.h"

#include <cstring>

#include "gpu/host/host_queue.h"

namespace convoy::gpu {
namespace {

constexpr uint64_t kLargestBounce = 8 * kMiB;

}  // namespace

Copier::~Copier() {
  for (Stream& stream : streams_) {
    try {
      if (stream.busy) stream.queue->drain();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a failed GPU copies no more
    }
  }
}

GpuQueue& Copier::queue_of(Device& device) {
  auto stream = std::find_if(streams_.begin(), streams_.end(),
                             [&](const Stream& s) { return s.device == &device; });
  if (stream == streams_.end()) {
    stream = streams_.insert(stream, {&device, device.lease_queue(), false});
    if (follows_default_stream_) stream->queue->follow_default_stream();
  }
  stream->busy = true;
  return *stream->queue;
}

void Copier::download(const Operand& host, const Operand& user, uint64_t bytes) {
  copy(host, user, bytes, false);
}

void Copier::upload(const Operand& user, const Operand& host, uint64_t bytes) {
  copy(user, host, bytes, true);
}

void Copier::copy(const Operand& to, const Operand& from, uint64_t bytes, bool uploading) {
  if (bytes == 0) return;
  const Place place = survey(uploading ? to : from, bytes);
  if (place.device == nullptr) return copy_on_host(to, from, bytes);
  if (place.on_one_device() && (to.layout != nullptr || from.layout != nullptr)) {
    for (uint64_t done = 0; done < bytes; done += kLargestBounce) {
      bounce(*place.device, to.after(done), from.after(done),
             std::min(kLargestBounce, bytes - done), uploading);
    }
    return;
  }
  Locator locator;
  each_common_run(to, from, bytes, [&](char* target, const char* source, uint64_t length) {
    Device* device =
        place.on_one_device() ? place.device : locator.at(uploading ? target : source).device;
    if (device == nullptr) {
      std::memcpy(target, source, length);
    } else {
      queue_of(*device).copy(target, source, length);
    }
  });
}

void Copier::bounce(Device& device, const Operand& to, const Operand& from, uint64_t bytes,
                    bool uploading) {
  if (bounce_bytes_ + bytes > 2 * kLargestBounce) finish();
  GpuQueue& queue = queue_of(device);
  auto lease = device.lease_host_buffer(bytes);
  if (!lease->pinned) return queue.copy_by_runs(to, from, bytes);

  const HostBuffer& buffer = *lease;
  bounces_.push_back({std::move(lease), to, uploading ? 0 : bytes});
  bounce_bytes_ += bytes;
  work_.clear();
  if (uploading) {
    copy_on_host({buffer.memory.address()}, from, bytes);
    work_.add_copy(to, {buffer.pinned->address()}, bytes);
  } else {
    work_.add_copy({buffer.pinned->address()}, from, bytes);
  }
  queue.run(work_);
}

void Copier::finish() {
  for (Stream& stream : streams_) {
    if (stream.busy) stream.queue->drain();
    stream.busy = false;
  }
  for (const Bounce& bounce : bounces_) {
    copy_on_host(bounce.unpack_to, {bounce.buffer->memory.address()}, bounce.unpack_bytes);
  }
  bounces_.clear();
  bounce_bytes_ = 0;
}

}  // namespace convoy::gpu
