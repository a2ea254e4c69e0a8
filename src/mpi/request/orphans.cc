#include "mpi/request/orphans.h"

#include <utility>

namespace convoy::mpi {
namespace {

void see_out(Request& orphan) {
  orphan.conclude();
  orphan.free_inner();
}

}  // namespace

void Orphans::add(std::unique_ptr<Request> orphan) {
  if (!orphan->operation().writes_back()) {
    sends_.push_back(std::move(orphan));
    if (sends_.size() > 2 * sends_after_dropping_) drop_finished_sends();
    return;
  }
  if (const std::optional<p2p::Address> address = orphan->operation().address()) {
    const uint64_t serial = orphan->serial();
    lines_[*address].emplace(serial, std::move(orphan));
  } else {
    others_.push_back(std::move(orphan));
  }
}

void Orphans::drop_finished_sends() {
  for (std::unique_ptr<Request>& send : std::exchange(sends_, {})) {
    send->has_arrived() ? see_out(*send) : sends_.push_back(std::move(send));
  }
  sends_after_dropping_ = sends_.size();
}

void Orphans::deliver_receives(bool may_block) {
  if (std::exchange(delivering_, true)) return;
  const std::unique_ptr<bool, void (*)(bool*)> reset(&delivering_,
                                                     [](bool* flag) { *flag = false; });
  for (auto entry = lines_.begin(); entry != lines_.end();) {
    Line& line = entry->second;
    while (!line.empty() && line.begin()->second->has_arrived())
      arrived_.push_back(std::move(line.extract(line.begin()).mapped()));
    entry = line.empty() ? lines_.erase(entry) : std::next(entry);
  }
  for (auto next = others_.begin(); next != others_.end();) {
    const auto orphan = next++;
    if ((*orphan)->has_arrived()) arrived_.splice(arrived_.end(), others_, orphan);
  }
  for (; !arrived_.empty(); arrived_.pop_front()) {
    Request& orphan = *arrived_.front();
    if (!may_block && orphan.running()) orphan.advance();
    if (!may_block &&
        (orphan.operation().is_behind_program_stream() || orphan.operation().awaits_peer()))
      return;
    see_out(orphan);
  }
}

void Orphans::cancel_receives() {
  for (auto& [address, line] : lines_) {
    for (auto& [serial, orphan] : line) others_.push_back(std::move(orphan));
  }
  lines_.clear();
  for (const std::unique_ptr<Request>& orphan : others_) {
    if (orphan->operation().awaits_match()) orphan->operation().cancel(*orphan);
  }
}

}  // namespace convoy::mpi
