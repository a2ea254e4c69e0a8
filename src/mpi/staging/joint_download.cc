#include "mpi/staging/joint_download.h"

namespace convoy::mpi {

JointDownload::~JointDownload() {
  for (Staging* member : members_) member->is_downloaded_ = false;
}

void JointDownload::add(Staging& staging) {
  const Staging::Direction& own = staging.downloads_;
  if (own.copies.size() != 1 || !own.place.on_one_device()) return;
  if (!members_.empty() && (own.place.device != members_[0]->downloads_.place.device ||
                            !(staging.stream_ == members_[0]->stream_)))
    return;
  const Staging::Copy& copy = own.copies[0];
  char* pinned = gpu::address_for_kernels(*own.place.device, copy.host.address);
  if (pinned == nullptr || copy.host.layout != nullptr || copy.bytes >= kMiB) return;
  work_.add_copy({pinned}, copy.user, copy.bytes);
  members_.push_back(&staging);
}

void JointDownload::run(Waiter& waiter) {
  if (members_.size() < 2) return;
  const gpu::QueueLease queue = members_[0]->downloads_.place.device->lease_queue(true);
  queue->follow(members_[0]->stream_);
  queue->run(work_);
  queue->drain(waiter);
  for (Staging* member : members_) member->is_downloaded_ = true;
}

}  // namespace convoy::mpi
