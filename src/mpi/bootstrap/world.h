#pragma once

#include <mpi.h>

#include <memory>

#include "engine/engine.h"
#include "engine/progress_thread.h"
#include "mpi/bootstrap/networks.h"
#include "mpi/diagnostics/stall_probe.h"

namespace convoy::mpi {

// Convoy's state for the whole job, from MPI_Init to MPI_Finalize.
class World {
 public:
  // Collective over MPI_COMM_WORLD.
  static void start();
  // Null outside that time, and in a process that uses only sessions.
  static World* get() { return instance_; }
  // Whether MPI_Init has been called, even if Convoy is disabled.
  static inline bool started = false;

  engine::Resources& resources() { return resources_; }
  engine::ProgressThread& progress_thread() { return progress_thread_; }
  Networks& networks() { return *networks_; }
  StallProbe& stall_probe() { return *stall_probe_; }
  int world_rank() const { return world_rank_; }
  int world_size() const { return world_size_; }
  // The first process on this one's node.
  int node() const { return node_; }
  MPI_Group everyone() const { return everyone_; }
  // On both communicators, errors are returned. The second has only this rank.
  MPI_Comm own() const { return own_; }
  int on_one_rank(FunctionRef<int(MPI_Comm)> call);

 private:
  explicit World(int rank);
  ~World();
  void find_node();
  static int finish(MPI_Comm comm, int key, void* attribute, void* extra);
  static void keep_mpi_going();

  static inline World* instance_ = nullptr;

  engine::Resources resources_;
  engine::ProgressThread progress_thread_;
  MPI_Comm own_ = MPI_COMM_NULL;  // for Convoy's traffic alone
  std::mutex using_alone_;
  MPI_Comm alone_ = MPI_COMM_NULL;
  MPI_Group everyone_ = MPI_GROUP_NULL;
  int world_rank_;
  int world_size_ = 0;
  int node_ = 0;
  bool crowded_ = false;
  bool prints_report_ = false;
  std::optional<StallProbe> stall_probe_;
  std::optional<Networks> networks_;
};

}  // namespace convoy::mpi
