// A communicator's options, as the keys of an MPI_Info.
#pragma once

#include <memory>

#include "engine/call/options.h"
#include "mpi/pmpi/mpi_bootstrap.h"

namespace convoy::mpi {

// `before` with the keys that the info has. Throws an MpiError that names a bad one.
std::shared_ptr<const engine::Options> read_hints(MPI_Info info,
                                                  std::shared_ptr<const engine::Options> before);
void write_hints(const engine::Options& options, MPI_Info info);
// Collective. Throws an MpiError on all ranks if any has an error, or their options differ.
void require_agreement(const Bootstrap& ranks, const engine::Options& options,
                       const std::string& error_text);
uint64_t fingerprint_of(const engine::Options& options);

}  // namespace convoy::mpi
