#include "mpi/staging.h"

#include "base/waiter.h"
#include "gpu/copier.h"

namespace convoy::mpi {

char* Staging::lease(gpu::Device& device, uint64_t bytes, bool dense) {
  const gpu::HostBuffer& buffer = *buffers_.emplace_back(device.lease_host_buffer(bytes));
  // Buffers that are too large to keep spend most of their life in page faults.
  if (dense && !buffer.pinned && bytes >= 2 * kMiB) buffer.memory.prefer_huge_pages();
  return buffer.memory.address();
}

void Staging::add(Direction& direction, const Copy& copy, const gpu::Place& place) {
  if (copy.user.layout != nullptr) keep(copy.user.layout->shared_from_this());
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

void Staging::download(bool deferred) {
  gpu::Copier copier(true);
  for (const Copy& copy : downloads_.copies) copier.download(copy.host, copy.user, copy.bytes);
  copier.finish();
  if (filter_) filter_->before();
  const gpu::Place& target = uploads_.place;
  ordered_ = downloads_.place.on_one_device() && downloads_.place.device == target.device &&
             !target.on_several_devices;
  if (!ordered_ && deferred) ordered_ = entry_.capture(target);
}

void Staging::write_back(uint64_t most) {
  if (filter_) filter_->after();
  if (uploads_.copies.empty()) return;
  wait_until([&] { return entry_.passed(); });
  gpu::Copier copier(!ordered_);
  for (const Copy& copy : uploads_.copies) {
    copier.upload(copy.user, copy.host, std::min(copy.bytes, most));
  }
  copier.finish();
}

}  // namespace convoy::mpi
