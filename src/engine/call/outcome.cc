#include "engine/call/outcome.h"

#include "base/error.h"

namespace convoy::engine {
namespace {

constexpr std::pair<Reason, const char*> kReasonWords[] = {
    {Reason::none, ""},
    {Reason::host_memory, "host memory"},
    {Reason::small, "small"},
    {Reason::user_op, "user-defined op"},
    {Reason::no_kernel, "no kernel for this op and type"},
    {Reason::invalid_arguments, "invalid arguments"},
    {Reason::intercommunicator, "intercommunicator"},
    {Reason::outside_world, "ranks outside MPI_COMM_WORLD"},
    {Reason::being_freed, "the communicator is being freed"},
    {Reason::network_needs_mpi, "nodes are linked through MPI"},
    {Reason::too_many_ranks, "too many ranks on a node"},
    {Reason::not_armed, "not armed yet"},
    {Reason::no_shared_memory, "no shared memory"},
    {Reason::scratch_cap, "scratch cap reached"},
    {Reason::ranks_disagree, "the ranks' arguments do not match"},
    {Reason::mixed_memory, "mixed memory"},
    {Reason::misaligned, "misaligned buffer"},
    {Reason::no_kernel_image, "kernels did not load"},
    {Reason::no_fp64, "the GPU has no fp64"},
    {Reason::no_device_scratch, "no device scratch"},
    {Reason::ipc_refused, "IPC refused"},
    {Reason::no_peer_access, "no peer access"},
    {Reason::failed_trial, "peer access failed its trial"},
    {Reason::no_pinning, "pinning refused"},
    {Reason::idle_relay, "a rank without data relays"},
    {Reason::unaware_mpi, "the MPI is not GPU-aware"},
    {Reason::aware_mpi, "the MPI is GPU-aware"},
    {Reason::chosen, "left to MPI by choice"},
    {Reason::ccl_nonblocking, "the library serves only blocking calls"},
    {Reason::ccl_busy, "the library is busy on another thread"},
    {Reason::ccl_limit, "the library has its most communicators"},
    {Reason::ccl_memory, "the library cannot take this memory"},
    {Reason::ccl_lacks_op, "the library lacks this op or type"},
    {Reason::ccl_lacks_call, "the library lacks this call or layout"},
    {Reason::ccl_shared_gpu, "the library needs a GPU for each rank"},
    {Reason::ccl_unavailable, "the library did not start"},
    {Reason::messages_off, "staged by choice"},
    {Reason::other_node, "the peer is on another node"},
    {Reason::buffer_is_reused, "a buffered send, or one in place"},
    {Reason::unnumbered_communicator, "not on this kind of communicator"},
    {Reason::early_receive, "the peer has received without a GPU driver"},
    {Reason::no_outbox, "the outbox is full"},
    {Reason::like_another_message, "a probe could mistake it for another"},
    {Reason::receiver_absent, "the receiver was elsewhere"},
    {Reason::staged_by_sender, "it was sent from host memory"},
    {Reason::queued, "queued"},
    {Reason::queue_uneven, "not all ranks know its sizes"},
    {Reason::queue_other_backend, "another back end is chosen"},
    {Reason::queue_several_nodes, "several nodes"},
    {Reason::queue_shared_gpu, "ranks share a GPU"},
    {Reason::queue_no_gpu, "a rank has no GPU"},
    {Reason::queue_no_stream, "a rank follows no stream"},
    {Reason::flags_no_mailbox, "host-driven, for lack of memory for flags"},
    {Reason::flags_overlap, "host-driven, for uneven blocks in place"},
    {Reason::flags_gaps, "host-driven, for data with gaps"},
    {Reason::flags_limit, "host-driven, for too many ranks or rounds"},
    {Reason::flags_failed, "host-driven, as flags failed their trial"},
    {Reason::flags_shared_gpu, "host-driven, as ranks share a GPU"},
    {Reason::flags_vendor, "host-driven on this kind of GPU"},
    {Reason::flags_off, "host-driven by choice"},
};

constexpr bool has_words_for_every_reason() {
  size_t next = 0;
  for (const auto& [reason, words] : kReasonWords) {
    if (static_cast<size_t>(reason) != next++) return false;
  }
  return next == static_cast<size_t>(Reason::flags_off) + 1;
}
static_assert(has_words_for_every_reason());

}  // namespace

const char* name(Route route) {
  constexpr std::array kNames = {"pass", "stage", "engine"};
  return kNames[static_cast<size_t>(route)];
}

const char* describe(Reason reason) { return kReasonWords[static_cast<size_t>(reason)].second; }

const char* Outcome::algorithm_name() const {
  return ccl ? name(*ccl) : pulled ? "pull" : planned ? name(algorithm) : "";
}

std::string Outcome::reason_in_words() const {
  if (queueing == Reason::none) return describe(reason);
  return text(describe(reason), reason == Reason::none ? "" : "; ",
              queueing == Reason::queued ? "" : "not queued: ", describe(queueing));
}

std::string describe(const Outcome& outcome) {
  std::string words = name(outcome.route);
  if (*outcome.algorithm_name() != '\0') words += text(" ", outcome.algorithm_name());
  if (*outcome.link_name() != '\0') words += text(" over ", outcome.link_name());
  const std::string reason = outcome.reason_in_words();
  return reason.empty() ? words : text(words, ": ", reason);
}

}  // namespace convoy::engine
