// Point-to-point calls on host memory. MPI gets them as they are, and Convoy keeps count, and looks
// whether a receive has got a header.
#pragma once

#include "base/function_ref.h"
#include "mpi/matching/addressing.h"

namespace convoy::mpi {

// The sending or receiving half of a call.
struct HostMessage {
  const void* address;
  int64_t count;
  MPI_Datatype type;
  int peer;
  int tag;
};

// In each, `call` makes the program's own.
int send_from_host(const Addressing& addressing, const HostMessage& sent, FunctionRef<int()> call);
int init_send_from_host(const Site& site, const Addressing& addressing, const HostMessage& sent,
                        FunctionRef<int()> call);
// Nonblocking or persistent.
int post_receive_on_host(const Site& site, const Addressing& addressing,
                         const HostMessage& received, FunctionRef<int()> call);
// MPI_Recv; or MPI_Sendrecv, if something is `sent`.
int receive_on_host(const Site& site, const Addressing& addressing, const HostMessage* sent,
                    const HostMessage& received, MPI_Status* given,
                    FunctionRef<int(MPI_Status*)> call);
// MPI_Start, of any request of MPI's own.
int start_on_host(MPI_Request* handle);

}  // namespace convoy::mpi
