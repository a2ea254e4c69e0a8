#include "mpi/matching/round.h"

#include <utility>

#include "mpi/matching/posted_receive.h"

namespace convoy::mpi {
namespace {

thread_local Round* current_round = nullptr;

}  // namespace

Round::Round(Goal goal) : goal_(goal), outer_(std::exchange(current_round, this)) {}

Round::~Round() {
  current_round = outer_;
  if (has_sends_ && goal_ <= Goal::start) progress_thread::wake();
}

bool Round::end() {
  p2p::Rendezvous* rendezvous = World::rendezvous();
  if (!has_messages_ || goal_ == Goal::post || rendezvous == nullptr) return false;
  if (goal_ == Goal::start) wait_.has_receives = wait_.lacks_receive = true;
  if (rendezvous->advance(wait_)) return true;
  if (has_sends_ && goal_ != Goal::start) {
    // The peer may be waiting likewise, for this process to see a header.
    keep_mpi_going();
    PostedReceive::look_for_headers();
  }
  return false;
}

std::shared_ptr<gpu::EntryOrder> Round::entry_for(const gpu::Place& place,
                                                  const gpu::ProgramStream& stream) {
  if (stream.is_none()) return nullptr;
  Round* round = current_round;
  if (round != nullptr && (round->goal_ > Goal::start || place.on_several_devices)) round = nullptr;
  if (round != nullptr && round->entry_device_ == place.device && round->entry_stream_ == stream)
    return round->entry_;
  auto entry = std::make_shared<gpu::EntryOrder>();
  entry->capture(place, stream);
  if (round != nullptr)
    std::tie(round->entry_device_, round->entry_stream_, round->entry_) =
        std::tie(place.device, stream, entry);
  return entry;
}

void Round::note_header() {
  if (current_round != nullptr) current_round->has_sends_ = current_round->has_messages_ = true;
}

template <class Note>
bool Round::in_a_wait(const Note& note) {
  const auto enter = [&] {
    current_round->has_messages_ = true;
    note(*current_round);
    return false;
  };
  return current_round != nullptr && current_round->goal_ > Goal::start ? enter()
                                                                        : run(Goal::any, enter);
}

bool Round::await(p2p::Sending& sending) {
  sending.note_awaited();
  return in_a_wait([](Round& round) { round.has_sends_ = true; });
}

bool Round::await(const p2p::Receiving* receiving) {
  return in_a_wait([&](Round& round) {
    if (receiving == nullptr || round.goal_ != Goal::all) return;
    round.wait_.has_receives = true;
    round.wait_.lacks_receive |= !receiving->is_queued();
  });
}

}  // namespace convoy::mpi
