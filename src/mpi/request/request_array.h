#pragma once

#include <map>
#include <vector>

#include "base/function_ref.h"
#include "mpi/matching/round.h"
#include "mpi/request/request.h"

namespace convoy::mpi {

// `look` is Request_get_status and its kin, which leave the requests as they are.
enum class Mode : uint8_t { wait, test, look };

// The array of one Wait or Test call, in which some requests are Convoy's. MPI gets a copy, with
// the inner request of each of those, or a null one.
class RequestArray {
 public:
  RequestArray(int count, MPI_Request* handles, Mode mode, Round::Goal goal);
  // Hands the program what MPI has made of its own requests.
  ~RequestArray();
  RequestArray(const RequestArray&) = delete;
  RequestArray& operator=(const RequestArray&) = delete;

  int size() const { return static_cast<int>(members_.size()); }
  MPI_Request* for_mpi();

  // Active requests that MPI is not shown.
  bool any_hidden() const;
  bool is_hidden_and_done(int index) const;
  // Whether any of those is not done.
  bool any_running();

  // Does what can be done without waiting.
  void advance();
  // At its time-out, a request fails, and so is done.
  void advance_until(FunctionRef<bool()> holds);

  // For a request that MPI has finished with, or that is hidden and done. The first may be left
  // out, and only lets the write-backs of many overlap. The second returns the request's error.
  void arrive(int index, const MPI_Status& status, int error);
  int complete(int index, MPI_Status& status, int error);

 private:
  class ArrayWaiter;
  using Indices = std::vector<int>;

  Request* stand_in_for(int index);
  bool is_hidden(int index) const;
  void test_receives();
  void find_lines();
  // Drops the requests that are done from the back. Returns the first that is not, or null.
  Request* next_running(Indices& indices) const;
  bool take_step();
  bool step_lines();
  bool is_behind_program_stream();
  void share_out_time();

  MPI_Request* handles_;
  Mode mode_;
  Round::Goal goal_;
  std::optional<std::chrono::steady_clock::time_point> began_;  // until the report has the time
  std::vector<Request*> members_;                               // null for MPI's own
  std::map<int, std::unique_ptr<Request>> stand_ins_;  // for host receives that may get a header
  std::vector<MPI_Request> for_mpi_;
  bool awaits_receives_ = false;
  std::vector<Indices> lines_;  // so that a poll looks at one request of each
  Raised raised_;
};

}  // namespace convoy::mpi
