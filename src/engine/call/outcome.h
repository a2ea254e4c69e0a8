#pragma once

#include <cstdint>
#include <string>

#include "coll/selection.h"
#include "gpu/ccl/library.h"

namespace convoy::engine {

enum class Route : uint8_t { pass, stage, engine };

// Why a call did not take the engine, or took a slower way through it.
enum class Reason : uint8_t {
  none,
  host_memory,
  small,
  user_op,
  no_kernel,
  invalid_arguments,
  intercommunicator,
  outside_world,
  being_freed,
  network_needs_mpi,
  too_many_ranks,
  not_armed,
  no_shared_memory,
  scratch_cap,
  ranks_disagree,
  mixed_memory,
  misaligned,
  no_kernel_image,
  no_device_scratch,
  ipc_refused,
  no_peer_access,
  failed_trial,
  no_pinning,
  unaware_mpi,
  aware_mpi,
  chosen,
  ccl_nonblocking,
  ccl_busy,
  ccl_limit,
  ccl_memory,
  ccl_lacks_op,
  ccl_lacks_call,
  ccl_shared_gpu,
  ccl_unavailable,
  // Why the hosts drove a call between the GPUs of one node. Of several, the last is given.
  flags_no_mailbox,
  flags_overlap,
  flags_gaps,
  flags_limit,
  flags_failed,
  flags_shared_gpu,
  flags_off,
};

// A later call may well find the memory.
constexpr bool is_shortage(Reason reason) {
  return reason == Reason::scratch_cap || reason == Reason::no_device_scratch;
}

// What became of a call.
struct Outcome {
  Route route = Route::pass;
  Reason reason = Reason::none;
  coll::Algorithm algorithm{};
  coll::Link link{};
  bool planned = false;                 // those two are known
  std::optional<gpu::ccl::Kind> ccl{};  // that runs it instead
};

const char* name(Route route);
const char* describe(Reason reason);
// Such as "engine bcube over gpu" or "stage: small".
std::string describe(const Outcome& outcome);

}  // namespace convoy::engine
