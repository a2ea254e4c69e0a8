#pragma once

#include "engine/call_queue.h"
#include "engine/run/ccl_runner.h"
#include "mpi/pmpi/mpi_bootstrap.h"

namespace convoy::mpi {

// Offers one communicator's blocking calls to a vendor's library, whose own communicator is made
// at the first call that all ranks can give it.
class CclComm {
 public:
  CclComm(MPI_Comm comm, gpu::ccl::Kind kind) : comm_(comm), kind_(kind) {}
  ~CclComm() { discard(); }
  CclComm(const CclComm&) = delete;
  CclComm& operator=(const CclComm&) = delete;

  // What the library cannot do goes to Convoy's own schedules, on all ranks together.
  engine::Outcome run(engine::CallQueue& call_queue, engine::Task& task, Waiter& waiter);
  // Collective, if the library's communicator exists.
  void close(Waiter& waiter);
  // Rises with each library communicator that the process makes; 0 if there is none. Any two
  // processes have made those that they share in the same order.
  uint64_t serial() const { return serial_; }

 private:
  Reason obstacle(const engine::Task& task) const;
  Reason set_up(const engine::Task& task, const Bootstrap& ranks);
  bool all_succeed(const Bootstrap& ranks, FunctionRef<bool()> poll) const;
  void discard();

  MPI_Comm comm_;
  gpu::ccl::Kind kind_;
  std::optional<engine::CclRunner> runner_;
  Reason refused_ = Reason::none;  // for good, and on all ranks
  uint64_t serial_ = 0;
};

}  // namespace convoy::mpi
