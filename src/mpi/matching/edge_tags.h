// The messages of all neighbour collectives go over one communicator of Convoy's, since an MPI has
// few of those to give. Tags keep them apart.
#pragma once

#include <memory>

#include "mpi/matching/addressing.h"
#include "mpi/pmpi/mpi_bootstrap.h"

namespace convoy::mpi {

// Those of one communicator's calls, or of one persistent request. Each rank chooses the tag by
// which it receives.
class EdgeTags {
 public:
  // As Convoy starts and ends. Collective over all processes. `own` is World's copy of the `job`.
  static void open(MPI_Comm job, MPI_Comm own);
  static void close();
  static MPI_Comm comm() { return comm_; }

  // Collective. Null if some rank has no tag left.
  static std::shared_ptr<const EdgeTags> agree(const Bootstrap& ranks,
                                               const std::vector<int>& destinations);
  EdgeTags();
  ~EdgeTags();
  EdgeTags(const EdgeTags&) = delete;
  EdgeTags& operator=(const EdgeTags&) = delete;

  int own() const { return own_; }
  int of_destination(size_t index) const { return destinations_[index]; }

 private:
  static MPI_Comm comm_;

  int own_;
  std::vector<int> destinations_;
};

}  // namespace convoy::mpi
