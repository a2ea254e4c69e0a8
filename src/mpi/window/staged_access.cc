#include "mpi/window/staged_access.h"

#include <map>
#include <utility>

#include "base/immortal.h"
#include "mpi/comm/refusals.h"
#include "mpi/diagnostics/last_route.h"
#include "mpi/pmpi/awareness.h"
#include "mpi/request/staged_call.h"
#include "mpi/staging/mirror.h"
#include "mpi/window/window.h"

namespace convoy::mpi {
namespace {

// Its request and several threads' synchronisations may all complete it, but only the first writes.
class StagedAccess {
 public:
  explicit StagedAccess(StagedCall staged) : staged_(std::move(staged)) {}

  // Once MPI has completed it. Never waits.
  bool is_written_back() {
    const std::lock_guard lock(mutex_);
    if (!staged_) return true;
    if (!std::exchange(has_arrived_, true)) staged_->staging.start_write_back();
    return staged_->staging.is_written_back();
  }
  void finish(Waiter& waiter) {
    is_written_back();
    const std::lock_guard lock(mutex_);
    if (auto staged = std::exchange(staged_, std::nullopt)) staged->finish(waiter);
  }

 private:
  std::mutex mutex_;
  std::optional<StagedCall> staged_;
  bool has_arrived_ = false;
};

class PendingAccesses {
 public:
  using Key = std::tuple<MPI_Win, int, uint64_t>;  // the window, the target, and a serial number
  using Some = std::vector<std::pair<Key, std::shared_ptr<StagedAccess>>>;

  Key add(MPI_Win window, int target, std::shared_ptr<StagedAccess> access) {
    const std::lock_guard lock(mutex_);
    const Key key{window, target, ++serials_};
    all_.emplace(key, std::move(access));
    StagedAccesses::count = all_.size();
    return key;
  }
  void remove(const Key& key) {
    const std::lock_guard lock(mutex_);
    all_.erase(key);
    StagedAccesses::count = all_.size();
  }
  Some find(MPI_Win window, int first_target, int last_target) {
    const std::lock_guard lock(mutex_);
    return {all_.lower_bound({window, first_target, 0}),
            all_.upper_bound({window, last_target, UINT64_MAX})};
  }

 private:
  std::mutex mutex_;
  std::map<Key, std::shared_ptr<StagedAccess>> all_;
  uint64_t serials_ = 0;
};

class OneSidedOperation final : public Operation {
 public:
  OneSidedOperation(std::shared_ptr<StagedAccess> access, PendingAccesses::Key key)
      : access_(std::move(access)), key_(std::move(key)) {}

  bool writes_back() const override { return true; }

 private:
  void take_over(Arrival& arrival) override { writing_back_ = arrival.error == MPI_SUCCESS; }
  bool working() const override { return writing_back_; }
  bool work(Request& /*request*/) override {
    writing_back_ = !access_->is_written_back();
    return !writing_back_;
  }
  void stop_working(const std::string& /*cause*/) override { writing_back_ = false; }
  void finish(Request& request) override {
    writing_back_ = false;
    immortal<PendingAccesses>().remove(key_);
    CallWaiter waiter(request.function());
    if (request.arrival()->error == MPI_SUCCESS) access_->finish(waiter);
  }

  std::shared_ptr<StagedAccess> access_;
  PendingAccesses::Key key_;
  bool writing_back_ = false;
};

// A fence ends one epoch and begins the next at once. A result in this rank's own part of the
// window must by then be where other ranks read it.
bool fetches_into_shadow(GenericCall& call, size_t at, const BufferBlocks& side) {
  Window* window = Window::of(call.get<MPI_Win>('w'));
  if (window == nullptr || !window->memory.has_shadows()) return false;
  const auto epoch = window->epochs.of(call.get<int>('e'));
  if (!epoch || epoch->kind != Epochs::Epoch::Kind::fence) return false;
  CallWaiter waiter = window->waiter_for(call.function);
  const std::optional<int64_t> distance = window->memory.publish_part(
      side.span().shifted(reinterpret_cast<int64_t>(side.address())), waiter);
  if (distance) call.set(at, displace(side.address(), *distance));
  return distance.has_value();
}

void stage_origin(GenericCall& call, size_t at, StagedCall& staged) {
  const bool is_sent = call.letter(at) == 's';
  if (is_sent && call.has('a') && call.get<MPI_Op>('a') == MPI_NO_OP) return;
  // The atomic calls have one element, and one type for all buffers.
  const bool has_count = call.letter(at + 1) == 'n';
  const size_t type_at = has_count ? at + 2 : call.find('t');
  BufferArguments buffer{call.at<void*>(at), has_count ? call.count_at(at + 1) : 1,
                         call.at<MPI_Datatype>(type_at)};
  BufferBlocks side;
  if (!side.describe_each(buffer, 1)) return;
  const gpu::Place place = side.survey();
  if (!place.beyond_the_host) return await_program_stream(call.function, place);
  require_committed(side);
  if (!is_sent && fetches_into_shadow(call, at, side)) return;
  mirror(side, place, {is_sent, !is_sent, has_count && !call.has('a')}, buffer, staged.staging);
  call.set(at, buffer.address);
  call.set(type_at, buffer.type);
  staged.bytes = std::max(staged.bytes, side.bytes());
}

}  // namespace

std::atomic<size_t> StagedAccesses::count = 0;

int StagedAccesses::access(GenericCall& call) {
  const Site site = call.site();
  if (device_pointers_pass() || call.get<int>('e') == MPI_PROC_NULL) return call.pass();
  StagedCall staged{{}, Record(site), Reason::unaware_mpi};
  for (size_t at = 0; at < call.size(); ++at) {
    if (call.letter(at) == 's' || call.letter(at) == 'd') stage_origin(call, at, staged);
  }
  if (staged.staging.empty()) return call.pass();
  CallWaiter waiter(call.function);
  staged.staging.download(waiter);
  LastRoute::set({engine::Route::stage, staged.reason});
  const auto access = std::make_shared<StagedAccess>(std::move(staged));
  const int result = call.pass();
  if (result != MPI_SUCCESS) return result;
  const auto key =
      immortal<PendingAccesses>().add(call.get<MPI_Win>('w'), call.get<int>('e'), access);
  if (site.form == Form::blocking) return result;
  hand_out_around(
      site, std::make_unique<Request>(site, std::make_unique<OneSidedOperation>(access, key)));
  return result;
}

int StagedAccesses::synchronise(const GenericCall& call) {
  const bool completes =
      shim::kWin_fence <= call.function && call.function <= shim::kWin_flush_local_all;
  if (!completes || !are_pending()) return call.pass();
  auto& pending = immortal<PendingAccesses>();
  // Beforehand, as another thread may begin more, which this call need not complete.
  const auto window = call.get<MPI_Win>('w');
  const PendingAccesses::Some covered =
      call.has('e') ? pending.find(window, call.get<int>('e'), call.get<int>('e'))
                    : pending.find(window, 0, INT32_MAX);
  const int result = call.pass();
  if (result != MPI_SUCCESS) return result;
  // So that the copies overlap.
  for (const auto& [key, staged] : covered) staged->is_written_back();
  CallWaiter waiter(call.function);
  for (const auto& [key, staged] : covered) {
    staged->finish(waiter);
    pending.remove(key);
  }
  return result;
}

}  // namespace convoy::mpi
