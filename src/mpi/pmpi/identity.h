#pragma once

#include <mpi.h>

#include <optional>
#include <string>
#include <vector>

namespace convoy::mpi {

// How messages and reports refer to a communicator.
struct Identity {
  // While the group lasts. Outside that time, no rank counts as one of the world's.
  static void set_world(std::optional<MPI_Group> group);
  static Identity of(MPI_Comm comm);
  // Of these processes, or MPI_UNDEFINED.
  static std::vector<int> ranks_in(MPI_Comm comm, const std::vector<int>& world_ranks);
  static int world_rank_in(MPI_Group group, int rank);

  // Such as "communicator 'rows', world ranks 0-3".
  std::string describe() const;

  std::string name;          // may be empty
  std::vector<int> members;  // by their rank in MPI_COMM_WORLD, or MPI_UNDEFINED
  std::string members_in_words;
  uint64_t members_print = 0;
};

std::string name_of(MPI_Comm comm);
// Such as "0-3,8,16-64 step 16", cut short if it is long.
std::string describe_ranks(const std::vector<int>& ranks);

}  // namespace convoy::mpi
