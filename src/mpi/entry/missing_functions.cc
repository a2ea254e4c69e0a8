// The shim exports the same functions over every MPI. So Convoy stands in for those that this MPI
// lacks, or refuses them if a program calls them all the same (see shim/absent.cc).
#include <climits>
#include <list>

#include "base/log.h"
#include "mpi/comm/communicator.h"
#include "mpi/entry/generic_entries.h"
#include "mpi/entry/serve.h"
#include "mpi/pmpi/errors.h"
#include "mpi/request/request.h"
#include "mpi/request/request_table.h"

namespace convoy::mpi {
namespace {

constexpr const char* kTooLarge =
    "a count or displacement does not fit an int, and this MPI has no large-count functions";

bool fits_an_int(int64_t value) { return INT_MIN <= value && value <= INT_MAX; }

// How much of the array MPI reads.
int length_of_array(const GenericCall& call, size_t at) {
  Communicator* state = Communicator::of(call.site().comm);
  if (state == nullptr || call.words[at] == 0) return 0;
  const Membership& membership = state->membership();
  const char letter = call.letter(at);
  if (letter == 'L') return membership.size;
  if (letter == 'O' || letter == 'I') {
    const Neighbours* neighbours = state->neighbours();
    if (neighbours == nullptr) return 0;
    return static_cast<int>(
        (letter == 'O' ? neighbours->destinations : neighbours->sources).size());
  }
  if (call.has('r') && call.get<int>('r') != (membership.inter ? MPI_ROOT : membership.rank)) {
    return 0;
  }
  return letter == 'S' && call.at<void*>(0) == MPI_IN_PLACE ? 0 : membership.peers;
}

// Makes a large-count call through its older form.
int narrow(const GenericCall& wide) {
  static_assert(sizeof(MPI_Count) == sizeof(int64_t) && sizeof(MPI_Aint) == sizeof(int64_t));
  GenericCall call{narrow_form(wide.function), wide.words};
  std::shared_ptr<std::list<std::vector<int>>> arrays;
  int position = 0;
  for (size_t at = 0; at < wide.size(); ++at) {
    const char letter = wide.letter(at);
    if (letter == 'n' && !fits_an_int(wide.count_at(at))) {
      // MPI rejects this unless it ignores the argument.
      say_once(text(name_of(wide.function), ": ", kTooLarge));
      call.set(at, -1);
    } else if (letter == 'p' && wide.words[at] != 0) {
      if (!fits_an_int(*wide.at<MPI_Count*>(at))) throw MpiError(MPI_ERR_COUNT, kTooLarge);
      position = static_cast<int>(*wide.at<MPI_Count*>(at));
      call.set(at, &position);
    } else if (letter == 'N' && wide.words[at] != 0) {
      call.set(at, &position);
    } else if (std::string_view("SROIL").find(letter) != GenericCall::kAbsent) {
      const auto* values = wide.at<const int64_t*>(at);
      const int length = length_of_array(wide, at);
      if (length == 0) continue;
      if (!std::all_of(values, values + length, fits_an_int)) {
        throw MpiError(MPI_ERR_COUNT, kTooLarge);
      }
      if (!arrays) arrays = std::make_shared<std::list<std::vector<int>>>();
      call.set(at, arrays->emplace_back(values, values + length).data());
    }
  }
  const int result = call.call(served(call.function));
  if (result != MPI_SUCCESS) return result;
  for (const char letter : {'p', 'N'}) {
    if (wide.has(letter)) *wide.get<MPI_Count*>(letter) = position;
  }
  if (arrays && call.site().form != Form::blocking) requests::wrap(call.site()).kept = arrays;
  return MPI_SUCCESS;
}

int stand_in(GenericCall& call) {
  return guarded(call.function, call.site().comm, [&] {
    if (mpi_has(narrow_form(call.function))) return narrow(call);
    throw MpiError(MPI_ERR_UNSUPPORTED_OPERATION, "this MPI does not have that function");
  });
}

// Persistent collectives are MPIX_ in Open MPI 4, and MPI_ since.
constexpr Function standard_name_of(Function function) {
  if (function == shim::kXBarrier_init) return shim::kBarrier_init;
  const bool renamed = name_of(function)[3] == 'X' && is_collective(function);
  return renamed ? static_cast<Function>(function - 2) : function;
}

#define CONVOY_STAND_IN(id, ...) \
  reinterpret_cast<shim::Entry>(GenericEntries<shim::id, stand_in>::always),
const std::array<shim::Entry, shim::kFunctions> kStandIns = {CONVOY_FUNCTIONS(CONVOY_STAND_IN)};
#undef CONVOY_STAND_IN

}  // namespace

void stand_in_for_missing_functions(shim::Connection& connection) {
  for (int i = 0; i < shim::kFunctions; ++i) {
    const Function standard = standard_name_of(static_cast<Function>(i));
    if (connection.real[standard] == nullptr) connection.real[standard] = connection.real[i];
    if (connection.served[standard] == nullptr) connection.served[standard] = connection.real[i];
  }
  for (int i = shim::kBcast; i < shim::kFunctions; ++i) {
    const Function standard = standard_name_of(static_cast<Function>(i));
    connection.served[i] =
        connection.real[standard] == nullptr ? kStandIns[i] : connection.served[standard];
  }
}

}  // namespace convoy::mpi
