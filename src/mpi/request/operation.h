#pragma once

#include <optional>

#include "mpi/pmpi/real.h"
#include "p2p/descriptor_table.h"

namespace convoy::mpi {

class JointDownload;
class Record;
class Request;

// What MPI has made of a request's inner one.
struct Arrival {
  MPI_Status status;
  int error;
};

// Convoy's part of the work of a request. On its own, this class has none.
class Operation {
 public:
  Operation() = default;
  virtual ~Operation() = default;
  Operation(const Operation&) = delete;
  Operation& operator=(const Operation&) = delete;

  // In MPI_Startall, before any is started.
  virtual void join(Request& /*request*/, JointDownload& /*download*/) {}
  // Before MPI starts the inner request again. Returns an error that MPI has raised.
  virtual int begin(Request& /*request*/) { return MPI_SUCCESS; }
  virtual void take_over(Arrival& /*arrival*/) {}
  virtual bool working() const { return false; }
  // Never waits. Returns whether anything happened.
  virtual bool work(Request& /*request*/) { return false; }
  virtual void stop_working(const std::string& /*cause*/) {}
  // Delivers the result, and waits for a write-back if it must.
  virtual void finish(Request& /*request*/) {}
  // Returns an error that has been raised.
  virtual int cancel(Request& request);

  // Null if the report has no row for it.
  virtual Record* record() { return nullptr; }
  // Operations in the same line advance together.
  virtual const void* line() const { return this; }
  virtual bool writes_back() const { return false; }
  // Whether its work is a wait for MPI to complete a message, which has no time-out.
  virtual bool awaits_match() const { return false; }
  // Whether it needs more of a sender, whose own request is then not complete.
  virtual bool awaits_peer() const { return false; }
  virtual bool is_behind_program_stream() { return false; }
  // Receives with the same one are matched in the order in which they were posted.
  virtual std::optional<p2p::Address> address() const { return std::nullopt; }

  // The program has let go of the request.
  virtual void disown() {}
  // For one that only stands for a request of MPI's during a call: completes that.
  virtual int hand_back(MPI_Request& /*handle*/) { return MPI_SUCCESS; }
  // Open MPI frees even a persistent request that has failed.
  virtual bool is_freed_by_mpi(const Request& request) const;
};

}  // namespace convoy::mpi
