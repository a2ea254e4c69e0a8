#include "tools/bench/modes/compare.h"

#include <algorithm>
#include <set>

#include "base/settings.h"
#include "tools/bench/contenders/through_mpi.h"
#include "tools/bench/measure/progress.h"
#include "tools/bench/output/table.h"

namespace convoy::bench {

std::vector<Result> compare_with_peers(const Site& site, const Options& options) {
  std::set<std::string> said;
  const auto note = [&](const std::string& words) {
    if (!site.team.prints() || !said.insert(words).second) return;
    std::fprintf(stderr, "note: %s\n", words.c_str());
  };
  if (!site.not_served.empty()) note(site.not_served);

  Table table(site, options);
  Progress progress(site.team, options.progress, options.count_cases());
  std::vector<Result> all;
  for (const Memory memory : options.memories) {
    if (!on_gpu(memory) && !settings().host) {
      note("host memory takes the engine only with CONVOY_HOST=1");
    }
    if (!on_gpu(memory) && std::any_of(options.forms.begin(), options.forms.end(), is_in_stream))
      note("the forms queued and graph need memory on a GPU");
    const auto buffers = site.allocate(memory, options.sizes.back());
    Contenders contenders;
    contenders.push_back(make_convoy(site, memory));
    for (const Peer& peer : peers()) {
      const auto& wanted = options.against;
      if (!peer.suits(memory) || std::count(wanted.begin(), wanted.end(), peer.name) == 0) continue;
      const std::string refusal = peer.enter(site, memory, contenders);
      if (!refusal.empty()) note(text("not comparing with ", peer.name, ": ", refusal));
    }
    for (const Case& what : options.cases(memory)) {
      progress.begin(what);
      const auto results = measure(site.team, what, contenders, *buffers, {options.rounds});
      progress.end();
      table.add(results);
      all.insert(all.end(), results.begin(), results.end());
    }
    table.end_series();
  }
  return all;
}

}  // namespace convoy::bench
