// Passes to MPI at once the point-to-point calls that need nothing of Convoy's.
#include "engine/message/post_office.h"
#include "mpi/entry/generic_entries.h"
#include "mpi/entry/serve.h"
#include "mpi/message/message_request.h"
#include "mpi/request/request_table.h"

namespace convoy::mpi {
namespace {

using engine::kMarkerBytes;
using engine::PostOffice;

int serve_unmade(GenericCall& call) { return serve_message(call); }

template <Function function, class = std::make_index_sequence<kArgumentKinds[function].size()>>
class MessageEntry;

template <Function function, size_t... index>
class MessageEntry<function, std::index_sequence<index...>> {
 public:
  template <size_t>
  using Argument = Word;

  static int enter(Argument<index>... words) {
    const Words all{words...};
    if (__builtin_expect(
            !Entries::is_on_host(words...) || may_be_lookalike(all) || needs_tracking(all),
            false)) {
      return then_orphans(Entries::always(words...));
    }
    const int result = real<function>(words...);
    if constexpr (kBlocksToReceive) {
      if (PostOffice::has_unclaimed_notes() &&
          (result != MPI_SUCCESS || has_room_for_marker(all))) {
        return then_orphans(serve_message({function, {words...}}, result));
      }
    }
    return then_orphans(result);
  }

 private:
  using Entries = GenericEntries<function, serve_unmade>;
  using Words = std::array<Word, sizeof...(index)>;
  static constexpr std::string_view kKinds = kArgumentKinds[function];
  static constexpr size_t kReceivedAt = kKinds.find_first_of("dx");
  static constexpr bool kBlocksToReceive = kKinds.back() == 'u';

  __attribute__((always_inline)) static int64_t count_after(const Words& words, size_t at) {
    return is_wide(function) ? static_cast<int64_t>(words[at + 1])
                             : static_cast<int>(words[at + 1]);
  }
  // A type that is not cached counts as one of a marker's size.
  __attribute__((always_inline)) static uint64_t size_after(const Words& words, size_t at) {
    const Datatype* type =
        Datatype::cached((MPI_Datatype)words[at + 2]);  // NOLINT(google-readability-casting)
    return type != nullptr ? type->size() : kMarkerBytes;
  }

  __attribute__((always_inline)) static bool may_be_lookalike([[maybe_unused]] const Words& words) {
    if constexpr (kKinds[0] == 'd') return false;
    const int64_t count = count_after(words, 0);
    if (static_cast<uint64_t>(count - 1) >= kMarkerBytes) return false;
    const uint64_t size = size_after(words, 0);
    return size == kMarkerBytes || count * size == kMarkerBytes;
  }
  __attribute__((always_inline)) static bool has_room_for_marker(const Words& words) {
    return count_after(words, kReceivedAt) * size_after(words, kReceivedAt) >= kMarkerBytes;
  }
  __attribute__((always_inline)) static bool needs_tracking([[maybe_unused]] const Words& words) {
    if constexpr (kReceivedAt == std::string_view::npos || kBlocksToReceive) {
      return false;
    } else {
      return PostOffice::takes_notes() && has_room_for_marker(words);
    }
  }
  static int then_orphans(int result) {
    return kBlocksToReceive ? requests::after_orphans(result, function) : result;
  }
};

}  // namespace

void serve_point_to_point() {
#define CONVOY_SERVE(id, ...) serve<shim::id>(MessageEntry<shim::id>::enter);
  CONVOY_POINT_TO_POINT(CONVOY_SERVE)
#undef CONVOY_SERVE
}

}  // namespace convoy::mpi
