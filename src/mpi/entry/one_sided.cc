// Sorts one-sided calls, and those that synchronise them, by whose window it is.
#include "mpi/entry/generic_entries.h"
#include "mpi/entry/serve.h"
#include "mpi/pmpi/errors.h"
#include "mpi/window/access.h"
#include "mpi/window/staged_access.h"
#include "mpi/window/synchronisation.h"

namespace convoy::mpi {
namespace {

int operate(GenericCall& call) {
  return guarded(call, [&] {
    Window* window = Window::of(call.get<MPI_Win>('w'));
    if (window != nullptr && window->looks_at(call.get<int>('e')) && access_window(*window, call))
      return MPI_SUCCESS;
    return StagedAccesses::access(call);
  });
}

int synchronise(GenericCall& call) {
  return guarded(call, [&] {
    const auto pass = [&] { return StagedAccesses::synchronise(call); };
    Window* window = Window::of(call.get<MPI_Win>('w'));
    return window != nullptr ? synchronise_window(*window, call, pass) : pass();
  });
}

template <Function function, class = std::make_index_sequence<kArgumentKinds[function].size()>>
struct WindowEntries;

// NOLINTBEGIN(google-readability-casting): a handle is a pointer in one MPI and an int in another
template <Function function, size_t... index>
struct WindowEntries<function, std::index_sequence<index...>> {
  template <size_t>
  using Argument = Word;
  template <char letter>
  static Word argument(Argument<index>... words) {
    return std::get<kArgumentKinds[function].find(letter)>(std::array{words...});
  }

  static int enter_access(Argument<index>... words) {
    using Entries = GenericEntries<function, operate>;
    const Window* window = Window::of((MPI_Win)argument<'w'>(words...));
    return window != nullptr && window->looks_at((int)argument<'e'>(words...))
               ? Entries::always(words...)
               : Entries::unless_on_host(words...);
  }
  static int enter_synchronisation(Argument<index>... words) {
    return StagedAccesses::are_pending() || Window::of((MPI_Win)argument<'w'>(words...)) != nullptr
               ? GenericEntries<function, synchronise>::always(words...)
               : real<function>(words...);
  }
};
// NOLINTEND(google-readability-casting)

}  // namespace

void serve_one_sided() {
#define CONVOY_SERVE(id, ...) serve<shim::id>(WindowEntries<shim::id>::enter_access);
  CONVOY_ONE_SIDED(CONVOY_SERVE)
#undef CONVOY_SERVE
#define CONVOY_SERVE(id, ...) serve<shim::id>(WindowEntries<shim::id>::enter_synchronisation);
  CONVOY_WINDOW_SYNCHRONISATION(CONVOY_SERVE)
#undef CONVOY_SERVE
}

}  // namespace convoy::mpi
