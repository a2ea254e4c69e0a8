// A neighbour collective as messages, which involves no other rank.
#pragma once

#include "mpi/comm/communicator.h"
#include "mpi/comm/record.h"

namespace convoy::mpi {

int exchange_with_neighbours(const Site& site, const Record& record, const Call& call,
                             std::shared_ptr<const EdgeTags> tags, Waiter& waiter);

}  // namespace convoy::mpi
