#pragma once

#include <mpi.h>

#include <memory>

#include "engine/engine.h"
#include "engine/helper.h"
#include "mpi/networks.h"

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
  Networks& networks() { return *networks_; }
  int process() const { return process_; }
  // The first process on this one's node.
  int node() const { return node_; }
  // Whether all ranks of an intracommunicator are of this world. They all get the same answer.
  bool holds(MPI_Comm comm) const;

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
  int process_;
  int node_ = 0;
  std::optional<Networks> networks_;
};

}  // namespace convoy::mpi
