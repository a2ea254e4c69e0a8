#include "mpi/batch.h"

#include "base/waiter.h"
#include "mpi/real.h"
#include "mpi/request_table.h"

namespace convoy::mpi {

Batch::Batch(int count, MPI_Request* handles, bool consumed)
    : handles_(handles), consumed_(consumed), members_(count), for_mpi_(handles, handles + count) {
  for (int i = 0; i < count; ++i) members_[i] = requests::find(handles[i]);
  for_mpi();
}

MPI_Request* Batch::for_mpi() {
  for (int i = 0; i < size(); ++i) {
    const Request* member = members_[i];
    if (member == nullptr) continue;
    for_mpi_[i] = member->active() && !member->is_held() ? member->inner : MPI_REQUEST_NULL;
  }
  return for_mpi_.data();
}

Batch::~Batch() {
  for (int i = 0; i < size() && consumed_; ++i) {
    if (members_[i] == nullptr) handles_[i] = for_mpi_[i];
  }
}

bool Batch::on_engine(int index) const {
  const Request* member = members_[index];
  return member != nullptr && member->active() &&
         (member->inner == MPI_REQUEST_NULL || member->is_held());
}

bool Batch::any_on_engine() const {
  for (int i = 0; i < size(); ++i) {
    if (on_engine(i)) return true;
  }
  return false;
}

bool Batch::any_running() const {
  return std::any_of(members_.begin(), members_.end(),
                     [](const Request* member) { return member != nullptr && member->running(); });
}

bool Batch::take_step() {
  bool moved = false;
  for (Request* member : members_) {
    if (member != nullptr && member->running()) moved |= member->advance();
  }
  return moved;
}

void Batch::advance() {
  while (take_step()) {
  }
  // A program that only ever tests must not starve the peer that it is waiting for.
  if (any_running()) Waiter::do_chores();
}

void Batch::advance_until(FunctionRef<bool()> holds) {
  struct Watching final : Watch {
    explicit Watching(const std::vector<Request*>& all) : members(all) {}
    ~Watching() override {
      for (Request* member : members) {
        if (member != nullptr) member->rest();
      }
    }
    void look(std::chrono::duration<double> stalled) override {
      for (Request* member : members) {
        if (member != nullptr) member->look(stalled);
      }
    }
    const std::vector<Request*>& members;
  };
  try {
    const Watching watching(members_);
    drive_until(holds, [&] { return take_step(); });
  } catch (const Error& error) {
    for (Request* member : members_) {
      if (member != nullptr && member->running()) member->give_up(error.what());
    }
    holds();
  }
}

int Batch::complete(int index, MPI_Status& status, int error) {
  Request* member = members_[index];
  if (member == nullptr || !member->active()) return error;
  const bool has_inner = member->inner != MPI_REQUEST_NULL;
  if (!has_inner) {
    MPI_Request null = MPI_REQUEST_NULL;
    real<shim::kWait>(&null, &status);  // for the empty status
  }
  error = member->conclude(status, error);
  if (!consumed_) return error;

  member->deactivate();
  member->inner = for_mpi_[index];
  // Open MPI frees even a persistent request that has failed.
  if (!member->persistent() || (has_inner && member->inner == MPI_REQUEST_NULL)) {
    requests::release(handles_[index]);
    members_[index] = nullptr;
    for_mpi_[index] = MPI_REQUEST_NULL;
  }
  return error;
}

}  // namespace convoy::mpi
