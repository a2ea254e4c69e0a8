// The calls that become queued messages, on a communicator with convoy_enqueue=all.
#pragma once

#include "mpi/request/queued_request.h"

namespace convoy::mpi {

// Any point-to-point call that names its communicator.
int queue_message(const GenericCall& call);

// Whether a collective whose sizes not all ranks know can be made of messages. All ranks agree.
bool can_go_as_messages(const Arguments& arguments, const Call& call, const Membership& membership);
// For such a one, or a neighbour collective.
Queueable as_messages(const Site& site, const Arguments& arguments, const Call& call,
                      Communicator& comm, Queueing& queueing);

}  // namespace convoy::mpi
