#include "p2p/link.h"

#include <utility>

#include "base/log.h"

namespace convoy::p2p {

Link::Link(transport::Network& network, int member, const DescriptorTable& table,
           SendBuffers& buffers, UnmatchedSends& unmatched, gpu::Device* device)
    : connection(network, table.world_rank_of(member)),
      table_(table),
      peer_(table.remote(member)),
      buffers_(buffers),
      unmatched_(unmatched),
      device_(device) {
  peer_.has_link = true;
}

Reason Link::obstacle() const {
  return has_failed() ? Reason::no_ucx : is_accepted_ ? Reason::none : Reason::not_connected;
}

bool Link::advance_trial() {
  if (!own_verdict_) {
    if (!trial_) trial_.emplace(connection, buffers_, trials_ == 0 ? device_ : nullptr, trials_);
    own_verdict_ = trial_->advance();
    if (!own_verdict_) return false;
    connection.takes_device_memory = trial_->is_on_gpu();
    trial_.reset();
    connection.tell({Control::Kind::verdict, trials_, *own_verdict_ ? 1U : 0U});
  }
  if (their_verdicts_.empty()) return false;
  const bool has_passed = *std::exchange(own_verdict_, std::nullopt) && their_verdicts_.front();
  their_verdicts_.pop_front();
  if (has_passed) {
    peer_.may_send_headers = true;
    connection.tell({Control::Kind::accept, 0});
    return true;
  }
  if (++trials_ > 1) fail("a trial with world rank ", connection.world_rank, " gave wrong bytes");
  if (std::exchange(connection.takes_device_memory, false)) {
    say_once(
        "the network cannot move device memory (a trial gave wrong bytes); messages between nodes "
        "go through pinned memory. Set CONVOY_GPUDIRECT=no if that is as it should be.");
  }
  return true;
}

void Link::tell_tallies() try {
  if (has_failed()) return;
  const auto tell = [&](Control::Kind kind, const Traffic::Tallies& tallies, auto& told) {
    for (uint32_t slot = 0; slot < Address::kSlots; ++slot) {
      const uint64_t count = tallies[slot].empty;
      if (std::exchange(told[slot], count) != count) connection.tell({kind, slot, count});
    }
  };
  if (is_accepted_) tell(Control::Kind::sent, peer_.to.sent, told_sent_);
  if (peer_.may_send_headers) tell(Control::Kind::received, peer_.from.received, told_received_);
} catch (const std::exception& error) {
  give_up(error.what());
}

uint32_t Link::describe(Control control) {
  control.id = ++last_id_;
  granted_[control.id] = 0;
  try {
    connection.tell(control);
  } catch (const std::exception& error) {
    give_up(error.what());
  }
  return control.id;
}

uint64_t Link::granted(uint32_t id) const {
  if (has_failed()) fail(failure_);
  return granted_.at(id);
}

bool Link::take_advance(uint32_t id, uint64_t bytes) {
  // The receiver's UCX may have to keep them.
  constexpr uint64_t kMostAhead = 16 * kMiB;
  if (in_advances_ + bytes > kMostAhead) return false;
  in_advances_ += advances_[id] = bytes;
  return true;
}

Inbound& Link::add_inbound(const Control& described) {
  Inbound& made = inbound_
                      .emplace(std::piecewise_construct, std::tuple(described.id),
                               std::forward_as_tuple(connection, buffers_, described))
                      ->second;
  unmatched_.add(made.from(), made);
  return made;
}

void Link::describe_as_failed(const Address& from) {
  add_inbound({Control::Kind::describe, 0, 0, from.comm, from.tag, 1, 1}).give_up(failure_);
}

void Link::obey(const Control& control) {
  const auto inbound = inbound_.find(control.id);
  switch (control.kind) {
    case Control::Kind::verdict:
      their_verdicts_.push_back(control.number != 0);
      break;
    case Control::Kind::accept:
      is_accepted_ = true;
      tell_tallies();
      break;
    case Control::Kind::sent:
      peer_.from.sent.at(control.id).empty = control.number;
      break;
    case Control::Kind::received:
      peer_.to.received.at(control.id).empty = control.number;
      break;
    case Control::Kind::describe:
      add_inbound(control);
      break;
    case Control::Kind::grant:
      if (const auto advance = advances_.extract(control.id)) in_advances_ -= advance.mapped();
      if (const auto sent = granted_.find(control.id); sent != granted_.end())
        sent->second = control.number;
      break;
    case Control::Kind::press:
      if (inbound != inbound_.end()) inbound->second.note_pressed(control.number);
      break;
    case Control::Kind::fail:
      if (inbound != inbound_.end())
        inbound->second.give_up(text("the send has failed on world rank ", connection.world_rank));
      break;
    case Control::Kind::close:
      fail("the connection has failed on world rank ", connection.world_rank);
  }
}

bool Link::take_steps() {
  bool moved = false;
  for (; const std::optional<Control> control = connection.listen(); moved = true) obey(*control);
  if (!peer_.may_send_headers && advance_trial()) {
    tell_tallies();
    moved = true;
  }
  for (auto& [id, inbound] : inbound_) moved |= inbound.advance(table_.own_block());
  return moved;
}

bool Link::advance() {
  for (auto entry = inbound_.begin(); entry != inbound_.end();)
    entry = entry->second.is_over() ? inbound_.erase(entry) : std::next(entry);
  try {
    return !has_failed() && take_steps();
  } catch (const std::exception& error) {
    give_up(error.what());
    return true;
  }
}

void Link::give_up(const std::string& cause) {
  failure_ = cause;
  trial_.reset();
  for (auto& [id, inbound] : inbound_) inbound.give_up(cause);
  connection.tell_if_possible({Control::Kind::close, 0});
  if (!is_accepted_) {
    say_once(text("cannot use UCX for messages (", cause,
                  "); those between nodes are staged. Set CONVOY_NETWORK=mpi if that is as it "
                  "should be."));
  }
}

}  // namespace convoy::p2p
