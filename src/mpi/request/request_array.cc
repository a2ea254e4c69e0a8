#include "mpi/request/request_array.h"

#include <map>
#include <unordered_map>

#include "mpi/pmpi/real.h"
#include "mpi/request/request_table.h"

namespace convoy::mpi {

// The requests of one function on one communicator warn as one, and fail together.
class RequestArray::ArrayWaiter final : public MpiWaiter {
 public:
  explicit ArrayWaiter(RequestArray& array) : array_(array) {}

  void look(const Stall& stall) override {
    MpiWaiter::look(stall);
    if (groups_.empty() && stall.seconds >= kStall) form_groups();
    for (auto& entry : groups_) {
      Group& group = entry.second;
      Request* first = array_.next_running(group.indices);
      if (first == nullptr) group.timer.reset();
      try {
        if (first != nullptr) {
          group.timer->look({stall.seconds, [&] { return first->is_behind_program_stream(); }});
        }
      } catch (const Error& error) {
        while (Request* member = array_.next_running(group.indices)) member->give_up(error.what());
      }
    }
  }

 private:
  struct Group {
    Indices indices;
    std::optional<StallTimer> timer;
  };

  void form_groups() {
    for (int i = array_.size(); i-- > 0;) {
      const Request* member = array_.members_[i];
      if (member == nullptr || !member->running()) continue;
      const WaitingCall call = member->waiting_call();
      Group& group = groups_[{call.waiting.key, member->function(), call.timeout}];
      if (!group.timer) group.timer.emplace(call);
      group.indices.push_back(i);
    }
  }

  RequestArray& array_;
  std::map<std::tuple<uint64_t, Function, int>, Group> groups_;
};

RequestArray::RequestArray(int count, MPI_Request* handles, Mode mode)
    : handles_(handles), mode_(mode), members_(count), for_mpi_(handles, handles + count) {
  for (int i = 0; i < count; ++i) members_[i] = requests::find(handles[i]);
  if (mode != Mode::wait) test_receives();
  find_lines();
}

RequestArray::~RequestArray() {
  for (int i = 0; i < size() && mode_ != Mode::look; ++i) {
    if (members_[i] == nullptr) handles_[i] = for_mpi_[i];
  }
}

// If MPI completed a staged receive in the program's Test call, that would have to wait for the
// write-back. So those are tested beforehand, and count as done only when their data is in place.
void RequestArray::test_receives() {
  std::vector<Request*> receives;
  std::vector<MPI_Request> inners;
  for (Request* member : members_) {
    if (member == nullptr || !member->awaits_mpi() || !member->writes_back()) continue;
    receives.push_back(member);
    inners.push_back(member->inner);
  }
  if (receives.empty()) return;
  const std::vector<int> arrived =
      test_inners(inners, [&](int index) -> Request& { return *receives[index]; });
  awaits_receives_ = arrived.size() < receives.size();
  // A small copy takes no longer than a few looks at it, and need not cost the program another
  // call.
  constexpr int kLooks = 8;
  for (int look = 0; look < kLooks; ++look) {
    for (const int index : arrived) {
      if (receives[index]->running()) receives[index]->advance();
    }
  }
}

void RequestArray::find_lines() {
  std::unordered_map<const void*, size_t> numbers;
  for (int i = size(); i-- > 0;) {
    if (members_[i] == nullptr || !members_[i]->running()) continue;
    const auto [number, is_new] = numbers.try_emplace(members_[i]->line(), lines_.size());
    if (is_new) lines_.emplace_back();
    lines_[number->second].push_back(i);
  }
}

bool RequestArray::is_hidden(int index) const {
  const Request* member = members_[index];
  return member != nullptr && member->active() &&
         (!member->awaits_mpi() || (mode_ != Mode::wait && member->writes_back()));
}

MPI_Request* RequestArray::for_mpi() {
  for (int i = 0; i < size(); ++i) {
    const Request* member = members_[i];
    if (member == nullptr) continue;
    for_mpi_[i] = member->active() && !is_hidden(i) ? member->inner : MPI_REQUEST_NULL;
  }
  return for_mpi_.data();
}

bool RequestArray::any_hidden() const {
  for (int i = 0; i < size(); ++i) {
    if (is_hidden(i)) return true;
  }
  return false;
}

bool RequestArray::is_hidden_and_done(int index) const {
  return is_hidden(index) && !members_[index]->awaits_mpi() && !members_[index]->running();
}

Request* RequestArray::next_running(Indices& indices) const {
  for (; !indices.empty(); indices.pop_back()) {
    Request* member = members_[indices.back()];
    if (member != nullptr && member->running()) return member;
  }
  return nullptr;
}

bool RequestArray::any_running() {
  while (!lines_.empty() && next_running(lines_.back()) == nullptr) lines_.pop_back();
  return !lines_.empty() || awaits_receives_;
}

bool RequestArray::take_step() {
  bool moved = false;
  for (size_t i = 0; i < lines_.size();) {
    if (Request* member = next_running(lines_[i])) {
      moved |= member->advance();
      // One that CONVOY_CHECK has just let go has yet to be tested.
      awaits_receives_ |= mode_ != Mode::wait && member->awaits_mpi() && member->writes_back();
      ++i;
    } else {
      lines_[i].swap(lines_.back());
      lines_.pop_back();
    }
  }
  return moved;
}

void RequestArray::advance() {
  while (take_step()) {
  }
  // A program that only ever tests must not starve the peer that it is waiting for.
  if (!lines_.empty()) keep_mpi_going();
}

void RequestArray::advance_until(FunctionRef<bool()> holds) {
  ArrayWaiter(*this).drive_until(holds, [&] { return take_step(); });
}

void RequestArray::arrive(int index, const MPI_Status& status, int error) {
  Request* member = members_[index];
  if (member == nullptr || !member->awaits_mpi() || mode_ == Mode::look) return;
  member->inner = for_mpi_[index];
  member->arrive({status, error});
  if (member->running()) member->advance();
}

int RequestArray::complete(int index, MPI_Status& status, int error) {
  Request* member = members_[index];
  if (member == nullptr || !member->active()) return error;
  arrive(index, status, error);
  const bool has_arrived = member->arrival().has_value();
  if (has_arrived) {
    // MPI sets that field only in some calls, and then the caller does.
    const int untouched = status.MPI_ERROR;
    status = member->arrival()->status;
    status.MPI_ERROR = untouched;
  } else if (member->inner == MPI_REQUEST_NULL) {
    MPI_Request null = MPI_REQUEST_NULL;
    real<shim::kWait>(&null, &status);  // for the empty status
  }
  const int own_error = member->conclude(&raised_);
  if (error == MPI_SUCCESS) error = own_error;
  if (mode_ == Mode::look) return error;

  member->deactivate();
  // Open MPI frees even a persistent request that has failed.
  if (!member->persistent() || (has_arrived && member->inner == MPI_REQUEST_NULL)) {
    requests::release(handles_[index]);
    members_[index] = nullptr;
    for_mpi_[index] = MPI_REQUEST_NULL;
  }
  return error;
}

}  // namespace convoy::mpi
