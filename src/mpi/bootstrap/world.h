#pragma once

#include <mpi.h>

#include <memory>

#include "engine/engine.h"
#include "engine/message/post_office.h"
#include "mpi/bootstrap/networks.h"
#include "mpi/diagnostics/stall_probe.h"

namespace convoy::mpi {

// Convoy's state for the whole job, from MPI_Init to MPI_Finalize.
class World {
 public:
  // Collective over MPI_COMM_WORLD, unless Convoy is disabled.
  static void start(bool with_gpus);
  static void end();
  // Null outside that time, if Convoy is disabled, and in a process that uses only sessions.
  static World* get() { return instance_; }
  static bool has_started();

  engine::Resources& resources() { return resources_; }
  engine::ProgressThread& progress_thread() { return progress_thread_; }
  // Null if the node's processes share no memory.
  static engine::PostOffice* post_office() {
    return instance_ != nullptr ? instance_->post_office_.get() : nullptr;
  }
  // Once no process has a message left.
  void close_post_office() { post_office_.reset(); }
  Networks& networks() { return *networks_; }
  StallProbe& stall_probe() { return *stall_probe_; }
  int world_rank() const { return world_rank_; }
  int world_size() const { return world_size_; }
  // The first process on this one's node.
  int node() const { return node_; }
  bool spans_nodes() const { return node_size_ < world_size_; }
  // Whether some rank had loaded a GPU's runtime before it started MPI.
  bool began_with_gpus() const { return began_with_gpus_; }
  // Whether its ranks outnumber its cores.
  bool is_crowded() const { return crowded_; }
  // On both communicators, errors are returned. The second has only this rank.
  MPI_Comm own() const { return own_; }
  int on_one_rank(FunctionRef<int(MPI_Comm)> call);

 private:
  explicit World(int rank);
  ~World();
  void find_node(Waiter& waiter);

  static World* instance_;

  engine::Resources resources_;
  engine::ProgressThread progress_thread_;
  std::shared_ptr<engine::PostOffice> post_office_;
  MPI_Comm own_ = MPI_COMM_NULL;  // for Convoy's traffic alone
  std::mutex using_alone_;
  MPI_Comm alone_ = MPI_COMM_NULL;
  MPI_Group everyone_ = MPI_GROUP_NULL;
  int world_rank_;
  int world_size_ = 0;
  int node_ = 0;
  int node_size_ = 0;
  bool crowded_ = false;
  bool began_with_gpus_ = false;
  std::optional<StallProbe> stall_probe_;
  std::optional<Networks> networks_;
};

// A peer may need this process's MPI to move before it can do what this one waits for.
void keep_mpi_going();

// For a thread of the program.
class MpiWaiter : public Waiter {
 public:
  explicit MpiWaiter(int timeout = 0)
      : Waiter(timeout, World::get() != nullptr && World::get()->is_crowded()) {}

 protected:
  void look(const Stall& stall) override;
};

}  // namespace convoy::mpi
