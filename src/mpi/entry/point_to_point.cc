// Sorts point-to-point calls by where their buffers are.
#include "mpi/comm/communicator.h"
#include "mpi/entry/generic_entries.h"
#include "mpi/entry/serve.h"
#include "mpi/message/host_messages.h"
#include "mpi/message/matched_messages.h"
#include "mpi/message/message_request.h"
#include "mpi/message/queued_messages.h"
#include "mpi/pmpi/errors.h"

namespace convoy::mpi {
namespace {

int enter_queue(GenericCall& call) { return queue_message(call); }

template <Function function, class = std::make_index_sequence<kArgumentKinds[function].size()>>
class MessageEntry;

// NOLINTBEGIN(google-readability-casting): a handle is a pointer in one MPI and an int in another
template <Function function, size_t... index>
class MessageEntry<function, std::index_sequence<index...>> {
 public:
  template <size_t>
  using Argument = Word;

  static int enter(Argument<index>... words) {
    if constexpr (kCommAt != std::string_view::npos) {
      if (__builtin_expect(Communicator::queues_all((MPI_Comm)Words{words...}[kCommAt]), false))
        return GenericEntries<function, enter_queue>::always(words...);
    }
    if (__builtin_expect(!Entries::is_on_host(words...) && !asserts_host({words...}), false))
      return Entries::always(words...);
    if constexpr (kCommAt == std::string_view::npos) {
      return MatchedMessages::any() ? Entries::always(words...) : real<function>(words...);
    } else {
      const Words all{words...};
      const Addressing* addressing = Addressing::of((MPI_Comm)all[kCommAt]);
      if (addressing == nullptr) return real<function>(words...);
      if constexpr (kIsSplit) {
        return Entries::always(words...);
      } else {
        return on_host(*addressing, all);
      }
    }
  }

 private:
  using Words = std::array<Word, sizeof...(index)>;
  static constexpr std::string_view kKinds = kArgumentKinds[function];
  static constexpr size_t kCommAt = kKinds.find('c');
  static constexpr size_t kReceivedAt = kKinds.find('d');
  static constexpr bool kIsWide = is_wide(function);
  static constexpr bool kSends = kKinds[0] == 's';
  static constexpr bool kReceives = kReceivedAt != std::string_view::npos;
  // These need a send and a receive of Convoy's. MPICH gives no status for MPI_Isendrecv, and Open
  // MPI makes MPI_Sendrecv_replace through the shim's PMPI_Sendrecv, so that it would count twice.
  static constexpr bool kIsSplit =
      kKinds[0] == 'x' || (kSends && kReceives && kKinds.back() == 'q');

  static bool asserts_host([[maybe_unused]] const Words& words) {
    if constexpr (kCommAt == std::string_view::npos) {
      return false;
    } else {
      return Communicator::has_only_host_memory((MPI_Comm)words[kCommAt]);
    }
  }

  static int serve_in_full(GenericCall& call) {
    return serve_message(call, [&] {
      if constexpr (kCommAt != std::string_view::npos && !kIsSplit) {
        if (const Addressing* addressing = Addressing::of(call.site().comm))
          return on_host(*addressing, {call.words[index]...});
      }
      return call.pass();
    });
  }
  using Entries = GenericEntries<function, serve_in_full>;

  static HostMessage half_at(const Words& words, size_t at) {
    return {(const void*)words[at], kIsWide ? (int64_t)words[at + 1] : (int)words[at + 1],
            (MPI_Datatype)words[at + 2], (int)words[at + 3], (int)words[at + 4]};
  }

  static int on_host(const Addressing& addressing, const Words& words) try {
    const auto pass = [&] { return real<function>(words[index]...); };
    const Site site{function, (MPI_Comm)words[kCommAt],
                    kKinds.back() == 'Q' ? Form::persistent : Form::nonblocking,
                    (MPI_Request*)words.back()};
    const HostMessage first = half_at(words, 0);
    if constexpr (kKinds.back() == 'u') {
      return receive_on_host(
          {function, site.comm}, addressing, kSends ? &first : nullptr, half_at(words, kReceivedAt),
          (MPI_Status*)words.back(), [&](MPI_Status* status) {
            return real<function>((index + 1 < words.size() ? words[index] : (Word)status)...);
          });
    } else if constexpr (kReceives) {
      return post_receive_on_host(site, addressing, first, pass);
    } else if constexpr (kKinds.back() == 'Q') {
      return init_send_from_host(site, addressing, first, pass);
    } else {
      return send_from_host(addressing, first, pass);
    }
  } catch (const std::exception&) {
    return guarded(function, (MPI_Comm)words[kCommAt], []() -> int { throw; });
  }
};
// NOLINTEND(google-readability-casting)

}  // namespace

void serve_point_to_point() {
#define CONVOY_SERVE(id, ...) serve<shim::id>(MessageEntry<shim::id>::enter);
  CONVOY_POINT_TO_POINT(CONVOY_SERVE)
#undef CONVOY_SERVE
}

}  // namespace convoy::mpi
