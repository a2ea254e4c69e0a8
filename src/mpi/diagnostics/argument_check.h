// CONVOY_CHECK: compares a collective's arguments across its ranks.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "base/waiter.h"
#include "mpi/decode/call.h"
#include "mpi/pmpi/function.h"

namespace convoy::mpi {

// It is the same exchange whatever the call, so that it matches when the calls do not.
class ArgumentCheck {
 public:
  // Starts it, without waiting. The call is null if it has no arguments to compare.
  ArgumentCheck(const Site& site, const Membership& membership, const Arguments* arguments,
                const Call* call);
  ~ArgumentCheck();
  ArgumentCheck(const ArgumentCheck&) = delete;
  ArgumentCheck& operator=(const ArgumentCheck&) = delete;

  bool is_over();
  // Once it is over: what this rank has found wrong, or nothing.
  std::string mismatch() const;
  // For a call that may block. Throws an MpiError on all ranks if any finds a mismatch.
  void finish(Waiter& waiter);

 private:
  struct Note;
  MPI_Comm comm_;
  Membership membership_;
  std::unique_ptr<std::vector<Note>> notes_;  // to each rank, and then from each
  MPI_Request request_ = MPI_REQUEST_NULL;
};

}  // namespace convoy::mpi
