#include "mpi/handshake.h"

#include <sched.h>

#include <array>
#include <cstdlib>

#include "base/error.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/settings.h"
#include "coll/selection.h"
#include "config.h"
#include "mpi/real.h"

namespace convoy::mpi {
namespace {

constexpr int kUsualPatience = 120;  // seconds

// Reduced with MPI_MAX. Its size is fixed, so that different versions can tell each other apart.
struct Greeting {
  // The largest value of any rank, and the negative of the smallest.
  struct Shared {
    int64_t most = 0;
    int64_t least = 0;

    void set(std::string_view words) {
      most = static_cast<int64_t>(fingerprint(words) >> 1U);
      least = -most;
    }
    bool differs() const { return most != -least; }
  };

  Shared version;
  int64_t complainer = 0;  // the first rank with a bad setting, counted from the end
  int64_t report = 0;
  std::array<Shared, 30> settings;
};

// Returns what is wrong with this rank's settings, or nothing.
std::string read_into(Greeting& greeting) {
  try {
    const std::vector<Setting>& table = setting_table();
    for (size_t i = 0; i < table.size(); ++i) {
      if (table[i].affects_routing) greeting.settings.at(i).set(table[i].value_in(settings()));
    }
    greeting.report = settings().report ? 1 : 0;
  } catch (const Error& error) {
    return error.what();
  }
  try {
    const coll::Selection selection(settings().algorithm);
  } catch (const Error& error) {
    return text("CONVOY_ALGORITHM: ", error.what());
  }
  return {};
}

void exchange(Greeting& greeting, int patience) {
  MPI_Request request = MPI_REQUEST_NULL;
  check(PMPI_Iallreduce(MPI_IN_PLACE, &greeting, sizeof greeting / sizeof(int64_t), MPI_INT64_T,
                        MPI_MAX, MPI_COMM_WORLD, &request),
        "MPI_Iallreduce");
  const double start = PMPI_Wtime();
  for (int done = 0; done == 0; sched_yield()) {
    check(PMPI_Test(&request, &done, MPI_STATUS_IGNORE), "MPI_Test");
    if (done == 0 && PMPI_Wtime() - start > patience) {
      say(text("some rank has not answered in MPI_Init for ", patience,
               " s, and was probably launched without Convoy. Preload it on every rank (with Open"
               " MPI, mpirun -x LD_PRELOAD=...), or raise CONVOY_TIMEOUT."));
      PMPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
  }
}

// All ranks call this, and one has a message.
[[noreturn]] void end_job(const std::string& message) {
  if (!message.empty()) say(message);
  PMPI_Barrier(MPI_COMM_WORLD);
  PMPI_Finalize();
  std::exit(EXIT_FAILURE);
}

}  // namespace

bool shake_hands() {
  int rank = 0;
  int size = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  PMPI_Comm_size(MPI_COMM_WORLD, &size);
  set_log_rank(rank);

  Greeting greeting;
  greeting.version.set(PACKAGE_VERSION);
  const std::string complaint = read_into(greeting);
  if (!complaint.empty()) greeting.complainer = size - rank;
  exchange(greeting,
           complaint.empty() && settings().timeout > 0 ? settings().timeout : kUsualPatience);

  if (greeting.version.differs()) {
    end_job(rank == 0 ? "the ranks run different versions of Convoy; this one has " PACKAGE_VERSION
                      : "");
  }
  if (greeting.complainer != 0) end_job(greeting.complainer == size - rank ? complaint : "");
  for (size_t i = 0; i < setting_table().size(); ++i) {
    const Setting& setting = setting_table()[i];
    if (!greeting.settings[i].differs()) continue;
    end_job(rank == 0 ? text(setting.name, " differs between ranks (here it is '",
                             setting.value_in(settings()), "'). Give every rank the same value.")
                      : "");
  }
  return greeting.report != 0;
}

}  // namespace convoy::mpi
