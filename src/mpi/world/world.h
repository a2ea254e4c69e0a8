#pragma once

#include <mpi.h>

#include <memory>

#include "bootstrap/networks.h"
#include "mpi/diagnostics/stall_probe.h"
#include "mpi/world/handshake.h"
#include "mpi/world/introductions.h"

namespace convoy::mpi {

// Convoy's state for the whole job, from MPI_Init to MPI_Finalize, or as entry/lifecycle.h has it.
class World {
 public:
  // Collective over the job, unless Convoy is disabled.
  static void start(MPI_Comm job, const Wishes& wishes);
  static void end();
  // Null outside that time, and if Convoy is disabled.
  static World* get() { return instance_; }
  static bool has_started();

  transport::Peers& peers() { return *peers_; }
  // Null if the node's processes share no memory.
  static p2p::Rendezvous* rendezvous() {
    return instance_ != nullptr ? instance_->rendezvous_.get() : nullptr;
  }
  // Whether a receive or probe that has just returned may have met a header.
  static bool has_unclaimed_sends() { return unclaimed_ != nullptr && *unclaimed_ != 0; }
  // Likewise for an empty message from there.
  static bool may_be_header(const p2p::Address& from) {
    return from.is_remote() ? rendezvous()->table().remote(from.member).may_send_headers.load()
                            : has_unclaimed_sends();
  }
  // Once no process has a message left.
  void close_rendezvous();
  // Where the shim keeps its pointer to that.
  static void find_count_of_calls_at(uint32_t** place);
  Networks& networks() { return *networks_; }
  Introductions& introductions() { return *introductions_; }
  StallProbe& stall_probe() { return *stall_probe_; }
  int world_rank() const { return peers_->seat.world_rank; }
  int world_size() const { return world_size_; }
  // The first process on this one's node.
  int node() const { return peers_->seat.node; }
  bool spans_nodes() const { return peers_->seat.ranks_on_node < world_size_; }
  // Whether some rank had loaded a GPU's runtime before it started MPI.
  bool began_with_gpus() const { return wishes_.gpus; }
  // Some communicators are then older than it.
  bool began_in_session() const { return began_in_session_; }
  // A rank that has only the component sees nothing but collectives.
  bool all_see_every_call() const { return !wishes_.is_component; }
  const Wishes& wishes() const { return wishes_; }
  // Whether its ranks outnumber its cores.
  bool is_crowded() const { return crowded_; }
  // On both communicators, errors are returned. The second has only this rank.
  MPI_Comm own() const { return own_; }
  int on_one_rank(FunctionRef<int(MPI_Comm)> call);

 private:
  World(MPI_Comm job, const Wishes& wishes);
  ~World();
  void find_node(int rank, Waiter& waiter);

  static World* instance_;
  static const std::atomic<int>* unclaimed_;

  std::optional<transport::Peers> peers_;
  std::shared_ptr<p2p::Rendezvous> rendezvous_;
  MPI_Comm own_ = MPI_COMM_NULL;  // for Convoy's traffic alone
  std::mutex using_alone_;
  MPI_Comm alone_ = MPI_COMM_NULL;
  MPI_Group everyone_ = MPI_GROUP_NULL;
  int world_size_ = 0;
  bool crowded_ = false;
  Wishes wishes_;
  bool began_in_session_;
  std::optional<StallProbe> stall_probe_;
  std::optional<Networks> networks_;
  std::optional<Introductions> introductions_;
};

// A peer may need this process's MPI to move before it can do what this one waits for.
void keep_mpi_going();

// For a thread of the program.
class MpiWaiter : public Waiter {
 public:
  explicit MpiWaiter(int timeout = 0)
      : Waiter(timeout, World::get() != nullptr && World::get()->is_crowded()) {}

  // From now on, for the report: how long waits have stood still for the program's own GPU work.
  static void time_program_stream();
  static double seconds_behind_program_stream();

 protected:
  void look(const Stall& stall) override;

 private:
  double stalled_ = 0;
};

}  // namespace convoy::mpi
