// The memory allocation kinds of MPI 4.1. A value lists kinds such as "system" or "cuda", with
// commas between them. A kind may be narrowed by restrictors, as in "cuda:device".
#pragma once

#include <mpi.h>

#include <string>

namespace convoy::mpi::memory_kinds {

constexpr const char* kAsserted = "mpi_assert_memory_alloc_kinds";

// Whether it lists some, and they are all the host's for certain.
bool are_on_host(const std::string& kinds);
// Of a new session. A program looks for the very words that it has asked with.
void note_request(MPI_Info info);
// Adds those that Convoy serves to those that the MPI has put there.
void add_served(MPI_Info info);

}  // namespace convoy::mpi::memory_kinds
