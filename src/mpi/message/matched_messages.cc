#include "mpi/message/matched_messages.h"

#include <unordered_map>

#include "base/immortal.h"

namespace convoy::mpi {
namespace {

// Nothing is taken out, since receives on the host never come here. MPI uses its handles again.
struct Probed {
  std::mutex mutex;
  std::unordered_map<MPI_Message, std::shared_ptr<const std::atomic<MPI_Comm>>> communicators;
};

}  // namespace

void MatchedMessages::note(MPI_Message message, MPI_Comm comm) {
  const Communicator* state = Communicator::of(comm);
  auto& probed = immortal<Probed>();
  const std::lock_guard lock(probed.mutex);
  if (state != nullptr) probed.communicators[message] = state->handle_while_alive();
}

Communicator* MatchedMessages::communicator_of(const GenericCall& receive) {
  const auto* message = receive.at<MPI_Message*>(3);
  if (!Communicator::any_has_own_stream() || message == nullptr) return nullptr;
  auto& probed = immortal<Probed>();
  const std::lock_guard lock(probed.mutex);
  const auto found = probed.communicators.find(*message);
  return found == probed.communicators.end() ? nullptr : Communicator::of(*found->second);
}

}  // namespace convoy::mpi
