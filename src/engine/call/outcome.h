#pragma once

#include <cstdint>
#include <string>

#include "coll/selection.h"
#include "gpu/ccl/library.h"
#include "gpu/device.h"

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
  no_fp64,
  no_device_scratch,
  ipc_refused,
  no_peer_access,
  failed_trial,
  no_pinning,
  idle_relay,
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
  // Why a message was staged.
  messages_off,
  other_node,
  buffer_is_reused,
  unnumbered_communicator,
  early_receive,
  no_outbox,
  like_another_message,
  receiver_absent,
  staged_by_sender,
  // Of a blocking call with convoy_enqueue.
  queued,
  queue_uneven,
  queue_other_backend,
  queue_several_nodes,
  queue_shared_gpu,
  queue_no_gpu,
  queue_no_stream,
  // Why the hosts drove a call between the GPUs of one node. Of several, the last is given.
  flags_no_mailbox,
  flags_overlap,
  flags_gaps,
  flags_limit,
  flags_failed,
  flags_shared_gpu,
  flags_vendor,
  flags_off,
};

// A later call may well find the memory.
constexpr bool is_shortage(Reason reason) {
  return reason == Reason::scratch_cap || reason == Reason::no_device_scratch;
}

inline Reason obstacle_to_kernel(gpu::Device& device, gpu::Kernel kernel) {
  if (device.can_run(kernel)) return Reason::none;
  return device.kernel_trouble().empty() ? Reason::no_fp64 : Reason::no_kernel_image;
}

// Of a call's several messages: a large one that was staged, or else one that was pulled.
constexpr Reason most_telling(Reason one, Reason other) {
  const auto weight = [](Reason reason) {
    return reason == Reason::small              ? 0
           : reason == Reason::none             ? 1
           : reason == Reason::staged_by_sender ? 2
                                                : 3;
  };
  return weight(other) > weight(one) ? other : one;
}

// What became of a call.
struct Outcome {
  Route route = Route::pass;
  Reason reason = Reason::none;
  coll::Algorithm algorithm{};
  coll::Link link{};                    // on any route, `host` says that no buffer is on a GPU
  bool planned = false;                 // those two are known
  std::optional<gpu::ccl::Kind> ccl{};  // that runs it instead
  bool pulled = false;  // of messages: the receiver has fetched them from the sender's GPU
  Reason queueing = Reason::none;  // with convoy_enqueue: `queued`, or why not

  static Outcome of_messages(Reason detour) {
    if (detour != Reason::none) return {Route::stage, detour};
    return {Route::engine, detour, {}, coll::Link::gpu, false, {}, true};
  }
  // Empty where there is none.
  const char* algorithm_name() const;
  std::string reason_in_words() const;
  const char* link_name() const { return planned || pulled ? name(link) : ""; }
};

const char* name(Route route);
const char* describe(Reason reason);
// Such as "engine bcube over gpu" or "stage: small".
std::string describe(const Outcome& outcome);

}  // namespace convoy::engine
