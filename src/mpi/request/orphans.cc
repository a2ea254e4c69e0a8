#include "mpi/request/orphans.h"

#include <algorithm>
#include <utility>

namespace convoy::mpi {
namespace {

void see_out(Request& orphan) {
  orphan.conclude();
  orphan.free_inner();
}

}  // namespace

void Orphans::add(std::unique_ptr<Request> orphan) {
  if (!orphan->writes_back()) {
    sends_.push_back(std::move(orphan));
    if (sends_.size() > 2 * sends_after_dropping_) drop_finished_sends();
    return;
  }
  ++receives_;
  if (orphan->arrival()) return arrived_.push_back(std::move(orphan));
  const std::optional<Envelope> envelope = orphan->envelope();
  const size_t line =
      envelope ? line_for_.try_emplace(*envelope, lines_.size()).first->second : lines_.size();
  lines_.resize(std::max(lines_.size(), line + 1));
  oldest_.resize(lines_.size());
  const uint64_t serial = orphan->serial();
  lines_[line].emplace(serial, std::move(orphan));
  oldest_[line] = lines_[line].begin()->second->inner;
}

void Orphans::drop_finished_sends() {
  for (std::unique_ptr<Request>& send : std::exchange(sends_, {})) {
    send->has_arrived() ? see_out(*send) : sends_.push_back(std::move(send));
  }
  sends_after_dropping_ = sends_.size();
}

// The last line takes the place of one that has emptied.
void Orphans::take_arrivals(size_t line) {
  Line& waiting = lines_[line];
  const std::optional<Envelope> envelope = waiting.begin()->second->envelope();
  while (!waiting.empty() && waiting.begin()->second->has_arrived()) {
    arrived_.push_back(std::move(waiting.extract(waiting.begin()).mapped()));
  }
  if (waiting.empty()) {
    if (envelope) line_for_.erase(*envelope);
    waiting.swap(lines_.back());
    lines_.pop_back();
    oldest_.pop_back();
    if (line == lines_.size()) return;
    if (const auto moved = waiting.begin()->second->envelope()) line_for_[*moved] = line;
  }
  oldest_[line] = waiting.begin()->second->inner;
}

void Orphans::deliver_receives(bool may_block) {
  if (std::exchange(delivering_, true)) return;
  const std::unique_ptr<bool, void (*)(bool*)> reset(&delivering_,
                                                     [](bool* flag) { *flag = false; });
  // A probe may have completed some.
  for (size_t line = lines_.size(); line-- > 0;) {
    if (lines_[line].begin()->second->arrival()) take_arrivals(line);
  }
  std::vector<int> lines =
      test_inners(oldest_, [&](int line) -> Request& { return *lines_[line].begin()->second; });
  std::sort(lines.rbegin(), lines.rend());
  for (const int line : lines) take_arrivals(line);
  for (; !arrived_.empty(); arrived_.pop_front(), --receives_) {
    Request& orphan = *arrived_.front();
    if (!may_block && orphan.is_behind_program_stream()) return;
    see_out(orphan);
  }
}

}  // namespace convoy::mpi
