#include "mpi/request/host_array.h"

namespace convoy::mpi {

using Stage = PostedReceive::Stage;

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only the part in use is set
HostArray::HostArray(int count, MPI_Request* handles, Kind kind)
    : count_(count),
      handles_(handles),
      many_(count > kFew ? count : 0),
      members_(count > kFew ? many_.data() : few_.data()) {
  {
    const OrderLock lock;
    for (int i = 0; i < count; ++i) {
      HostRequest* member = HostRequests::find(handles[i]);
      members_[i] =
          member != nullptr && member->receive.stage != Stage::inactive ? member : nullptr;
      if (members_[i] == nullptr) continue;
      ++left_;
      const PostedReceive& receive = member->receive;
      needs_request_array_ |=
          receive.stage != Stage::pending &&
          (receive.stage == Stage::ended || receive.receiving || receive.error != MPI_SUCCESS ||
           (member->is_persistent && !kind.reports_each));
    }
    // With a header on its way, a test must not wait for the data, nor a wait hold its sender up.
    needs_request_array_ |= !kind.is_single_wait && World::has_unclaimed_sends();
    if (needs_request_array_) return;
    if (!kind.waits_for_all || left_ == 0 || !OrderLock::is_threaded()) {
      hold(true);
      return;
    }
  }
  await_each();
  const OrderLock lock;
  hold(true);
}

void HostArray::hold(bool is_held) {
  is_held_ = is_held;
  for (int i = 0; i < count_; ++i) {
    if (members_[i] != nullptr) members_[i]->receive.is_in_call = is_held;
  }
}

// Another thread may need to know of a receive that has ended, long before the last one has.
__attribute__((noinline)) void HostArray::await_each() {
  for (int i = 0; i < count_; ++i) {
    while (members_[i] != nullptr && members_[i]->receive.awaits_mpi())
      members_[i]->receive.advance();
  }
}

}  // namespace convoy::mpi
