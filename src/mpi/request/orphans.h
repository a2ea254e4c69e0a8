#pragma once

#include <list>
#include <map>
#include <memory>
#include <vector>

#include "mpi/request/request.h"

namespace convoy::mpi {

// The requests that the program has freed while MPI was at work on them. For one thread at a time.
//
// Receives must be looked for in many later calls. Of those with one envelope, only the oldest is.
class Orphans {
 public:
  void add(std::unique_ptr<Request> orphan);
  // That are not yet delivered.
  uint32_t receives() const { return receives_; }

  // Unless it `may_block`, it leaves those that are behind the program's default stream.
  void deliver_receives(bool may_block);
  void drop_finished_sends();

 private:
  using Line = std::map<uint64_t, std::unique_ptr<Request>>;  // by serial

  void take_arrivals(size_t line);

  std::vector<Line> lines_;
  std::vector<MPI_Request> oldest_;  // of each line, its inner request
  std::map<Envelope, size_t> line_for_;
  std::list<std::unique_ptr<Request>> arrived_;
  uint32_t receives_ = 0;
  bool delivering_ = false;  // an error handler may call MPI

  std::vector<std::unique_ptr<Request>> sends_;
  size_t sends_after_dropping_ = 0;
};

}  // namespace convoy::mpi
