#include "gpu/copy/copier.h"

#include <cstring>

#include "gpu/host/host_queue.h"

namespace convoy::gpu {
namespace {

constexpr uint64_t kLargestBounce = 8 * kMiB;

}  // namespace

Copier::~Copier() {
  for (Stream& stream : streams_) {
    if (stream.end) stream.device->abandon(std::move(stream.end));
  }
  streams_.clear();
}

GpuQueue& Copier::queue_of(Device& device) {
  for (const Stream& stream : streams_) {
    if (stream.device == &device && !stream.end) return *stream.queue;
  }
  streams_.push_back({&device, device.lease_queue(true), {}});
  streams_.back().queue->follow(followed_);
  return *streams_.back().queue;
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
  if (place.copies_lag) make_copies_synchronous(uploading ? to : from, bytes);
  if (place.on_one_device() && (to.layout != nullptr || from.layout != nullptr)) {
    const Operand& host = uploading ? from : to;
    char* pinned =
        host.layout != nullptr ? nullptr : address_for_kernels(*place.device, host.address);
    if (pinned != nullptr) {
      return move(*place.device, uploading ? to : Operand{pinned},
                  uploading ? Operand{pinned} : from, bytes);
    }
    backlog_.push_back({place.device, to, from, bytes, uploading});
    return start_bounces();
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

void Copier::move(Device& device, const Operand& to, const Operand& from, uint64_t bytes) {
  work_.clear();
  work_.add_copy(to, from, bytes);
  queue_of(device).run(work_);
}

void Copier::start_bounces() {
  while (!backlog_.empty()) {
    Backlog& next = backlog_.front();
    const uint64_t bytes = std::min(next.bytes, kLargestBounce);
    if (bounce_bytes_ + bytes > 2 * kLargestBounce) return;
    bounce(*next.device, next.to, next.from, bytes, next.uploading);
    next.to.skip(bytes);
    next.from.skip(bytes);
    next.bytes -= bytes;
    if (next.bytes == 0) backlog_.pop_front();
  }
}

void Copier::bounce(Device& device, const Operand& to, const Operand& from, uint64_t bytes,
                    bool uploading) {
  HostBuffer buffer(device, bytes, HostBuffer::Use::bounce);
  char* host = buffer.address();
  char* pinned = address_for_kernels(device, host);
  if (pinned == nullptr) return queue_of(device).copy_by_runs(to, from, bytes);

  bounces_.push_back({std::move(buffer), to, uploading ? 0 : bytes});
  bounce_bytes_ += bytes;
  if (!uploading) return move(device, {pinned}, from, bytes);
  copy_on_host({host}, from, bytes);
  move(device, to, {pinned}, bytes);
}

bool Copier::have_arrived() {
  for (Stream& stream : streams_) {
    if (stream.end) continue;
    // Thousands of requests may have copies under way, and must not each hold a stream.
    stream.end = followed_.is_none() ? stream.queue.hand_over()
                                     : stream.device->lease_fence(stream.queue->stream());
  }
  for (; !streams_.empty(); streams_.pop_back()) {
    if (!streams_.back().end->reached()) return false;
    if (streams_.back().queue) streams_.back().queue->disown_work();
  }
  for (const Bounce& bounce : bounces_) {
    copy_on_host(bounce.unpack_to, {bounce.buffer.address()}, bounce.unpack_bytes);
  }
  bounces_.clear();
  bounce_bytes_ = 0;
  return true;
}

bool Copier::is_finished() {
  if (have_arrived()) start_bounces();
  return streams_.empty();
}

void Copier::stop(Waiter& waiter) {
  backlog_.clear();
  finish(waiter);
}

void Copier::finish(Waiter& waiter) {
  const auto is_held_up = [&] {
    const QueueLease& queue = streams_.back().queue;
    return queue && queue->is_behind_program_stream();
  };
  for (; !streams_.empty(); start_bounces()) {
    waiter.wait_until([&] { return have_arrived(); }, is_held_up);
  }
}

}  // namespace convoy::gpu
