// A communicator's options, as the keys of an MPI_Info.
#pragma once

#include <mpi.h>

#include <memory>

#include "engine/call/options.h"

namespace convoy::mpi {

// `before` with the keys that the info has. Throws an MpiError that names a bad one.
std::shared_ptr<const engine::Options> read_hints(MPI_Info info,
                                                  std::shared_ptr<const engine::Options> before);
// Collective. Throws an MpiError on all ranks if any has a complaint, or their options differ.
void require_agreement(MPI_Comm comm, const engine::Options& options, const std::string& complaint);
uint64_t fingerprint_of(const engine::Options& options);

}  // namespace convoy::mpi
