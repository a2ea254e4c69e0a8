#include <cstdio>
#include <exception>
#include <set>

#include "config.h"
#include "tools/arguments.h"
#include "tools/bench/launch/entry.h"
#include "tools/bench/modes/compare.h"
#include "tools/bench/modes/messages.h"
#include "tools/bench/modes/overhead.h"
#include "tools/bench/modes/self_test.h"
#include "tools/bench/modes/tune.h"
#include "tools/bench/output/formats.h"
#include "tools/bench/output/output_file.h"
#include "tools/bench/output/plot.h"

namespace convoy::bench {
namespace {

void check_files(const Options& options) {
  std::set<std::string> seen;
  for (const std::string& file : options.files()) {
    if (!seen.insert(resolve_path(file)).second) fail("two outputs would go to '", file, "'");
    check_writable(file);
  }
}

// An MPI that does not understand the launcher makes each process a job of its own.
void check_launch(const Team& team) {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    const char* launched = std::getenv(name);
    if (launched == nullptr) continue;
    if (team.ranks() > 1 || std::atoi(launched) <= 1) return;
    fail(launched,
         " processes were launched, but its MPI sees only one. Put the lib folder of the "
         "launcher's MPI on LD_LIBRARY_PATH");
  }
}

bool wants_gpu(const Options& options) { return options.memories != std::vector{Memory::host}; }

// Settles `--memory auto`, and throws if the site cannot do what was asked.
void fit_to_site(const Site& site, Options& options) {
  const bool served = site.not_served.empty();
  if (options.memories.empty()) {
    options.memories = {site.device != nullptr && served ? Memory::device : Memory::host};
  }
  for (const Memory memory : options.memories) {
    if (memory != Memory::host && site.device == nullptr) {
      fail("--memory ", name(memory), ": ", site.no_gpu);
    }
    if (on_gpu(memory) && !served) fail("--memory ", name(memory), ": ", site.not_served);
  }
  for (const Type type : options.types) {
    if (is_half(type) && !served) fail("--types ", name(type), ": ", site.not_served);
  }
  if (options.mode == Mode::tune) check_tunable(site, options);
  if (options.mode == Mode::messages && site.team.ranks() == 1)
    fail("--messages needs at least 2 ranks: start it with mpirun");
}

void write_files(const Site& site, const Options& options, const std::vector<Result>& results) {
  if (!options.csv.empty()) write_file(options.csv, as_csv(site, options.rounds, results));
  if (!options.json.empty()) write_file(options.json, as_json(site, options.rounds, results));
  if (!options.plot.empty()) write_file(options.plot, as_svg(site.describe(), results));
  if (!options.rules.empty() && all_right(results)) {
    write_file(options.rules, as_rules(site, options, results));
  }
}

void measure_and_write(const Site& site, const Options& options) {
  const auto results = options.mode == Mode::tune        ? time_candidates(site, options)
                       : options.mode == Mode::self_test ? self_test(site, options)
                       : options.mode == Mode::messages  ? time_messages(site, options)
                       : options.mode == Mode::halo      ? time_halos(site, options)
                                                         : compare_with_peers(site, options);
  site.team.together([&] {
    if (site.team.prints()) write_files(site, options, results);
    for (const Result& wrong : results) {
      if (wrong.right) continue;
      fail(wrong.contender, " gave a wrong result for ", name(wrong.what), " of ",
           describe_size(wrong.what), " (", describe_kind(wrong.what),
           wrong.route.empty() ? "" : "; ", wrong.route, ")");
    }
  });
}

int run(const Team& team, char** argv) {
  int status_if_it_fails = tools::kBadUsage;
  try {
    Options options;
    team.together([&] {
      check_launch(team);
      options = parse_options(argv);
      if (team.prints() && options.mode != Mode::help) check_files(options);
    });
    if (options.mode == Mode::help && team.prints())
      std::fputs(options.version ? "convoy-bench " PACKAGE_VERSION "\n" : kUsage, stdout);
    if (options.mode == Mode::overhead && team.prints()) print_overhead(options.rounds);
    if (options.mode == Mode::help || options.mode == Mode::overhead) return EXIT_SUCCESS;

    const Site site(team, wants_gpu(options));
    team.together([&] { fit_to_site(site, options); });
    status_if_it_fails = EXIT_FAILURE;
    const auto work = [&] { measure_and_write(site, options); };
    // A GPU-aware MPI and the vendors' libraries take the GPU that is current.
    site.device != nullptr ? site.device->within_context(work) : work();
    return EXIT_SUCCESS;
  } catch (const SharedError& error) {
    std::fflush(stdout);
    if (team.prints()) std::fprintf(stderr, "convoy-bench: %s\n", error.what());
    return status_if_it_fails;
  }
}

// For a failure on this rank alone. Unwinding first could wait for the others in a destructor.
[[noreturn]] void abort_job() {
  try {
    if (std::current_exception()) throw;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "convoy-bench: %s\n", error.what());
  }
  MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  std::abort();
}

}  // namespace
}  // namespace convoy::bench

int convoy_bench_main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  std::set_terminate(convoy::bench::abort_job);
  const int status = convoy::bench::run(convoy::bench::Team(), argv);
  MPI_Finalize();
  return status;
}
