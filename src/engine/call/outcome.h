#pragma once

#include <cstdint>
#include <string>

#include "base/reason.h"
#include "coll/selection.h"
#include "gpu/ccl/library.h"
#include "gpu/device.h"

namespace convoy::engine {

enum class Route : uint8_t { pass, stage, engine };

inline Reason obstacle_to_kernel(gpu::Device& device, gpu::Kernel kernel) {
  if (device.can_run(kernel)) return Reason::none;
  return device.kernel_trouble().empty() ? Reason::no_fp64 : Reason::no_kernel_image;
}

// How the engine has moved the data of messages, or of a one-sided call.
enum class Protocol : uint8_t { none, pull, map, request };

// What became of a call.
struct Outcome {
  Route route = Route::pass;
  Reason reason = Reason::none;
  coll::Algorithm algorithm{};
  coll::Link link{};                    // on any route, `host` says that no buffer is on a GPU
  bool planned = false;                 // those two are known
  std::optional<gpu::ccl::Kind> ccl{};  // that runs it instead
  Protocol protocol = Protocol::none;
  Reason queueing = Reason::none;  // with convoy_enqueue: `queued`, or why not

  static Outcome of_messages(Reason detour) {
    if (detour != Reason::none && detour != Reason::no_gpudirect) return {Route::stage, detour};
    const coll::Link link = detour == Reason::none ? coll::Link::gpu : coll::Link::pinned;
    return {Route::engine, detour, {}, link, false, {}, Protocol::pull};
  }
  static Outcome of_access(Reason detour) {
    const coll::Link link = detour == Reason::none          ? coll::Link::gpu
                            : detour == Reason::host_memory ? coll::Link::host
                                                            : coll::Link::pinned;
    return {Route::engine,
            detour,
            {},
            link,
            false,
            {},
            detour == Reason::none ? Protocol::map : Protocol::request};
  }
  // Empty where there is none.
  const char* algorithm_name() const;
  std::string reason_in_words() const;
  const char* link_name() const { return planned || protocol != Protocol::none ? name(link) : ""; }
};

const char* name(Route route);
// Such as "engine bcube over gpu" or "stage: small".
std::string describe(const Outcome& outcome);

}  // namespace convoy::engine
