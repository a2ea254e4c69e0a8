// Gives each new communicator its number and options, and arms it where that is due. Also
// changes the options, and sees communicators and datatypes out.
#include "base/settings.h"
#include "base/words.h"
#include "mpi/comm/communicator.h"
#include "mpi/comm/hints.h"
#include "mpi/entry/generic_entries.h"
#include "mpi/entry/lifecycle.h"
#include "mpi/entry/serve.h"
#include "mpi/pmpi/errors.h"
#include "mpi/request/request.h"
#include "mpi/staging/attached_buffers.h"

namespace convoy::mpi {
namespace {

// Null if not all of its ranks make the call.
Communicator* parent_in(const GenericCall& call) {
  return call.function == shim::kComm_create_group || !call.has('c')
             ? nullptr
             : Communicator::of(call.site().comm);
}

bool duplicates(const GenericCall& call) {
  return call.function == shim::kComm_dup || call.function == shim::kComm_dup_with_info;
}

void set_up(const GenericCall& call, MPI_Comm& made) {
  Communicator* state = Communicator::of(made);
  if (state == nullptr) return;
  // The library's threads may use it later, where nothing shows whose calls they are.
  if (gpu::ccl::inside_ccl()) return state->bar(Reason::chosen);
  CallWaiter waiter(call.function, state);
  try {
    if (call.has('i')) state->apply_hints(call.get<MPI_Info>('i'), waiter);
  } catch (const MpiError&) {
    real<shim::kComm_free>(&made);
    throw;
  }
  state->ask_if_due(waiter);
  state->arm_early(parent_in(call), duplicates(call), waiter);
}

constexpr const char* kOvertaking = "mpi_assert_allow_overtaking";
constexpr const char* kExactLength = "mpi_assert_exact_length";

bool asserts(MPI_Info info, const char* key) {
  return tidy(value_in(info, key).value_or("false")) != "false";
}

// What the ranks of a call promise MPI in their infos.
struct Assertions {
  // Collective over a communicator that those are not yet about.
  Assertions(MPI_Info info, Communicator& among, MPI_Comm handle, Function function) {
    const bool overtakes = asserts(info, kOvertaking);
    most.any = overtakes || asserts(info, kExactLength) ? 1 : 0;
    most.overtaking.set(overtakes ? 2 : 0);
    CallWaiter waiter(function, &among);
    if (among.obstacle() == Reason::none) MpiBootstrap(handle, waiter).combine(Fold::max, most);
  }

  void apply_to(MPI_Comm comm) const {
    if (comm == MPI_COMM_NULL) return;
    // A header is shorter than its receive, and counts on the order of messages.
    Addressing* addressing = Addressing::of(comm);
    if (addressing != nullptr && most.any != 0) addressing->has_assertions = true;
    // Open MPI 4.1 then loses messages, those of its collectives too.
    if (most.overtaking.differs()) Communicator::of(comm)->bar(Reason::assertions_differ);
  }

  struct {
    int64_t any = 0;
    Spread overtaking;
  } most;
};

void inherit(const GenericCall& call, MPI_Comm made) {
  Communicator* parent = parent_in(call);
  if (parent == nullptr) return;
  Addressing::give_to_child(call.site().comm, made, duplicates(call));
  if (made != MPI_COMM_NULL && parent->ranks_differ_in_assertions())
    Communicator::of(made)->bar(Reason::assertions_differ);
  if (call.has('i') && !gpu::ccl::inside_ccl())
    Assertions(call.get<MPI_Info>('i'), *parent, call.site().comm, call.function).apply_to(made);
}

// Collective, for one that has not got a context id from a parent. Returns whether it has got one.
bool agree_on_context_id(const GenericCall& call, MPI_Comm made) {
  if (made == MPI_COMM_NULL || Addressing::of(made) != nullptr || gpu::ccl::inside_ccl())
    return false;
  Communicator* origin = call.has('c') ? Communicator::of(call.site().comm) : nullptr;
  if (origin != nullptr && origin->ranks_differ_in_assertions()) {
    Communicator::of(made)->bar(Reason::assertions_differ);
    return false;
  }
  if (World::get() == nullptr || World::get()->began_in_session()) return sessions::admit(made);
  Communicator& state = *Communicator::of(made);
  if (!World::get()->all_see_every_call() || state.obstacle() != Reason::none) return false;
  CallWaiter waiter(call.function, &state);
  Addressing::give_by_agreement(made, MpiBootstrap(made, waiter));
  return true;
}

void take_over_assertions(const GenericCall& call, MPI_Comm made) {
  if (const Addressing* known = call.has('c') ? Addressing::of(call.site().comm) : nullptr)
    Addressing::of(made)->has_assertions = known->has_assertions.load();
  if (call.has('i'))
    Assertions(call.get<MPI_Info>('i'), *Communicator::of(made), made, call.function)
        .apply_to(made);
}

bool has_topology(MPI_Comm comm) {
  int kind = MPI_UNDEFINED;
  if (comm != MPI_COMM_NULL) PMPI_Topo_test(comm, &kind);
  return kind != MPI_UNDEFINED;
}

int construct(GenericCall& call) {
  const int result = call.pass();
  if (result != MPI_SUCCESS) return result;
  return guarded(call.function, call.site().comm, [&] {
    MPI_Comm& made = *call.get<MPI_Comm*>('o');
    if (World::get() != nullptr) inherit(call, made);
    if (agree_on_context_id(call, made)) take_over_assertions(call, made);
    if (World::get() == nullptr) return MPI_SUCCESS;
    if (call.has('i') || settings().arm || gpu::ccl::inside_ccl() ||
        Communicator::would_arm_early(parent_in(call)))
      set_up(call, made);
    if (World::get()->all_see_every_call() && has_topology(made)) {
      CallWaiter waiter(call.function, Communicator::of(made));
      Communicator::of(made)->agree_on_edge_tags_early(waiter);
    }
    return MPI_SUCCESS;
  });
}

// The communicator may not be touched until the request is complete. The ranks cannot compare
// their options then, so that is left to their first question about arming.
class Duplication final : public Operation {
 public:
  Duplication(MPI_Comm parent, MPI_Comm made)
      : made_(made), is_barred_(Communicator::of(parent)->ranks_differ_in_assertions()) {
    Addressing* known = Addressing::of(parent);
    if (known == nullptr) return;
    context_id_ = known->id_of_next_child();
    has_assertions_ = known->has_assertions;
  }

  std::shared_ptr<const engine::Options> options = engine::default_options();

 private:
  void finish(Request& request) override {
    if (request.arrival() && request.arrival()->error != MPI_SUCCESS) return;
    if (context_id_) {
      Addressing::give(made_, *context_id_);
      Addressing::of(made_)->has_assertions = has_assertions_;
    }
    if (is_barred_) Communicator::of(made_)->bar(Reason::assertions_differ);
    if (options != engine::default_options()) Communicator::of(made_)->set_options(options);
  }

  MPI_Comm made_;
  bool is_barred_;
  std::optional<uint64_t> context_id_;
  bool has_assertions_ = false;
};

// The ranks cannot tell each other of them in time, and MPI lets any hint be ignored.
int duplicate_without_assertions(MPI_Comm comm, MPI_Info info, MPI_Comm* made,
                                 MPI_Request* handle) {
  if (World::get() == nullptr || (!asserts(info, kOvertaking) && !asserts(info, kExactLength)))
    return real<shim::kComm_idup_with_info>(comm, info, made, handle);
  MPI_Info rest = MPI_INFO_NULL;
  check(PMPI_Info_dup(info, &rest), "MPI_Info_dup");
  for (const char* key : {kOvertaking, kExactLength}) {
    if (asserts(rest, key)) PMPI_Info_delete(rest, key);
  }
  const int result = real<shim::kComm_idup_with_info>(comm, rest, made, handle);
  PMPI_Info_free(&rest);
  return result;
}

int start_duplicate(const Site& site, MPI_Info info, MPI_Comm* made) {
  return guarded(site.function, site.comm, [&] {
    const int result = site.function == shim::kComm_idup_with_info && mpi_has(site.function)
                           ? duplicate_without_assertions(site.comm, info, made, site.request)
                           : real<shim::kComm_idup>(site.comm, made, site.request);
    if (result != MPI_SUCCESS || World::get() == nullptr) return result;
    auto operation = std::make_unique<Duplication>(site.comm, *made);
    Duplication& duplication = *operation;
    hand_out_around(site, std::make_unique<Request>(site, std::move(operation)));
    if (Communicator::takes_hints() && info != MPI_INFO_NULL)
      duplication.options = read_hints(info, engine::default_options());
    // A message might come before any call in which the ranks could set that up.
    if (duplication.options->enqueues_all) {
      duplication.options = engine::default_options();
      throw MpiError(MPI_ERR_INFO_VALUE,
                     "convoy_enqueue=all needs a blocking call, such as MPI_Comm_set_info");
    }
    return result;
  });
}

template <Function function>
int free_communicator(MPI_Comm* comm) {
  if (comm == nullptr || *comm == MPI_COMM_WORLD || *comm == MPI_COMM_SELF)
    return real<function>(comm);
  const Word owner = word_of(*comm);
  const int result = Communicator::free(*comm, [&] { return real<function>(comm); });
  if (result == MPI_SUCCESS) attached_buffers::release_those_of(owner);
  return result;
}

int set_info(MPI_Comm comm, MPI_Info info) {
  const auto pass = [=] { return real<shim::kComm_set_info>(comm, info); };
  if (!Communicator::takes_hints() || comm == MPI_COMM_NULL || info == MPI_INFO_NULL) return pass();
  // Convoy's collectives come first, since the ranks' assertions are about to differ for a while.
  const int own_result = guarded(shim::kComm_set_info, comm, [&] {
    Communicator* state = Communicator::of(comm);
    if (state == nullptr) return MPI_SUCCESS;
    const Assertions assertions(info, *state, comm, shim::kComm_set_info);
    assertions.apply_to(comm);
    CallWaiter waiter(shim::kComm_set_info, state);
    state->apply_hints(info, waiter);
    return MPI_SUCCESS;
  });
  const int result = pass();
  return result != MPI_SUCCESS ? result : own_result;
}

}  // namespace

void serve_constructors() {
#define CONVOY_SERVE(id, ...) serve<shim::id>(GenericEntries<shim::id, construct>::always);
  CONVOY_CONSTRUCTORS(CONVOY_SERVE)
#undef CONVOY_SERVE
  serve<shim::kComm_idup>(+[](MPI_Comm comm, MPI_Comm* made, MPI_Request* handle) {
    return start_duplicate({shim::kComm_idup, comm, Form::nonblocking, handle}, MPI_INFO_NULL,
                           made);
  });
  serve<shim::kComm_idup_with_info>(
      +[](MPI_Comm comm, MPI_Info info, MPI_Comm* made, MPI_Request* handle) {
        return start_duplicate({shim::kComm_idup_with_info, comm, Form::nonblocking, handle}, info,
                               made);
      });
  serve<shim::kComm_free>(free_communicator<shim::kComm_free>);
  serve<shim::kComm_disconnect>(free_communicator<shim::kComm_disconnect>);
  serve<shim::kType_free>(Datatype::free);
  serve<shim::kComm_set_info>(set_info);
}

}  // namespace convoy::mpi
