#include "mpi/request/request_array.h"

#include <unordered_map>

#include "mpi/comm/record.h"
#include "mpi/pmpi/real.h"
#include "mpi/request/host_requests.h"
#include "mpi/request/request_table.h"

namespace convoy::mpi {

// The requests of one function on one communicator warn as one, and fail together.
class RequestArray::ArrayWaiter final : public MpiWaiter {
 public:
  explicit ArrayWaiter(RequestArray& array) : array_(array) {}

  void look(const Stall& stall) override {
    MpiWaiter::look(stall);
    // Whenever something has moved, other requests may have come to count.
    if (stall.seconds < std::exchange(stalled_, stall.seconds)) has_groups_ = false;
    if (stall.seconds >= kStall && !std::exchange(has_groups_, true)) form_groups();
    for (auto& entry : groups_) {
      Group& group = entry.second;
      Request* first = array_.next_running(group.indices);
      if (first == nullptr) group.timer.reset();
      try {
        if (first != nullptr) {
          group.timer->look(
              {stall.seconds, [&] { return first->operation().is_behind_program_stream(); }});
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
    for (auto& entry : groups_) entry.second.indices.clear();
    for (int i = array_.size(); i-- > 0;) {
      const Request* member = array_.members_[i];
      if (member == nullptr || !member->running() || member->operation().awaits_match()) continue;
      const WaitingCall call = member->waiting_call();
      Group& group = groups_[{call.waiting.key, member->function(), call.timeout}];
      if (!group.timer) group.timer.emplace(call);
      group.indices.push_back(i);
    }
  }

  RequestArray& array_;
  std::map<std::tuple<uint64_t, Function, int>, Group> groups_;
  bool has_groups_ = false;
  double stalled_ = 0;
};

RequestArray::RequestArray(int count, MPI_Request* handles, Mode mode, Round::Goal goal)
    : handles_(handles),
      mode_(mode),
      goal_(goal),
      members_(count),
      for_mpi_(handles, handles + count) {
  if (Record::is_observed()) began_ = Record::Clock::now();
  for (int i = 0; i < count; ++i) {
    members_[i] = requests::find(handles[i]);
    if (members_[i] == nullptr && HostRequests::any()) members_[i] = stand_in_for(i);
  }
  if (mode != Mode::wait) test_receives();
  find_lines();
}

Request* RequestArray::stand_in_for(int index) {
  const OrderLock lock;
  HostRequest* found = HostRequests::find(handles_[index]);
  if (found == nullptr || found->receive.stage == PostedReceive::Stage::inactive) return nullptr;
  return (stand_ins_[index] = as_request(*found, false)).get();
}

void RequestArray::share_out_time() {
  if (!began_) return;
  std::vector<Record*> records;
  for (Request* member : members_) {
    Record* record = member != nullptr && member->active() ? member->operation().record() : nullptr;
    if (record != nullptr) records.push_back(record);
  }
  const Record::Clock::duration time = Record::Clock::now() - *began_;
  began_.reset();
  for (Record* record : records) record->add_time(time / records.size());
}

RequestArray::~RequestArray() {
  share_out_time();
  for (int i = 0; i < size() && mode_ != Mode::look; ++i) {
    if (members_[i] == nullptr && stand_ins_.count(i) == 0) handles_[i] = for_mpi_[i];
  }
}

// If MPI completed a staged receive in the program's Test call, that would have to wait for the
// write-back. So those are tested beforehand, and count as done only when their data is in place.
void RequestArray::test_receives() {
  std::vector<Request*> receives;
  std::vector<MPI_Request> inners;
  for (Request* member : members_) {
    if (member == nullptr || !member->awaits_mpi() || !member->operation().writes_back()) continue;
    receives.push_back(member);
    inners.push_back(member->inner);
  }
  if (receives.empty()) return;
  const std::vector<int> arrived =
      test_inners(inners, [&](int index) -> Request& { return *receives[index]; });
  awaits_receives_ = arrived.size() < receives.size();
}

void RequestArray::find_lines() {
  std::unordered_map<const void*, size_t> numbers;
  for (int i = size(); i-- > 0;) {
    if (members_[i] == nullptr || !members_[i]->running()) continue;
    const auto [number, is_new] =
        numbers.try_emplace(members_[i]->operation().line(), lines_.size());
    if (is_new) lines_.emplace_back();
    lines_[number->second].push_back(i);
  }
}

bool RequestArray::is_hidden(int index) const {
  const Request* member = members_[index];
  return member != nullptr && member->active() &&
         (!member->awaits_mpi() || (mode_ != Mode::wait && member->operation().writes_back()));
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
  return Round::run(goal_, [&] { return step_lines(); });
}

bool RequestArray::is_behind_program_stream() {
  return std::any_of(lines_.begin(), lines_.end(), [&](const Indices& line) {
    const Request* member = line.empty() ? nullptr : members_[line.back()];
    return member != nullptr && member->running() && member->operation().is_behind_program_stream();
  });
}

bool RequestArray::step_lines() {
  bool moved = false;
  for (size_t i = 0; i < lines_.size();) {
    if (Request* member = next_running(lines_[i])) {
      moved |= member->advance();
      // One that CONVOY_CHECK has just let go has yet to be tested.
      awaits_receives_ |=
          mode_ != Mode::wait && member->awaits_mpi() && member->operation().writes_back();
      ++i;
    } else {
      lines_[i].swap(lines_.back());
      lines_.pop_back();
    }
  }
  return moved;
}

void RequestArray::advance() {
  // A small copy takes no longer than a few looks at it, and need not cost the program another
  // call.
  constexpr int kLooks = 8;
  for (int idle = 0; idle < kLooks;) {
    if (take_step()) continue;
    const bool is_copying = std::any_of(lines_.begin(), lines_.end(), [&](const Indices& line) {
      const Request* member = members_[line.back()];
      return member->operation().writes_back() && !member->operation().awaits_match();
    });
    idle = is_copying ? idle + 1 : kLooks;
  }
  // A program that only ever tests must not starve the peer that it is waiting for.
  if (!lines_.empty()) keep_mpi_going();
}

void RequestArray::advance_until(FunctionRef<bool()> holds) {
  ArrayWaiter(*this).drive_until(
      holds, [&] { return take_step(); }, [&] { return is_behind_program_stream(); });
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
  if (member->arrival()) {
    copy_status(member->arrival()->status, status);
  } else if (member->inner == MPI_REQUEST_NULL) {
    MPI_Request null = MPI_REQUEST_NULL;
    real<shim::kWait>(&null, &status);  // for the empty status
  }
  share_out_time();
  const int own_error = member->conclude(&raised_);
  if (error == MPI_SUCCESS) error = own_error;
  if (mode_ == Mode::look) return error;

  if (stand_ins_.count(index) > 0) {
    const int mpis_error = member->operation().hand_back(handles_[index]);
    members_[index] = nullptr;
    for_mpi_[index] = MPI_REQUEST_NULL;
    return error != MPI_SUCCESS ? error : mpis_error;
  }
  const bool is_over = !member->persistent() || member->operation().is_freed_by_mpi(*member);
  member->deactivate();
  if (is_over) {
    requests::release(handles_[index]);
    members_[index] = nullptr;
    for_mpi_[index] = MPI_REQUEST_NULL;
  }
  return error;
}

}  // namespace convoy::mpi
