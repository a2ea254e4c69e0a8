#pragma once

#include <string>

namespace convoy {

// Sets the rank in MPI_COMM_WORLD that messages name.
void set_log_rank(int rank);

// Writes one line to standard error.
void say(const std::string& message);

// Likewise, but a process says each message only once.
void say_once(const std::string& message);

}  // namespace convoy
