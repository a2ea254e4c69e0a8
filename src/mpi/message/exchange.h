// A neighbour collective as messages, which involves no other rank.
#pragma once

#include "mpi/comm/communicator.h"
#include "mpi/comm/record.h"

namespace convoy::mpi {

// Whether any block could be pulled.
bool has_large_edge(const Call& call);

int exchange_with_neighbours(const Site& site, const Record& record, const Call& call,
                             std::shared_ptr<EdgeComm> edge_comm, Waiter& waiter);

}  // namespace convoy::mpi
