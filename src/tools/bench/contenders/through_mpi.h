// The contenders that make MPI calls.
#pragma once

#include <map>

#include "tools/bench/contenders/contender.h"

namespace convoy::bench {

// Collective.
MPI_Comm duplicate_world_with(const std::map<std::string, std::string>& hints);

// Convoy, on a communicator of its own that is armed for this memory. An `algorithm` is forced, and
// is then the contender's name.
std::unique_ptr<Contender> make_convoy(const Site& site, Memory memory,
                                       const std::string& algorithm = "");

// Collective.
bool mpi_takes(const Site& site, Memory memory);
// The MPI underneath, on the same buffers.
std::string enter_mpi(const Site& site, Memory memory, Contenders& contenders);
// The MPI underneath, between copies to the host and back.
std::string enter_copy(const Site& site, Memory memory, Contenders& contenders);
Call between_copies(Call call, const Payload& payload, Buffers& buffers);

}  // namespace convoy::bench
