// A probe that finds a marker gives the length of the message that it stands for.
#include "mpi/comm/call_waiter.h"
#include "mpi/comm/communicator.h"
#include "mpi/entry/serve.h"
#include "mpi/message/matched_messages.h"
#include "mpi/pmpi/errors.h"
#include "mpi/request/request.h"

namespace convoy::mpi {
namespace {

using engine::PostOffice;

int correct_length(Function function, MPI_Comm comm, MPI_Status& status) {
  if (bytes_in(status) != engine::kMarkerBytes) return MPI_SUCCESS;
  return guarded(function, comm, [&] {
    const Addressing* addressing = Communicator::of(comm)->addressing();
    const std::optional<int> member =
        addressing != nullptr ? addressing->member_of(status.MPI_SOURCE) : std::nullopt;
    if (!member) return MPI_SUCCESS;
    // Not by MPI_Request_get_status, after which MPICH 5 takes a persistent request for inactive.
    const auto settle = [&](engine::Receiving& earlier) {
      CallWaiter(function).wait_until(
          [&] { return static_cast<Request*>(earlier.request)->has_arrived(); });
    };
    const bool is_matched = kArgumentKinds[function].find('m') != std::string_view::npos;
    set_bytes(status, World::post_office()->probed_bytes(
                          {*member, addressing->number, status.MPI_TAG}, is_matched, settle));
    return MPI_SUCCESS;
  });
}

// The `answers` are the flag and the message, as far as the function has them.
template <Function function, class... Answers>
int probe(int source, int tag, MPI_Comm comm, const int* flag, MPI_Status* given,
          Answers... answers) {
  MPI_Status own;
  MPI_Status* status = given == MPI_STATUS_IGNORE ? &own : given;
  const int result = real<function>(source, tag, comm, answers..., status);
  if (!PostOffice::has_unclaimed_notes() || result != MPI_SUCCESS ||
      (flag != nullptr && *flag == 0))
    return result;
  return correct_length(function, comm, *status);
}

int note_match(int result, const int* flag, const MPI_Message* message, MPI_Comm comm) {
  if (!Communicator::any_has_own_stream() || result != MPI_SUCCESS ||
      (flag != nullptr && *flag == 0))
    return result;
  return guarded(flag == nullptr ? shim::kMprobe : shim::kImprobe, comm, [&] {
    MatchedMessages::note(*message, comm);
    return MPI_SUCCESS;
  });
}

}  // namespace

void serve_probes() {
  serve<shim::kProbe>(+[](int source, int tag, MPI_Comm comm, MPI_Status* status) {
    return probe<shim::kProbe>(source, tag, comm, nullptr, status);
  });
  serve<shim::kIprobe>(+[](int source, int tag, MPI_Comm comm, int* flag, MPI_Status* status) {
    return probe<shim::kIprobe>(source, tag, comm, flag, status, flag);
  });
  serve<shim::kMprobe>(
      +[](int source, int tag, MPI_Comm comm, MPI_Message* message, MPI_Status* status) {
        return note_match(probe<shim::kMprobe>(source, tag, comm, nullptr, status, message),
                          nullptr, message, comm);
      });
  serve<shim::kImprobe>(
      +[](int source, int tag, MPI_Comm comm, int* flag, MPI_Message* message, MPI_Status* status) {
        return note_match(probe<shim::kImprobe>(source, tag, comm, flag, status, flag, message),
                          flag, message, comm);
      });
}

}  // namespace convoy::mpi
