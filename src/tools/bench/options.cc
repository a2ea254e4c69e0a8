#include "tools/bench/options.h"

#include <algorithm>

#include "base/error.h"
#include "base/numbers.h"
#include "base/words.h"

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

coll::Collective parse_collective(const std::string& word) {
  std::string names;
  for (size_t i = 0; i < coll::kCollectives.size(); ++i) {
    if (word == coll::kCollectives[i].name) return static_cast<coll::Collective>(i);
    names += text(i == 0 ? "" : ", ", coll::kCollectives[i].name);
  }
  fail("'", word, "' is not one of ", names);
}

void apply(Options& options, const std::string& name, const std::string& value) {
  const std::vector<std::string> items = split(value, ",");
  if (items.empty()) fail("a value is missing");
  if (name == "--collectives") {
    options.collectives.resize(items.size());
    std::transform(items.begin(), items.end(), options.collectives.begin(), parse_collective);
  } else if (name == "--sizes") {
    options.sizes.clear();
    for (const std::string& item : items) {
      options.sizes.push_back(parse_bytes(item));
      if (options.sizes.back() == 0 || options.sizes.back() > kGiB) {
        fail("'", item, "' is not from 1 to 1G");
      }
    }
  } else if (name == "--memory") {
    options.memory = tidy(value);
    if (options.memory != "device" && options.memory != "host" && options.memory != "auto") {
      fail("'", value, "' is not one of device, host, auto");
    }
  } else {
    const uint64_t rounds = parse_number(value);
    if (rounds == 0 || rounds > 100000) fail("'", value, "' is not from 1 to 100000");
    options.rounds = static_cast<int>(rounds);
  }
}

}  // namespace

Options parse_options(const std::vector<std::string>& words) {
  Options options;
  options.sizes = {8, kKiB, 64 * kKiB, kMiB, 16 * kMiB};
  for (size_t i = 0; i < coll::kCollectives.size(); ++i) {
    options.collectives.push_back(static_cast<coll::Collective>(i));
  }
  for (size_t i = 0; i < words.size(); ++i) {
    const size_t equals = words[i].find('=');
    const std::string name = words[i].substr(0, equals);
    if (name == "--help" || name == "-h" || words[i] == "--overhead") {
      (name == "--overhead" ? options.overhead : options.help) = true;
      continue;
    }
    if (name != "--collectives" && name != "--sizes" && name != "--memory" && name != "--rounds") {
      fail("'", words[i], "' is not an option; see --help");
    }
    const bool joined = equals != std::string::npos;
    try {
      apply(options, name,
            joined               ? words[i].substr(equals + 1)
            : ++i < words.size() ? words[i]
                                 : "");
    } catch (const Error& error) {
      fail(name, ": ", error.what());
    }
  }
  return options;
}

}  // namespace convoy::bench
