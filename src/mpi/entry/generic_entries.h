// The entries of functions that are handled as a GenericCall.
#pragma once

#include <utility>

#include "gpu/discovery/runtimes.h"
#include "mpi/datatype/datatype.h"
#include "mpi/pmpi/errors.h"

namespace convoy::mpi {

using GenericHandler = int(GenericCall& call);

// For a handler that throws its errors.
template <GenericHandler* handler>
int guarding(GenericCall& call) {
  return guarded(call, [&] { return handler(call); });
}

template <Function function, GenericHandler* handler,
          class = std::make_index_sequence<kArgumentKinds[function].size()>>
struct GenericEntries;

template <Function function, GenericHandler* handler, size_t... index>
struct GenericEntries<function, handler, std::index_sequence<index...>> {
  template <size_t>
  using Argument = Word;

  __attribute__((noinline)) static int always(Argument<index>... words) {
    GenericCall call{function, {words...}};
    return handler(call);
  }

  // Whether its buffers plainly are.
  __attribute__((always_inline)) static bool is_on_host(Argument<index>... words) {
    return !gpu::any_runtime() || (is_harmless<index>({words...}) && ...);
  }
  static int unless_on_host(Argument<index>... words) {
    return is_on_host(words...) ? real<function>(words...) : always(words...);
  }

 private:
  template <size_t at>
  __attribute__((always_inline)) static bool is_harmless(
      [[maybe_unused]] const std::array<Word, sizeof...(index)>& words) {
    constexpr std::string_view kFromHere = kArgumentKinds[function].substr(at);
    if constexpr (std::string_view("sdxbB").find(kFromHere[0]) == GenericCall::kAbsent) {
      return true;
    } else if constexpr (kFromHere.substr(1, 2) == "nt") {
      // NOLINTNEXTLINE(google-readability-casting): a pointer in one MPI and an int in another
      return is_plainly_on_host(reinterpret_cast<const void*>(words[at]),
                                (MPI_Datatype)words[at + 2]);
    } else {
      return gpu::HostRanges::hold(reinterpret_cast<const void*>(words[at]));
    }
  }
};

}  // namespace convoy::mpi
