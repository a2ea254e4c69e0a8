#include "mpi/request/host_requests.h"

#include <utility>

#include "mpi/comm/communicator.h"
#include "mpi/comm/record.h"
#include "mpi/matching/round.h"

namespace convoy::mpi {
namespace {

void record_transfer(Function function, const PostedReceive& receive) {
  receive.check_transfer();
  if (!receive.receiving) return;
  MessageTotals totals;
  totals.add_received(receive.receiving->detour(), receive.receiving->wanted());
  Record({function, receive.comm()}).close(totals);
}

class HostReceive final : public Operation {
 public:
  HostReceive(HostRequest& request, bool has_freed)
      : request_(request), receive_(request.receive), has_freed_(has_freed) {
    if (has_freed) receive_.is_the_programs = false;
  }
  ~HostReceive() override {
    if (!has_freed_ || receive_.awaits_mpi()) return;
    if (receive_.handle != MPI_REQUEST_NULL) real<shim::kRequest_free>(&receive_.handle);
    const OrderLock lock;
    HostRequests::recycle(request_);
  }

  bool writes_back() const override { return true; }
  bool awaits_match() const override { return receive_.awaits_mpi(); }
  bool awaits_peer() const override {
    return receive_.receiving && receive_.receiving->awaits_sender();
  }
  std::optional<p2p::Address> address() const override { return receive_.exact_address(); }
  int cancel(Request& /*request*/) override {
    return receive_.prepare_to_cancel() ? real<shim::kCancel>(&receive_.handle) : MPI_SUCCESS;
  }

  // MPI has only been asked about it so far. An error that it gave then has been raised.
  int hand_back(MPI_Request& handle) override {
    {
      const OrderLock lock;
      receive_.is_in_call = true;
    }
    const int error = receive_.error != MPI_SUCCESS && !request_.is_persistent
                          ? real<shim::kRequest_free>(&handle)
                          : real<shim::kWait>(&handle, MPI_STATUS_IGNORE);
    const OrderLock lock;
    HostRequests::retire(request_, handle);
    return error;
  }

 private:
  bool working() const override { return !has_arrived_; }
  bool work(Request& request) override {
    const bool moved = receive_.advance();
    if (receive_.awaits_mpi() || receive_.is_transferring()) return moved;
    has_arrived_ = true;
    request.arrive({receive_.status, receive_.error});
    return true;
  }
  void stop_working(const std::string& cause) override {
    if (receive_.receiving) World::rendezvous()->give_up(*receive_.receiving, cause);
  }
  void finish(Request& request) override {
    request.waiter().drive_until(
        [&] { return !working(); },
        [&] { return Round::run(Round::Goal::any, [&] { return work(request); }); });
    record_transfer(request.function(), receive_);
  }

  HostRequest& request_;
  PostedReceive& receive_;
  bool has_freed_;
  bool has_arrived_ = false;
};

}  // namespace

std::atomic<size_t> HostRequests::count_ = 0;
unsigned HostRequests::bits_ = 0;
HostRequest** HostRequests::buckets_ = nullptr;
HostRequest* HostRequests::spare_ = nullptr;

void HostRequests::link(HostRequest& request) {
  request.next = std::exchange(buckets_[hash_handle(request.receive.handle, bits_)], &request);
}

HostRequest& HostRequests::add(MPI_Request handle, Function function, bool is_persistent) {
  const size_t count = count_.load(std::memory_order_relaxed);
  const size_t size = buckets_ == nullptr ? 0 : size_t{1} << bits_;
  if (2 * count >= size) {
    bits_ = std::max(bits_ + 1, 8U);
    const std::unique_ptr<HostRequest*[]> old(
        std::exchange(buckets_, new HostRequest*[size_t{1} << bits_]()));
    for (size_t i = 0; i < size; ++i) {
      while (old[i] != nullptr) link(*std::exchange(old[i], old[i]->next));
    }
  }
  HostRequest& request =
      spare_ != nullptr ? *std::exchange(spare_, spare_->next) : *new HostRequest;
  request.function = function;
  request.is_persistent = is_persistent;
  request.send = {};
  request.receive.handle = handle;
  request.receive.is_the_programs = true;
  link(request);
  count_.store(count + 1, std::memory_order_relaxed);
  return request;
}

void HostRequests::take_out(HostRequest& request) {
  HostRequest** place = &buckets_[hash_handle(request.receive.handle, bits_)];
  while (*place != &request) place = &(*place)->next;
  *place = request.next;
  count_.store(count_.load(std::memory_order_relaxed) - 1, std::memory_order_relaxed);
}

void HostRequests::recycle(HostRequest& request) {
  request.receive.clear();
  request.next = std::exchange(spare_, &request);
}

// Open MPI frees even a persistent request that has failed.
void HostRequests::retire(HostRequest& request, MPI_Request handle) {
  request.receive.is_in_call = false;
  request.receive.stage = PostedReceive::Stage::inactive;
  if (request.is_persistent && handle != MPI_REQUEST_NULL) return request.receive.receiving.reset();
  take_out(request);
  recycle(request);
}

void HostRequests::forget_all() {
  for (size_t i = 0; any(); ++i) {
    while (HostRequest* request = buckets_[i]) {
      take_out(*request);
      recycle(*request);
    }
  }
}

__attribute__((noinline)) int await_host_receive(Function function, PostedReceive& receive,
                                                 MPI_Status& status, int error) {
  return guarded(function, receive.comm(), [&] {
    // Like MPI's own wait for the message, this one has no time-out.
    MpiWaiter().drive_until(
        [&] { return !receive.awaits_mpi() && !receive.is_transferring(); },
        [&] { return Round::run(Round::Goal::any, [&] { return receive.advance(); }); });
    copy_status(receive.status, status);
    record_transfer(function, receive);
    return error;
  });
}

std::unique_ptr<Request> as_request(HostRequest& request, bool has_freed) {
  return std::make_unique<Request>(
      Site{request.function, request.receive.comm(), Form::nonblocking},
      std::make_unique<HostReceive>(request, has_freed));
}

}  // namespace convoy::mpi
