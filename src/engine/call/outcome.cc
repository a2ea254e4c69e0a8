#include "engine/call/outcome.h"

#include "base/error.h"

namespace convoy::engine {

const char* name(Route route) {
  constexpr std::array kNames = {"pass", "stage", "engine"};
  return kNames[static_cast<size_t>(route)];
}

const char* describe(Reason reason) {
  switch (reason) {
    case Reason::none:
      return "";
    case Reason::host_memory:
      return "host memory";
    case Reason::small:
      return "small";
    case Reason::user_op:
      return "user-defined op";
    case Reason::no_kernel:
      return "no kernel for this op and type";
    case Reason::invalid_arguments:
      return "invalid arguments";
    case Reason::intercommunicator:
      return "intercommunicator";
    case Reason::outside_world:
      return "ranks outside MPI_COMM_WORLD";
    case Reason::being_freed:
      return "the communicator is being freed";
    case Reason::network_needs_mpi:
      return "nodes are linked through MPI";
    case Reason::too_many_ranks:
      return "too many ranks on a node";
    case Reason::not_armed:
      return "not armed yet";
    case Reason::no_shared_memory:
      return "no shared memory";
    case Reason::scratch_cap:
      return "scratch cap reached";
    case Reason::ranks_disagree:
      return "the ranks' arguments do not match";
    case Reason::mixed_memory:
      return "mixed memory";
    case Reason::misaligned:
      return "misaligned buffer";
    case Reason::no_kernel_image:
      return "kernels did not load";
    case Reason::no_device_scratch:
      return "no device scratch";
    case Reason::ipc_refused:
      return "IPC refused";
    case Reason::no_peer_access:
      return "no peer access";
    case Reason::failed_trial:
      return "peer access failed its trial";
    case Reason::no_pinning:
      return "pinning refused";
    case Reason::unaware_mpi:
      return "the MPI is not GPU-aware";
    case Reason::aware_mpi:
      return "the MPI is GPU-aware";
    case Reason::chosen:
      return "left to MPI by choice";
    case Reason::ccl_nonblocking:
      return "the library serves only blocking calls";
    case Reason::ccl_busy:
      return "the library is busy on another thread";
    case Reason::ccl_limit:
      return "the library has its most communicators";
    case Reason::ccl_memory:
      return "the library cannot take this memory";
    case Reason::ccl_lacks_op:
      return "the library lacks this op or type";
    case Reason::ccl_lacks_call:
      return "the library lacks this call or layout";
    case Reason::ccl_shared_gpu:
      return "the library needs a GPU for each rank";
    case Reason::ccl_unavailable:
      return "the library did not start";
    case Reason::messages_off:
      return "staged by choice";
    case Reason::other_node:
      return "the peer is on another node";
    case Reason::buffer_is_reused:
      return "a buffered send, or one in place";
    case Reason::unnumbered_communicator:
      return "not on this kind of communicator";
    case Reason::early_receive:
      return "the peer has received without a GPU driver";
    case Reason::no_outbox:
      return "the outbox is full";
    case Reason::like_another_message:
      return "a probe could mistake it for another";
    case Reason::receiver_absent:
      return "the receiver was elsewhere";
    case Reason::staged_by_sender:
      return "it was sent from host memory";
    case Reason::flags_no_mailbox:
      return "host-driven, for lack of memory for flags";
    case Reason::flags_overlap:
      return "host-driven, for uneven blocks in place";
    case Reason::flags_gaps:
      return "host-driven, for data with gaps";
    case Reason::flags_limit:
      return "host-driven, for too many ranks or rounds";
    case Reason::flags_failed:
      return "host-driven, as flags failed their trial";
    case Reason::flags_shared_gpu:
      return "host-driven, as ranks share a GPU";
    case Reason::flags_off:
      return "host-driven by choice";
  }
  return "";
}

const char* Outcome::algorithm_name() const {
  return ccl ? name(*ccl) : pulled ? "pull" : planned ? name(algorithm) : "";
}

std::string describe(const Outcome& outcome) {
  std::string words = name(outcome.route);
  if (*outcome.algorithm_name() != '\0') words += text(" ", outcome.algorithm_name());
  if (*outcome.link_name() != '\0') words += text(" over ", outcome.link_name());
  if (outcome.reason != Reason::none) words += text(": ", describe(outcome.reason));
  return words;
}

}  // namespace convoy::engine
