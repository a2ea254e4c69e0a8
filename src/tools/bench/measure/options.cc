#include "tools/bench/measure/options.h"

#include <algorithm>

#include "base/error.h"
#include "base/numbers.h"
#include "base/words.h"
#include "tools/arguments.h"
#include "tools/bench/contenders/contender.h"

namespace convoy::bench {

const char* const kUsage = R"(Usage: mpirun -n RANKS convoy-bench [OPTION]...
Times collectives through Convoy and through its peers, turn by turn, and checks every result.

What to measure (a LIST has commas; one of names may be 'all'):
  --collectives LIST  such as allreduce,bcast (default: all)
  --sizes LIST        bytes of a rank's larger buffer, up to 1G; 1K..1M doubles from one to the
                      other (default: 8,1K,64K,1M,16M)
  --forms LIST        blocking, nonblocking, persistent; and on a GPU, queued (in a stream) and
                      graph (default: blocking)
  --types LIST        float32, float64, float16, bfloat16, int8, uint8, int32, int64
                      (default: float32)
  --memory LIST       host, pinned, device, managed; or auto: device if there is a GPU, else host
                      (default: auto)
  --against LIST      mpi: the MPI underneath; copy: the same, between copies to the host and back;
                      ccl: NCCL or RCCL; or none (default: all that suit the memory)
  --rounds N          timed turns for each contender (default: 15)

Output, beside the table (a FILE of - takes the table's place):
  --csv FILE, --json FILE
  --plot FILE         an SVG of times and bus bandwidths
  --progress          say on standard error what is being measured; on a terminal, always

Instead:
  --tune=FILE         time Convoy's algorithms, and write rules for CONVOY_TUNING=FILE (without the
                      equals sign, Open MPI 4's mpirun tries to read the file too, and warns)
  --self-test         check every collective, and say what to change where a fast path is missing
  --messages          time a ping-pong, a halo exchange and a neighbour collective, for each of
                      --sizes and --memory
  --halo              time the halo of a 3-D box with 26 neighbours, by Isend, by Startall and by a
                      neighbour collective, alone and beside an interior kernel; and on a GPU,
                      queued in a stream and replayed from a graph
  --boxes LIST        for --halo: the cells along a box's side, up to 512 (default: 32,128)
  --overhead          time what Convoy adds to small host calls on rank 0
  --help, --version   show this, or the version

Exits with 1 after a wrong result, and 2 after a bad argument.
)";

namespace {

template <class T>
void add_once(std::vector<T>& list, const T& item) {
  if (std::find(list.begin(), list.end(), item) == list.end()) list.push_back(item);
}

// The places among `names` of the words in a list.
template <class T, class Names>
std::vector<T> parse_names(const std::string& list, const Names& names) {
  std::vector<T> chosen;
  for (const std::string& word : split(list, ",")) {
    std::string choices;
    for (size_t i = 0; i < names.size(); ++i) {
      if (word == names[i] || word == "all") add_once(chosen, static_cast<T>(i));
      choices += text(names[i], ", ");
    }
    if (word != "all" && std::find(names.begin(), names.end(), word) == names.end()) {
      fail("'", word, "' is not one of ", choices, "all");
    }
  }
  return chosen;
}

std::vector<coll::Collective> parse_collectives(const std::string& list) {
  std::vector<const char*> names;
  names.reserve(coll::kCollectives.size());
  for (const coll::CollectiveTraits& collective : coll::kCollectives) {
    names.push_back(collective.name);
  }
  return parse_names<coll::Collective>(list, names);
}

std::vector<std::string> parse_peers(const std::string& list) {
  std::vector<std::string> names = {"none"};
  for (const Peer& peer : peers()) names.emplace_back(peer.name);
  std::vector<std::string> chosen;
  for (const size_t i : parse_names<size_t>(list, names)) chosen.push_back(names[i]);
  return chosen;
}

std::vector<uint64_t> parse_sizes(const std::string& list) {
  std::vector<uint64_t> sizes;
  for (const std::string& word : split(list, ",")) {
    const size_t dots = word.find("..");
    const uint64_t first = tools::parse_size(word.substr(0, dots), kGiB);
    const uint64_t last =
        dots == std::string::npos ? first : tools::parse_size(word.substr(dots + 2), kGiB);
    if (last < first) fail("'", word, "' does not go upwards");
    for (uint64_t bytes = first; bytes <= last; bytes *= 2) add_once(sizes, bytes);
  }
  std::sort(sizes.begin(), sizes.end());
  return sizes;
}

std::vector<int> parse_boxes(const std::string& list) {
  constexpr uint64_t kLargestBox = 512;
  std::vector<int> boxes;
  for (const std::string& word : split(list, ",")) {
    const uint64_t side = parse_number(word);
    if (side == 0 || side > kLargestBox) fail("'", word, "' is not from 1 to ", kLargestBox);
    add_once(boxes, static_cast<int>(side));
  }
  std::sort(boxes.begin(), boxes.end());
  return boxes;
}

int parse_rounds(const std::string& value) {
  const uint64_t rounds = parse_number(value);
  if (rounds == 0 || rounds > 100000) fail("'", value, "' is not from 1 to 100000");
  return static_cast<int>(rounds);
}

// What is missing here is for the mode to choose.
Options read_options(char** argv) {
  Options o;
  bool help = false;
  bool overhead = false;
  bool messages = false;
  bool halo = false;
  bool self_test = false;
  using tools::Option;
  using Value = const std::string&;
  const auto parse_memories = [](Value v) {
    return tidy(v) == "auto" ? std::vector<Memory>{} : parse_names<Memory>(v, kMemoryNames);
  };
  tools::read_arguments(
      argv,
      {Option::flag("overhead", overhead), Option::flag("self-test", self_test),
       Option::flag("messages", messages), Option::flag("halo", halo),
       Option::flag("progress", o.progress), Option::flag("help", help),
       Option::flag("version", o.version),
       Option::with_value("collectives", [&](Value v) { o.collectives = parse_collectives(v); }),
       Option::with_value("sizes", [&](Value v) { o.sizes = parse_sizes(v); }),
       Option::with_value("boxes", [&](Value v) { o.boxes = parse_boxes(v); }),
       Option::with_value("forms", [&](Value v) { o.forms = parse_names<Form>(v, kFormNames); }),
       Option::with_value("types", [&](Value v) { o.types = parse_names<Type>(v, kTypeNames); }),
       Option::with_value("memory", [&](Value v) { o.memories = parse_memories(v); }),
       Option::with_value("against", [&](Value v) { o.against = parse_peers(v); }),
       Option::with_value("rounds", [&](Value v) { o.rounds = parse_rounds(v); }),
       Option::with_value("csv", [&](Value v) { o.csv = v; }),
       Option::with_value("json", [&](Value v) { o.json = v; }),
       Option::with_value("plot", [&](Value v) { o.plot = v; }),
       Option::with_value("tune", [&](Value v) { o.rules = v; })});
  const std::array others = {overhead, messages, halo, self_test, !o.rules.empty()};
  if (std::count(others.begin(), others.end(), true) > 1) {
    fail("choose one of --tune, --self-test, --messages, --halo and --overhead");
  }
  if (overhead) o.mode = Mode::overhead;
  if (messages) o.mode = Mode::messages;
  if (halo) o.mode = Mode::halo;
  if (self_test) o.mode = Mode::self_test;
  if (!o.rules.empty()) o.mode = Mode::tune;
  if (help || o.version) o.mode = Mode::help;
  return o;
}

void check_combination(const Options& o) {
  constexpr int kFewestRoundsToTune = 5;
  for (const std::string& file : o.files()) {
    if (file.rfind("--", 0) == 0) fail("a file name is missing before '", file, "'");
  }
  const bool reports = !o.csv.empty() || !o.json.empty() || !o.plot.empty();
  const bool only_prints = o.mode == Mode::self_test || o.mode == Mode::overhead;
  if (reports && only_prints) fail("--self-test and --overhead write no --csv, --json or --plot");
  if (!o.against.empty() && (only_prints || o.mode == Mode::tune)) {
    fail("--against does not go with --tune, --self-test or --overhead");
  }
  if (!o.boxes.empty() && o.mode != Mode::halo) fail("--boxes goes only with --halo");
  if (o.mode == Mode::halo &&
      !(o.sizes.empty() && o.collectives.empty() && o.forms.empty() && o.types.empty())) {
    fail("--halo takes --boxes, and no --sizes, --collectives, --forms or --types");
  }
  if (o.mode != Mode::tune) return;
  if (o.forms.size() > 1 || o.types.size() > 1) {
    fail("--tune takes one form and one type, since a rule cannot tell them apart");
  }
  if (o.rounds < kFewestRoundsToTune) {
    fail("--tune needs at least ", kFewestRoundsToTune, " rounds to tell a gain from noise");
  }
}

void add_defaults(Options& o) {
  const bool tunes = o.mode == Mode::tune;
  const bool tests = o.mode == Mode::self_test;
  if (o.collectives.empty()) {
    for (const coll::Collective collective : parse_collectives("all")) {
      // A rule for a collective covers its family.
      if (!tunes || family(collective) == collective) o.collectives.push_back(collective);
    }
  }
  if (o.sizes.empty()) {
    o.sizes = parse_sizes(tunes   ? "16K,64K,256K,1M,4M,16M,64M"
                          : tests ? "1K,4M"
                                  : "8,1K,64K,1M,16M");
  }
  if (o.forms.empty())
    o.forms = parse_names<Form>(tests ? "blocking,nonblocking,persistent" : "blocking", kFormNames);
  if (o.boxes.empty()) o.boxes = {32, 128};
  if (o.types.empty()) o.types = {Type::float32};
  if (o.against.empty()) o.against = parse_peers("all");
}

}  // namespace

std::vector<std::string> Options::files() const {
  std::vector<std::string> named = {csv, json, plot, rules};
  named.erase(std::remove(named.begin(), named.end(), ""), named.end());
  return named;
}

size_t Options::count_cases() const {
  size_t count = 0;
  for (const Memory memory : memories) count += cases(memory).size();
  return count;
}

std::vector<Case> Options::cases(Memory memory) const {
  std::vector<Case> all;
  for (const Type type : types) {
    for (const Form form : forms) {
      if (is_in_stream(form) && !on_gpu(memory)) continue;
      for (const coll::Collective collective : collectives) {
        for (const uint64_t bytes : sizes) all.push_back({collective, form, type, memory, bytes});
      }
    }
  }
  return all;
}

Options parse_options(char** argv) {
  Options options = read_options(argv);
  if (options.mode == Mode::help) return options;
  check_combination(options);
  add_defaults(options);
  return options;
}

}  // namespace convoy::bench
