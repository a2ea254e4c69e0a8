// Sets up an engine among the ranks of a communicator.
#pragma once

#include <variant>

#include "engine/call_queue.h"
#include "mpi/pmpi/out_of_band.h"

namespace convoy::mpi {

struct Arming {
  std::shared_ptr<engine::CallQueue> call_queue;
  engine::Reason obstacle = engine::Reason::not_armed;  // why there is none
  bool blocking_only = false;                           // the progress thread cannot run it
};

// Collective, and all ranks get the same answer. `device` is the one that this rank's data is on,
// if that is known.
Arming arm(const OutOfBand& ranks, gpu::Device* device);
// Likewise, without the engine.
std::variant<engine::TeamSetup, engine::Reason> form_team(const OutOfBand& ranks,
                                                          gpu::Device* device);

}  // namespace convoy::mpi
