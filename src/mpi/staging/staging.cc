#include "mpi/staging/staging.h"

#include <utility>

#include "base/settings.h"

namespace convoy::mpi {

char* Staging::lease(gpu::Device& device, uint64_t bytes, bool dense) {
  using Use = gpu::HostBuffer::Use;
  return buffers_.emplace_back(device, bytes, dense ? Use::whole : Use::sparse).address();
}

void Staging::add(Direction& direction, const Copy& copy, const gpu::Place& place) {
  if (copy.user.layout != nullptr) keep(copy.user.layout->shared_from_this());
  if (place.copies_lag) gpu::make_copies_synchronous(copy.user, copy.bytes);
  direction.copies.push_back(copy);
  direction.place.include(place);
}

void Staging::add_download(const gpu::Operand& host, const gpu::Operand& user, uint64_t bytes,
                           const gpu::Place& place) {
  add(downloads_, {host, user, bytes}, place);
}

void Staging::add_upload(const gpu::Operand& host, const gpu::Operand& user, uint64_t bytes,
                         const gpu::Place& place) {
  add(uploads_, {host, user, bytes}, place);
}

std::optional<int> Staging::make_round_trip(FunctionRef<int()> call, Waiter& waiter) {
  gpu::Place place = downloads_.place;
  place.include(uploads_.place);
  if (!settings().device_flags || !place.on_one_device() || !place.device->facts().kernels_may_wait)
    return std::nullopt;
  gpu::RoundTrip trip(*place.device, stream_);
  for (const Copy& copy : downloads_.copies) {
    if (!trip.add_download(copy.host, copy.user, copy.bytes)) return std::nullopt;
  }
  for (const Copy& copy : uploads_.copies) {
    if (!trip.add_upload(copy.user, copy.host, copy.bytes)) return std::nullopt;
  }
  if (!place.device->kernel_trouble().empty()) return std::nullopt;
  trip.download(waiter);
  if (filter_) filter_->before();
  const int result = call();
  if (result != 0) return result;
  if (filter_) filter_->after();
  trip.upload(waiter);
  return result;
}

void Staging::download(Waiter& waiter) {
  // A persistent request's last round may have timed out.
  uploader_.reset();
  to_upload_.reset();
  gpu::Copier copier(stream_);
  for (const Copy& copy : downloads_.copies) {
    if (!is_downloaded_) copier.download(copy.host, copy.user, copy.bytes);
  }
  copier.finish(waiter);
  if (filter_) filter_->before();
  const gpu::Place& target = uploads_.place;
  const bool has_followed = downloads_.place.on_one_device() &&
                            downloads_.place.device == target.device && !target.on_several_devices;
  entry_.capture(has_followed ? gpu::Place{} : target, stream_);
}

void Staging::start_write_back(uint64_t most) {
  if (filter_) filter_->after();
  to_upload_ = most;
}

// Nothing is queued before the program's stream has come far enough, so nothing lands after a
// time-out there, and a copy from pageable memory cannot block on it.
bool Staging::is_written_back() {
  if (to_upload_) {
    if (!entry_.passed()) return false;
    // Its fence then serves the copy, or the pool's peak would depend on timing.
    entry_ = {};
    const uint64_t most = *std::exchange(to_upload_, std::nullopt);
    uploader_.emplace();
    for (const Copy& copy : uploads_.copies) {
      uploader_->upload(copy.user, copy.host, std::min(copy.bytes, most));
    }
  }
  return !uploader_ || uploader_->is_finished();
}

void Staging::await_write_back(Waiter& waiter) {
  waiter.wait_until([&] { return is_written_back(); }, [&] { return is_behind_program_stream(); });
}

}  // namespace convoy::mpi
