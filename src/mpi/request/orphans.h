#pragma once

#include <list>
#include <map>
#include <memory>
#include <vector>

#include "mpi/request/request.h"

namespace convoy::mpi {

// The requests that the program has freed while they were pending. For one thread at a time.
//
// Receives must be looked for in many later calls. Of those with one address, only the oldest is.
class Orphans {
 public:
  void add(std::unique_ptr<Request> orphan);
  // That are not yet delivered.
  bool has_receives() const { return !lines_.empty() || !others_.empty() || !arrived_.empty(); }

  // Unless it `may_block`, it leaves those that are behind the program's stream or their sender.
  void deliver_receives(bool may_block);
  // Those that no message has matched.
  void cancel_receives();
  void drop_finished_sends();

 private:
  using Line = std::map<uint64_t, std::unique_ptr<Request>>;  // by serial

  std::map<p2p::Address, Line> lines_;
  std::list<std::unique_ptr<Request>> others_;
  std::list<std::unique_ptr<Request>> arrived_;
  bool delivering_ = false;  // an error handler may call MPI

  std::vector<std::unique_ptr<Request>> sends_;
  size_t sends_after_dropping_ = 0;
};

}  // namespace convoy::mpi
