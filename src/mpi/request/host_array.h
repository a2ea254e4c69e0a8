#pragma once

#include "mpi/request/host_requests.h"

namespace convoy::mpi {

// The array of one Wait or Test call that goes to MPI as it is, with the receives in it that may
// get a header. It answers to the same two functions as a RequestArray.
class HostArray {
 public:
  // What matters of the function.
  struct Kind {
    bool reports_each;  // MPI gives a status even for a request that it takes for inactive
    bool is_single_wait;
    bool waits_for_all;
  };

  // Unless it needs a RequestArray, the receives become this thread's for the time of MPI's call.
  HostArray(int count, MPI_Request* handles, Kind kind);
  ~HostArray() {
    if (left_ == 0 || !is_held_) return;
    const OrderLock lock;
    hold(false);
  }
  HostArray(const HostArray&) = delete;
  HostArray& operator=(const HostArray&) = delete;

  bool is_empty() const { return left_ == 0; }
  // Whether one needs more than MPI's call can do for it.
  bool needs_request_array() const { return needs_request_array_; }

  void arrive(int index, const MPI_Status& status, int error) {
    HostRequest* member = members_[index];
    if (member == nullptr || !member->receive.awaits_mpi()) return;
    const OrderLock lock;
    if (!member->receive.end_plainly(status, error)) return member->receive.end(status, error);
    HostRequests::retire(*member, handles_[index]);
    members_[index] = nullptr;
    --left_;
  }
  int complete(int index, MPI_Status& status, int error) {
    HostRequest* member = std::exchange(members_[index], nullptr);
    if (member == nullptr) return error;
    --left_;
    return finish_host_receive(member->function, member->receive, status, error,
                               [&] { HostRequests::retire(*member, handles_[index]); });
  }

 private:
  static constexpr int kFew = 64;

  void hold(bool is_held);
  void await_each();

  int count_;
  MPI_Request* handles_;
  std::array<HostRequest*, kFew> few_;
  std::vector<HostRequest*> many_;
  HostRequest** members_;  // null for any other request
  int left_ = 0;
  bool is_held_ = false;
  bool needs_request_array_ = false;
};

}  // namespace convoy::mpi
