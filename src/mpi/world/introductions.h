// Two processes on different nodes get a link once each has had a large message on a GPU for or
// from the other. They exchange their addresses through MPI, and involve nobody else.
#pragma once

#include <mpi.h>

#include "bootstrap/networks.h"
#include "p2p/rendezvous.h"

namespace convoy::mpi {

// For any thread of the program.
class Introductions {
 public:
  Introductions(MPI_Comm own, Networks& networks) : own_(own), networks_(networks) {}

  // Does what it can without waiting. Returns why no header may go to that member, or Reason::none.
  Reason introduce(p2p::Rendezvous& rendezvous, int member, gpu::Device& device);
  // Likewise, to a process that has asked for it, if there is one.
  void answer(p2p::Rendezvous& rendezvous, gpu::Device& device);
  // As introduce(), but the first time it waits a while for the link.
  Reason await(p2p::Rendezvous& rendezvous, int member, gpu::Device& device, Waiter& waiter);
  // Collective, once nobody makes any more.
  void drain(Waiter& waiter);

 private:
  struct Acquaintance {
    Networks::ForMessages network;
    MPI_Request greeting = MPI_REQUEST_NULL;
    bool is_linked = false;
    bool was_awaited = false;
  };

  std::optional<int> find_greeting(int world_rank, int& bytes);
  std::optional<std::string> take_greeting(int world_rank);

  MPI_Comm own_;
  Networks& networks_;
  std::mutex mutex_;
  std::map<int, Acquaintance> met_;  // by member
};

}  // namespace convoy::mpi
