#include "gpu/copy/round_trip.h"

namespace convoy::gpu {
namespace {

using State = ParkingKernel::State;

// Where the host's call takes long, as when its ranks share a GPU, a kernel that waits only holds
// the GPU up. So after a few have parked in a row, most calls take two launches.
class Patience {
 public:
  uint32_t for_next_call() const { return parked_ < 4 || parked_ % 64 == 0 ? kPatience : 0; }
  void note(bool has_parked) { parked_ = has_parked ? parked_ + 1 : 0; }

 private:
  uint64_t parked_ = 0;
};

thread_local Patience patience;

}  // namespace

RoundTrip::RoundTrip(Device& device, const ProgramStream& stream)
    : device_(device),
      stream_(stream),
      pinned_(device, sizeof(Words), HostBuffer::Use::bounce),
      pinned_for_kernels_(address_for_kernels(device, pinned_.address())),
      kernel_(device, pinned_.address(), pinned_for_kernels_) {
  words().downloaded = words().answer = 0;
}

RoundTrip::~RoundTrip() {
  __atomic_store_n(&words().answer, StageParameters::kCancel, __ATOMIC_RELEASE);
}

bool RoundTrip::add(char* from, char* to, uint64_t bytes) {
  const unsigned count = parameters_.downloads + parameters_.uploads;
  bytes_ += bytes;
  if (from == nullptr || to == nullptr || pinned_for_kernels_ == nullptr ||
      count == StageParameters::kCopies || bytes_ > kMaxBytes) {
    return false;
  }
  parameters_.copies[count] = {{from, to}, bytes};
  return true;
}

bool RoundTrip::add_download(const Operand& host, const Operand& user, uint64_t bytes) {
  if (host.layout != nullptr || user.layout != nullptr ||
      !add(user.address, address_for_kernels(device_, host.address), bytes)) {
    return false;
  }
  ++parameters_.downloads;
  return true;
}

bool RoundTrip::add_upload(const Operand& user, const Operand& host, uint64_t bytes) {
  if (host.layout != nullptr || user.layout != nullptr ||
      !add(address_for_kernels(device_, host.address), user.address, bytes)) {
    return false;
  }
  ++parameters_.uploads;
  return true;
}

Handle RoundTrip::own_stream() {
  if (!queue_) queue_ = device_.lease_queue();
  return queue_->stream();
}

Handle RoundTrip::launch_stream() {
  if (stream_.takes_kernels_of(device_)) return stream_.handle_for(device_);
  Handle own = own_stream();
  queue_->follow(stream_);
  return own;
}

bool RoundTrip::is_behind_program_stream() const {
  return !stream_.is_none() && kernel_.is_in_first_launch();
}

void RoundTrip::launch(uint32_t patience) {
  auto* for_kernels = reinterpret_cast<Words*>(pinned_for_kernels_);
  parameters_.parking.patience = patience;
  parameters_.downloaded = &for_kernels->downloaded;
  parameters_.answer = &for_kernels->answer;
  kernel_.launch(Entry::stage, parameters_, 1, launch_stream());
}

void RoundTrip::download(Waiter& waiter) {
  if (parameters_.downloads == 0) return;
  launch(patience.for_next_call());
  waiter.wait_until(
      [&] {
        return __atomic_load_n(&words().downloaded, __ATOMIC_ACQUIRE) != 0 ||
               kernel_.poll() != State::running;
      },
      [&] { return is_behind_program_stream(); });
}

void RoundTrip::upload(Waiter& waiter) {
  if (parameters_.uploads == 0) return;
  __atomic_store_n(&words().answer, StageParameters::kUpload, __ATOMIC_RELEASE);
  if (parameters_.downloads == 0) launch(kPatience);
  bool has_parked = false;
  waiter.wait_until(
      [&] {
        const State state = kernel_.poll();
        if (state == State::parked) {
          has_parked = true;
          kernel_.resume(own_stream());
        }
        return state == State::finished;
      },
      [&] { return is_behind_program_stream(); });
  if (parameters_.downloads > 0) patience.note(has_parked);
}

}  // namespace convoy::gpu
