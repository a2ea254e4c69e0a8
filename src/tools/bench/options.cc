#include "tools/bench/options.h"

#include "base/error.h"
#include "base/numbers.h"
#include "base/words.h"
#include "tools/arguments.h"

namespace convoy::bench {

const char* const kUsage = R"(Usage: mpirun -n RANKS convoy-bench [OPTION]...
Times collectives on floats through Convoy and through the MPI underneath, turn by turn, and checks
every result.

  --collectives LIST  such as allreduce,bcast (default: all)
  --sizes LIST        bytes of a rank's larger buffer, up to 1G (default: 8,1K,64K,1M,16M)
  --memory KIND       device, host or auto: device if there is a GPU (default: auto)
  --rounds N          timed turns for each side; the median is shown (default: 15)
  --overhead          instead, time what Convoy adds to small host calls on rank 0
  --help              show this
)";

namespace {

void choose_memory(Options& options, const std::string& value) {
  options.memory = tidy(value);
  if (options.memory != "device" && options.memory != "host" && options.memory != "auto") {
    fail("'", value, "' is not one of device, host, auto");
  }
}

void choose_rounds(Options& options, const std::string& value) {
  const uint64_t rounds = parse_number(value);
  if (rounds == 0 || rounds > 100000) fail("'", value, "' is not from 1 to 100000");
  options.rounds = static_cast<int>(rounds);
}

template <class T, class Parse>
void choose_list(std::vector<T>& list, const std::string& value, const Parse& parse) {
  list.clear();
  for (const std::string& item : split(value, ",")) list.push_back(parse(item));
}

}  // namespace

Options parse_options(const std::vector<std::string>& words) {
  Options options;
  options.sizes = {8, kKiB, 64 * kKiB, kMiB, 16 * kMiB};
  for (size_t i = 0; i < coll::kCollectives.size(); ++i) {
    options.collectives.push_back(static_cast<coll::Collective>(i));
  }
  using Value = const std::string&;
  const auto parse_size = [](Value value) { return tools::parse_size(value, kGiB); };
  tools::read_arguments(
      words, {{"--overhead", &options.overhead}, {"--help", &options.help}, {"-h", &options.help}},
      {{"--collectives",
        [&](Value value) { choose_list(options.collectives, value, tools::parse_collective); }},
       {"--sizes", [&](Value value) { choose_list(options.sizes, value, parse_size); }},
       {"--memory", [&](Value value) { choose_memory(options, value); }},
       {"--rounds", [&](Value value) { choose_rounds(options, value); }}});
  return options;
}

}  // namespace convoy::bench
