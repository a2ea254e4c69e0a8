#include "mpi/message/matched_messages.h"

#include <unordered_map>

#include "base/immortal.h"

namespace convoy::mpi {
namespace {

struct Probed {
  std::mutex mutex;
  std::unordered_map<MPI_Message, MatchedMessages::Match> all;
};

}  // namespace

std::atomic<size_t> MatchedMessages::count_ = 0;

void MatchedMessages::add(MPI_Message message, Match match) {
  auto& probed = immortal<Probed>();
  const std::lock_guard lock(probed.mutex);
  probed.all[message] = std::move(match);
  count_ = probed.all.size();
}

MatchedMessages::Match MatchedMessages::take(const GenericCall& receive) {
  const auto* message = receive.at<MPI_Message*>(3);
  if (!any() || message == nullptr) return {};
  auto& probed = immortal<Probed>();
  const std::lock_guard lock(probed.mutex);
  const auto entry = probed.all.extract(*message);
  count_ = probed.all.size();
  return entry ? entry.mapped() : Match{};
}

}  // namespace convoy::mpi
