#include "mpi/window/epochs.h"

#include <utility>

#include "mpi/pmpi/errors.h"

namespace convoy::mpi {
namespace {

using Epoch = Epochs::Epoch;

std::shared_ptr<Epoch> new_epoch(Epoch::Kind kind, uint64_t count, bool is_unchecked) {
  return std::shared_ptr<Epoch>(new Epoch{kind, count, false, is_unchecked});
}

}  // namespace

void Epochs::require(bool holds, const char* rule) const {
  if (is_strict_ && !holds) throw MpiError(MPI_ERR_RMA_SYNC, rule);
}

void Epochs::begin(Mode mode) {
  require(mode_ == Mode::none, "another access epoch is open");
  open_.clear();
  mode_ = mode;
}

Epochs::Open Epochs::end(Mode mode, const char* rule) {
  require(mode_ == mode, rule);
  mode_ = Mode::none;
  return std::exchange(open_, {});
}

void Epochs::fence(bool is_last) {
  const std::lock_guard guard(mutex_);
  require(!posted_, "an exposure epoch is open");
  begin(Mode::none);
  ++fences_;
  is_after_fence_ = !is_last;
}

void Epochs::start(const std::vector<int>& targets, bool is_unchecked) {
  const std::lock_guard guard(mutex_);
  begin(Mode::started);
  for (const int target : targets)
    open_[target] = new_epoch(Epoch::Kind::start, ++starts_[target], is_unchecked);
}

void Epochs::lock(int target, bool is_exclusive, bool is_unchecked) {
  const std::lock_guard guard(mutex_);
  if (mode_ != Mode::locked) begin(Mode::locked);
  require(open_.count(target) == 0, "this rank has locked that target already");
  open_[target] = new_epoch(Epoch::Kind::lock, 0, is_unchecked);
  open_[target]->is_exclusive = is_exclusive;
}

void Epochs::lock_all(bool is_unchecked) {
  const std::lock_guard guard(mutex_);
  begin(Mode::all_locked);
  all_are_unchecked_ = is_unchecked;
}

Epochs::Open Epochs::complete() {
  const std::lock_guard guard(mutex_);
  return end(Mode::started, "MPI_Win_start has not been called");
}

Epochs::Open Epochs::unlock(int target) {
  const std::lock_guard guard(mutex_);
  require(mode_ == Mode::locked && open_.count(target) > 0,
          "MPI_Win_lock has not locked that target");
  Open ended;
  ended.insert(open_.extract(target));
  if (open_.empty()) mode_ = Mode::none;
  return ended;
}

Epochs::Open Epochs::unlock_all() {
  const std::lock_guard guard(mutex_);
  return end(Mode::all_locked, "MPI_Win_lock_all has not been called");
}

std::shared_ptr<Epoch> Epochs::of(int target) {
  const std::lock_guard guard(mutex_);
  if (const auto found = open_.find(target); found != open_.end()) return found->second;
  if (mode_ == Mode::all_locked)
    return open_[target] = new_epoch(Epoch::Kind::lock, 0, all_are_unchecked_);
  if (mode_ != Mode::none || !is_after_fence_) return nullptr;
  return open_[target] = new_epoch(Epoch::Kind::fence, fences_, false);
}

void Epochs::require_lock(std::optional<int> target) {
  const std::lock_guard guard(mutex_);
  require(
      mode_ == Mode::all_locked || (mode_ == Mode::locked && (!target || open_.count(*target) > 0)),
      "the target is not locked");
}

void Epochs::require_none() {
  const std::lock_guard guard(mutex_);
  require(mode_ == Mode::none && !posted_, "an epoch is still open");
}

void Epochs::post(std::vector<int> origins) {
  const std::lock_guard guard(mutex_);
  require(!posted_, "another exposure epoch is open");
  posted_ = std::move(origins);
}

std::vector<int> Epochs::posted() {
  const std::lock_guard guard(mutex_);
  require(posted_.has_value(), "MPI_Win_post has not been called");
  return posted_.value_or(std::vector<int>{});
}

void Epochs::end_exposure() {
  const std::lock_guard guard(mutex_);
  posted_.reset();
}

}  // namespace convoy::mpi
