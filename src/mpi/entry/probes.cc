// A probe that finds a header gives the length of the message that it stands for.
#include "mpi/comm/communicator.h"
#include "mpi/entry/serve.h"
#include "mpi/matching/posted_receive.h"
#include "mpi/message/matched_messages.h"
#include "mpi/pmpi/errors.h"
#include "mpi/request/queued_request.h"
#include "mpi/world/world.h"

namespace convoy::mpi {
namespace {

struct Probe {
  int source;
  int tag;
  MPI_Comm comm;
  MPI_Message* message;  // null unless it is a matched probe
};

void remember(const Probe& probe, int sender = 0, p2p::SendDescriptor* descriptor = nullptr) {
  if (descriptor == nullptr && !Communicator::any_has_own_stream()) return;
  const Communicator* state = Communicator::of(probe.comm);
  if (descriptor != nullptr || state->has_own_stream())
    MatchedMessages::add(*probe.message, {state->handle_while_alive(), sender, descriptor});
}

// Never waits. It finds nothing while it cannot tell which message it has before it.
int look(const Probe& probe, const Addressing& addressing, int& flag, MPI_Status& status) {
  const OrderLock lock;
  int result = real<shim::kIprobe>(probe.source, probe.tag, probe.comm, &flag, &status);
  // What it asks for may come only once a sender knows that its header has been seen.
  if (result == MPI_SUCCESS && flag == 0) PostedReceive::look_for_headers();
  if (result != MPI_SUCCESS || flag == 0) return result;
  const auto from = addressing.address_of(status.MPI_SOURCE, status.MPI_TAG);
  const bool is_empty = from && bytes_in(status) == 0;
  if (is_empty && !PostedReceive::decide_all_before_probe(*from)) {
    flag = 0;
    return result;
  }
  if (probe.message == nullptr) {
    if (is_empty)
      set_bytes(status, World::rendezvous()->ask(&p2p::UnmatchedSends::bytes_of_first, *from));
    return result;
  }
  result = real<shim::kImprobe>(status.MPI_SOURCE, status.MPI_TAG, probe.comm, &flag, probe.message,
                                &status);
  if (result != MPI_SUCCESS || flag == 0) return result;
  p2p::SendDescriptor* descriptor = is_empty ? PostedReceive::take_empty_message(*from) : nullptr;
  if (from && !is_empty) count_received(*addressing.table(), *from, false);
  if (descriptor != nullptr) set_bytes(status, descriptor->bytes);
  remember(probe, from ? from->member : 0, descriptor);
  return result;
}

int wait_for(const Probe& probe, const Addressing& addressing, MPI_Status& status) {
  int result = MPI_SUCCESS;
  MpiWaiter().wait_until([&] {
    result = real<shim::kProbe>(probe.source, probe.tag, probe.comm, &status);
    if (result != MPI_SUCCESS || (probe.message == nullptr && bytes_in(status) > 0)) return true;
    int flag = 0;
    result = look(probe, addressing, flag, status);
    return flag != 0 || result != MPI_SUCCESS;
  });
  return result;
}

// The `answers` are the flag and the message, as far as the function has them.
template <Function function, class... Answers>
int serve_probe(const Probe& probe, int* flag, MPI_Status* given, Answers... answers) {
  const auto pass = [&] {
    return real<function>(probe.source, probe.tag, probe.comm, answers..., given);
  };
  if (((answers == nullptr) || ...) || (given == nullptr && given != MPI_STATUS_IGNORE) ||
      probe.source == MPI_PROC_NULL) {
    return pass();
  }
  if (Communicator::queues_all(probe.comm)) {
    return guarded(function, probe.comm, []() -> int {
      throw broken_rule(MPI_ERR_UNSUPPORTED_OPERATION,
                        "messages are matched on the GPUs, and no probe can see them");
    });
  }
  const Addressing* addressing = Addressing::of(probe.comm);
  if (addressing != nullptr && !addressing->may_get_header_from(probe.source)) addressing = nullptr;
  if (addressing == nullptr && probe.message == nullptr) return pass();
  return guarded(function, probe.comm, [&] {
    if (addressing == nullptr) {
      const int result = pass();
      if (result == MPI_SUCCESS && (flag == nullptr || *flag != 0)) remember(probe);
      return result;
    }
    MPI_Status status{};
    const int result = flag != nullptr ? look(probe, *addressing, *flag, status)
                                       : wait_for(probe, *addressing, status);
    const bool has_found = result == MPI_SUCCESS && (flag == nullptr || *flag != 0);
    if (has_found && given != MPI_STATUS_IGNORE) copy_status(status, *given);
    return result;
  });
}

}  // namespace

void serve_probes() {
  serve<shim::kProbe>(+[](int source, int tag, MPI_Comm comm, MPI_Status* status) {
    return serve_probe<shim::kProbe>({source, tag, comm, nullptr}, nullptr, status);
  });
  serve<shim::kIprobe>(+[](int source, int tag, MPI_Comm comm, int* flag, MPI_Status* status) {
    return serve_probe<shim::kIprobe>({source, tag, comm, nullptr}, flag, status, flag);
  });
  serve<shim::kMprobe>(
      +[](int source, int tag, MPI_Comm comm, MPI_Message* message, MPI_Status* status) {
        return serve_probe<shim::kMprobe>({source, tag, comm, message}, nullptr, status, message);
      });
  serve<shim::kImprobe>(+[](int source, int tag, MPI_Comm comm, int* flag, MPI_Message* message,
                            MPI_Status* status) {
    return serve_probe<shim::kImprobe>({source, tag, comm, message}, flag, status, flag, message);
  });
}

}  // namespace convoy::mpi
