#pragma once

#include "engine/message/board.h"
#include "mpi/pmpi/out_of_band.h"

namespace convoy::mpi {

// Collective over the processes of a node. Either all get it or none.
std::optional<engine::Board> share_board(const OutOfBand& members, int world_rank);

}  // namespace convoy::mpi
