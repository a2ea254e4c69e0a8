// Starts and ends Convoy in a program that uses sessions. Convoy's communicators belong to a
// session of its own, since the program may end any of its sessions first.
#include <mutex>
#include <numeric>

#include "base/immortal.h"
#include "mpi/comm/memory_kinds.h"
#include "mpi/entry/lifecycle.h"
#include "mpi/entry/serve.h"
#include "mpi/matching/addressing.h"
#include "mpi/pmpi/errors.h"
#include "mpi/pmpi/mpi_bootstrap.h"
#include "mpi/staging/attached_buffers.h"
#include "mpi/world/world.h"

namespace convoy::mpi {
namespace {

struct OwnSession {
  enum class Stage : uint8_t { waiting, starting, started };

  std::mutex mutex;
  int users = 0;
  Word handle = 0;  // the header may be too old for its type
  MPI_Group job = MPI_GROUP_NULL;
  MPI_Comm comm = MPI_COMM_NULL;
  std::atomic<Stage> stage = Stage::waiting;
};

int size_of_group(MPI_Group group) {
  int size = 0;
  PMPI_Group_size(group, &size);
  return size;
}

// 0 unless it is an intracommunicator within the job. Other processes may lack Convoy.
int ranks_of_job_in(MPI_Comm comm, MPI_Group job) {
  int inter = 0;
  PMPI_Comm_test_inter(comm, &inter);
  if (inter != 0) return 0;
  MPI_Group group = MPI_GROUP_NULL;
  check(PMPI_Comm_group(comm, &group), "MPI_Comm_group");
  const int size = size_of_group(group);
  std::vector<int> ranks(size);
  std::vector<int> in_job(size);
  std::iota(ranks.begin(), ranks.end(), 0);
  PMPI_Group_translate_ranks(group, size, ranks.data(), job, in_job.data());
  PMPI_Group_free(&group);
  return std::count(in_job.begin(), in_job.end(), MPI_UNDEFINED) == 0 ? size : 0;
}

int init_session(MPI_Info info, MPI_Errhandler handler, void* session) {
  auto& own = immortal<OwnSession>();
  const std::lock_guard lock(own.mutex);
  const bool is_first = own.users == 0 && !World::has_started();
  if (is_first) note_gpu_runtime();
  const int result = real<shim::kSession_init>(info, handler, session);
  if (result != MPI_SUCCESS) return result;
  ++own.users;
  memory_kinds::note_request(info);
  if (!is_first) return result;
  return guarded(shim::kSession_init, MPI_COMM_NULL, [&] {
    // With the program's info, for its level of threads.
    check(real<shim::kSession_init>(info, MPI_Errhandler{MPI_ERRORS_RETURN}, &own.handle),
          "MPI_Session_init");
    check(real<shim::kGroup_from_session_pset>(own.handle, "mpi://WORLD", &own.job),
          "MPI_Group_from_session_pset");
    return MPI_SUCCESS;
  });
}

// Its handle is as wide as a communicator's.
int finalize_session(MPI_Comm* session) {
  const Word owner = session != nullptr ? word_of(*session) : 0;
  const int result = real<shim::kSession_finalize>(session);
  if (result != MPI_SUCCESS) return result;
  attached_buffers::release_those_of(owner);
  return sessions::count_out();
}

}  // namespace

bool sessions::admit(MPI_Comm made) {
  using Stage = OwnSession::Stage;
  auto& own = immortal<OwnSession>();
  if (own.job == MPI_GROUP_NULL || (World::has_started() && own.stage == Stage::waiting))
    return false;
  const int ranks = ranks_of_job_in(made, own.job);
  if (ranks == 0) return false;
  // Threads may make several at once, in another order on each rank.
  Stage found = Stage::waiting;
  const bool offers =
      ranks == size_of_group(own.job) && own.stage.compare_exchange_strong(found, Stage::starting);
  std::array<int64_t, 2> anywhere = {offers ? 0 : 1, own.stage == Stage::started ? 0 : 1};
  combine_warily(made, anywhere.data(), anywhere.size());
  const auto [declines, is_unstarted] = anywhere;
  if (declines == 0) {
    check(real<shim::kComm_create_from_group>(own.job, "convoy", MPI_Info{MPI_INFO_NULL},
                                              MPI_Errhandler{MPI_ERRORS_RETURN}, &own.comm),
          "MPI_Comm_create_from_group");
    start_convoy(own.comm, false);
  }
  if (offers) own.stage = declines == 0 ? Stage::started : Stage::waiting;
  if ((declines != 0 && is_unstarted != 0) || World::get() == nullptr) return false;
  MpiWaiter waiter(settings().timeout.count);
  Addressing::give_by_agreement(made, MpiBootstrap(made, waiter));
  return true;
}

void sessions::count_in() {
  auto& own = immortal<OwnSession>();
  const std::lock_guard lock(own.mutex);
  ++own.users;
}

int sessions::count_out() {
  auto& own = immortal<OwnSession>();
  const std::lock_guard lock(own.mutex);
  if (--own.users > 0 || own.job == MPI_GROUP_NULL) return MPI_SUCCESS;
  const bool has_started = own.comm != MPI_COMM_NULL;
  const int result = has_started && World::get() != nullptr ? end_convoy() : MPI_SUCCESS;
  if (has_started) real<shim::kComm_free>(&own.comm);
  PMPI_Group_free(&own.job);
  const int last = real<shim::kSession_finalize>(&own.handle);
  return result != MPI_SUCCESS ? result : last;
}

void serve_sessions() {
  serve<shim::kSession_init>(init_session);
  serve<shim::kSession_finalize>(finalize_session);
}

}  // namespace convoy::mpi
