#pragma once

#include <mpi.h>

#include <memory>

#include "engine/engine.h"
#include "engine/helper.h"

namespace convoy::mpi {

// Convoy's state for the whole job, from MPI_Init to MPI_Finalize.
class World {
 public:
  // Collective over MPI_COMM_WORLD.
  static void start();
  // Null outside that time, and in a process that uses only sessions.
  static World* get() { return instance_; }

  engine::Resources& resources() { return resources_; }
  engine::Helper& helper() { return helper_; }
  // Why an intracommunicator cannot use the engine, if it cannot. All its ranks get the same
  // answer.
  engine::Reason obstacle_for(MPI_Comm comm) const;

 private:
  explicit World(int rank);
  ~World();
  void find_node();
  static int finish(MPI_Comm comm, int key, void* attribute, void* extra);
  static void keep_mpi_going();

  static inline World* instance_ = nullptr;

  engine::Resources resources_;
  engine::Helper helper_;
  MPI_Comm own_ = MPI_COMM_NULL;  // for Convoy's traffic alone
  MPI_Group everyone_ = MPI_GROUP_NULL;
  MPI_Group node_ = MPI_GROUP_NULL;
};

}  // namespace convoy::mpi
