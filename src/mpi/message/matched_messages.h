#pragma once

#include "mpi/comm/communicator.h"
#include "mpi/pmpi/generic_call.h"

namespace convoy::mpi {

// What a matched probe has learnt that its receive needs, which names no communicator or source.
class MatchedMessages {
 public:
  struct Match {
    std::shared_ptr<const std::atomic<MPI_Comm>> comm;  // whose stream it must follow
    int sender = 0;
    p2p::SendDescriptor* descriptor = nullptr;  // if it is a header
  };

  static bool any() { return count_.load(std::memory_order_relaxed) != 0; }
  static void add(MPI_Message message, Match match);
  // For the call that receives it. Empty if there is nothing to know.
  static Match take(const GenericCall& receive);

 private:
  static std::atomic<size_t> count_;
};

}  // namespace convoy::mpi
