#include "mpi/world/handshake.h"

#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/error.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/settings.h"
#include "config.h"
#include "engine/call/options.h"
#include "mpi/diagnostics/report.h"
#include "mpi/pmpi/mpi_bootstrap.h"
#include "topology/discovery.h"

namespace convoy::mpi {
namespace {

constexpr int kUsualPatience = 120;  // seconds

// Reduced with MPI_MAX. Its size is fixed, so that different versions can tell each other apart.
struct Greeting {
  Spread version;
  FirstError bad_setting;
  FirstError misspelt_setting;
  int64_t report = 0;
  int64_t report_file = 0;
  int64_t gpus = 0;
  int64_t component = 0;
  std::array<Spread, 27> settings;  // those that affect routing
  Spread rules;
};

// Returns what is wrong with this rank's settings, or nothing.
std::string read_into(Greeting& greeting, int rank) {
  try {
    size_t next = 0;
    for (const Setting& setting : setting_table()) {
      if (setting.affects_routing)
        greeting.settings.at(next++).set(fingerprint(setting.value_in(settings())));
    }
    greeting.report = settings().report ? 1 : 0;
    greeting.report_file = rank == 0 && !settings().report_file.name.empty() ? 1 : 0;
    if (rank == 0) check_report_file();
    greeting.rules.set(engine::default_options()->selection.fingerprint());
  } catch (const Error& error) {
    return error.what();
  }
  try {
    if (!settings().topology.name.empty()) topology::own_machine();
  } catch (const Error& error) {
    return text("CONVOY_TOPOLOGY: ", error.what());
  }
  return {};
}

int patience() {
  try {
    return settings().timeout.count > 0 ? settings().timeout.count : kUsualPatience;
  } catch (const Error&) {
    return kUsualPatience;  // the handshake names the bad setting
  }
}

template <Function start>
void pass_on(MPI_Comm comm, int64_t* words, int count, int peer) {
  constexpr int kTag = 32741;
  MPI_Request request = MPI_REQUEST_NULL;
  check(real<start>(words, count, MPI_INT64_T, peer, kTag, comm, &request), "the handshake");
  try {
    Waiter(patience(), true).wait_until([&] { return is_complete(request, "the handshake"); });
  } catch (const TimedOut&) {
    say(text("rank ", peer, " has not answered in ",
             comm == MPI_COMM_WORLD ? "MPI_Init" : "a communicator's constructor", " for ",
             patience(),
             " s: it or another rank was probably launched without Convoy. Preload it on every rank"
             " (with Open MPI, mpirun -x LD_PRELOAD=...), or raise CONVOY_TIMEOUT."));
    PMPI_Abort(comm, EXIT_FAILURE);
  }
}

// All ranks call this, and one has a message.
[[noreturn]] void end_job(MPI_Comm job, const std::string& message) {
  if (!message.empty()) say(message);
  real<shim::kBarrier>(job);
  job == MPI_COMM_WORLD ? real<shim::kFinalize>() : PMPI_Abort(job, EXIT_FAILURE);
  std::exit(EXIT_FAILURE);
}

}  // namespace

// Up a tree and down again. A collective could match one that a rank without Convoy has gone on to.
void combine_warily(MPI_Comm comm, int64_t* words, int count) {
  constexpr int kChildren = 8;
  int rank = 0;
  int size = 0;
  PMPI_Comm_rank(comm, &rank);
  PMPI_Comm_size(comm, &size);
  const int first = static_cast<int>(std::min<int64_t>(int64_t{rank} * kChildren + 1, size));
  const int end = std::min(first + kChildren, size);
  std::vector<int64_t> theirs(count);
  for (int child = first; child < end; ++child) {
    pass_on<shim::kIrecv>(comm, theirs.data(), count, child);
    for (int i = 0; i < count; ++i) words[i] = std::max(words[i], theirs[i]);
  }
  if (rank > 0) {
    pass_on<shim::kIsend>(comm, words, count, (rank - 1) / kChildren);
    pass_on<shim::kIrecv>(comm, words, count, (rank - 1) / kChildren);
  }
  for (int child = first; child < end; ++child) pass_on<shim::kIsend>(comm, words, count, child);
}

Wishes shake_hands(MPI_Comm job, bool has_gpu_runtime, bool is_component) {
  int rank = 0;
  PMPI_Comm_rank(job, &rank);
  set_log_rank(rank);

  Greeting greeting;
  greeting.version.set(fingerprint(PACKAGE_VERSION));
  greeting.gpus = has_gpu_runtime ? 1 : 0;
  greeting.component = is_component ? 1 : 0;
  const std::string error_text = read_into(greeting, rank);
  const std::vector<std::string> remarks = misspelt_settings(environ);
  greeting.misspelt_setting = FirstError::of(rank, !remarks.empty());
  greeting.bad_setting = FirstError::of(rank, !error_text.empty());
  combine_warily(job, reinterpret_cast<int64_t*>(&greeting), sizeof greeting / sizeof(int64_t));

  if (greeting.version.differs()) {
    end_job(job, rank == 0
                     ? "the ranks run different versions of Convoy; this one has " PACKAGE_VERSION
                     : "");
  }
  if (greeting.bad_setting.exists()) end_job(job, greeting.bad_setting.is(rank) ? error_text : "");
  size_t next = 0;
  for (const Setting& setting : setting_table()) {
    if (!setting.affects_routing || !greeting.settings[next++].differs()) continue;
    end_job(job, rank == 0
                     ? text(setting.name, " differs between ranks (here it is '",
                            setting.value_in(settings()), "'). Give every rank the same value.")
                     : "");
  }
  if (greeting.rules.differs()) {
    end_job(job, rank == 0 ? text("the ranks have different tuning files (here CONVOY_TUNING is '",
                                  settings().tuning.name, "'). Give every rank the same rules.")
                           : "");
  }
  if (greeting.misspelt_setting.is(rank)) {
    for (const std::string& remark : remarks) say(remark);
  }
  return {greeting.report != 0, greeting.report_file != 0, greeting.gpus != 0,
          greeting.component != 0};
}

}  // namespace convoy::mpi
