#pragma once

#include <mpi.h>

#include <chrono>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/function_ref.h"

namespace convoy::bench {

using Clock = std::chrono::steady_clock;

// An error that all ranks throw together, so that they can end in good order.
class SharedError : public Error {
 public:
  using Error::Error;
};

// The ranks of the job. What they tell each other goes past Convoy, and so affects neither its
// routes nor its report.
class Team {
 public:
  Team();
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  int rank() const { return rank_; }
  int ranks() const { return ranks_; }
  int nodes() const { return nodes_; }
  int rank_on_node() const { return rank_on_node_; }
  bool prints() const { return rank_ == 0; }

  // The rest is collective.
  void barrier() const;
  // Returns at the same instant on all ranks of a node. A barrier would let some leave a
  // microsecond before the others.
  Clock::time_point start_together() const;
  void keep_largest(std::vector<double>& values) const;
  bool anyone(bool holds) const;
  std::vector<std::string> gather(const std::string& own) const;
  // That of the lowest rank that has one, or nothing.
  std::string first_error_text(const std::string& own) const;
  // If the action throws on any rank, all throw a SharedError.
  void together(FunctionRef<void()> action) const;

 private:
  MPI_Comm node_ = MPI_COMM_NULL;
  int rank_ = 0;
  int ranks_ = 0;
  int nodes_ = 0;
  int rank_on_node_ = 0;
};

}  // namespace convoy::bench
