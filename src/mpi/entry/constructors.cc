// Gives each new communicator its number and options, and arms it where that is due. Also
// changes and shows the options, and sees communicators and datatypes out.
#include "base/settings.h"
#include "base/words.h"
#include "mpi/comm/communicator.h"
#include "mpi/comm/hints.h"
#include "mpi/entry/generic_entries.h"
#include "mpi/entry/serve.h"
#include "mpi/pmpi/errors.h"
#include "mpi/request/request.h"
#include "mpi/request/request_table.h"

namespace convoy::mpi {
namespace {

// Null if not all of its ranks make the call.
Communicator* parent_in(const GenericCall& call) {
  return call.function == shim::kComm_create_group || !call.has('c')
             ? nullptr
             : Communicator::of(call.site().comm);
}

void set_up(const GenericCall& call, MPI_Comm& made) {
  Communicator* state = Communicator::of(made);
  if (state == nullptr) return;
  // The library's threads may use it later, where nothing shows whose calls they are.
  if (gpu::ccl::inside_ccl()) return state->leave_to_ccl();
  CallWaiter waiter(call.function, state);
  try {
    if (call.has('i')) state->apply_hints(call.get<MPI_Info>('i'), waiter);
  } catch (const MpiError&) {
    real<shim::kComm_free>(&made);
    throw;
  }
  state->ask_if_due(waiter);
  state->arm_early(parent_in(call), waiter);
}

// A marker is shorter than its receive, and a probe counts on the order of markers.
bool rules_out_markers(MPI_Info info) {
  for (const char* key : {"mpi_assert_allow_overtaking", "mpi_assert_exact_length"}) {
    std::array<char, 8> value{};
    int found = 0;
    if (info != MPI_INFO_NULL) PMPI_Info_get(info, key, value.size() - 1, value.data(), &found);
    if (found != 0 && tidy(value.data()) != "false") return true;
  }
  return false;
}

void give_number(const GenericCall& call, MPI_Comm made) {
  Communicator* parent = parent_in(call);
  const uint64_t number = parent != nullptr ? parent->number_for_child() : 0;
  if (number != 0 && made != MPI_COMM_NULL &&
      !(call.has('i') && rules_out_markers(call.get<MPI_Info>('i'))))
    Communicator::of(made)->number_as(number);
}

int construct(GenericCall& call) {
  const int result = call.pass();
  if (result != MPI_SUCCESS || World::get() == nullptr) return result;
  return guarded(call.function, call.site().comm, [&] {
    MPI_Comm& made = *call.get<MPI_Comm*>('o');
    give_number(call, made);
    if (call.has('i') || settings().arm || gpu::ccl::inside_ccl() ||
        Communicator::would_arm_early(parent_in(call)))
      set_up(call, made);
    return MPI_SUCCESS;
  });
}

// The communicator may not be touched until the request is complete. The ranks cannot compare
// their options then, so that is left to their first question about arming.
class Duplication final : public Request {
 public:
  Duplication(const Site& site, MPI_Comm made, std::shared_ptr<const engine::Options> options)
      : Request(site), made_(made), options_(std::move(options)) {}

 private:
  void finish() override {
    if (!arrival() || arrival()->error == MPI_SUCCESS)
      Communicator::of(made_)->set_options(options_);
  }

  MPI_Comm made_;
  std::shared_ptr<const engine::Options> options_;
};

int start_duplicate(MPI_Comm comm, MPI_Info info, MPI_Comm* made, MPI_Request* handle) {
  const Site site{shim::kComm_idup_with_info, comm, Form::nonblocking, handle};
  return guarded(site.function, comm, [&] {
    const int result = mpi_has(site.function)
                           ? real<shim::kComm_idup_with_info>(comm, info, made, handle)
                           : PMPI_Comm_idup(comm, made, handle);
    if (result != MPI_SUCCESS || !Communicator::takes_hints()) return result;
    auto options = read_hints(info, engine::default_options());
    if (options == engine::default_options()) return result;
    auto request = std::make_unique<Duplication>(site, *made, std::move(options));
    request->inner = *handle;
    *handle = requests::adopt(std::move(request), MPI_REQUEST_NULL);
    return result;
  });
}

template <Function function>
int free_communicator(MPI_Comm* comm) {
  if (comm == nullptr || *comm == MPI_COMM_WORLD || *comm == MPI_COMM_SELF)
    return real<function>(comm);
  return Communicator::free(*comm, [&] { return real<function>(comm); });
}

int set_info(MPI_Comm comm, MPI_Info info) {
  const int result = real<shim::kComm_set_info>(comm, info);
  if (result != MPI_SUCCESS || !Communicator::takes_hints()) return result;
  return guarded(shim::kComm_set_info, comm, [&] {
    Communicator* state = Communicator::of(comm);
    if (rules_out_markers(info)) state->number_as(0);
    CallWaiter waiter(shim::kComm_set_info, state);
    state->apply_hints(info, waiter);
    return MPI_SUCCESS;
  });
}

int get_info(MPI_Comm comm, MPI_Info* info) {
  const int result = real<shim::kComm_get_info>(comm, info);
  if (result != MPI_SUCCESS || !Communicator::takes_hints()) return result;
  return guarded(shim::kComm_get_info, comm, [&] {
    write_hints(*Communicator::of(comm)->options(), *info);
    return MPI_SUCCESS;
  });
}

}  // namespace

void serve_constructors() {
#define CONVOY_SERVE(id, ...) serve<shim::id>(GenericEntries<shim::id, construct>::always);
  CONVOY_CONSTRUCTORS(CONVOY_SERVE)
#undef CONVOY_SERVE
  serve<shim::kComm_idup_with_info>(start_duplicate);
  serve<shim::kComm_free>(free_communicator<shim::kComm_free>);
  serve<shim::kComm_disconnect>(free_communicator<shim::kComm_disconnect>);
  serve<shim::kType_free>(Datatype::free);
  serve<shim::kComm_set_info>(set_info);
  serve<shim::kComm_get_info>(get_info);
}

}  // namespace convoy::mpi
