// Requests on a communicator with convoy_enqueue=all. MPI has no part in them.
#pragma once

#include "mpi/comm/communicator.h"
#include "mpi/comm/record.h"
#include "mpi/pmpi/errors.h"

namespace convoy::mpi {

// A call that has been decoded, and planned if it is a collective.
struct Queueable {
  std::shared_ptr<engine::QueuedCall> call;
  engine::Outcome outcome;
  uint64_t bytes = 0;                  // for the report
  std::optional<MPI_Status> status{};  // if it receives
};

// What breaks the promises of convoy_enqueue=all.
MpiError broken_rule(int code, const std::string& rule);

void require_room(engine::Enqueuer& enqueuer, const engine::QueuedCall& call);

// Queues a blocking call, or else gives the program a request for it.
void queue(const Site& site, Communicator& comm, const Record& record, Queueable queueable,
           Waiter& waiter);

// Before a function that completes, frees or cancels these requests. If that is MPI_Wait or
// MPI_Waitall, it queues the waits of those that are queued, which are then done. Any other is
// refused for such requests, and the error is raised and returned.
int queue_waits(Function function, int count, const MPI_Request* handles);

}  // namespace convoy::mpi
