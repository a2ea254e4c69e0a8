#pragma once

#include "engine/call_queue.h"
#include "mpi/comm/record.h"

namespace convoy::mpi {

// Gives the program a request for the job, and starts it unless it is persistent. Then the request
// owns the call queue.
void run_on_engine(const Site& site, const Record& record,
                   std::shared_ptr<engine::CallQueue> call_queue, std::shared_ptr<engine::Job> job);

}  // namespace convoy::mpi
