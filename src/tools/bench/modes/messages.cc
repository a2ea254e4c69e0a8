#include "tools/bench/modes/messages.h"

#include "tools/bench/contenders/messenger.h"
#include "tools/bench/measure/progress.h"
#include "tools/bench/output/table.h"

namespace convoy::bench {
namespace {

struct Pattern {
  std::string_view name;
  Form form;
  Call (Messenger::*prepare)(const Edges&) const;
};

// Measures cases of messages one after the other.
class Series {
 public:
  Series(const Site& site, const Options& options, size_t cases_for_each_memory)
      : site_(site),
        options_(options),
        table_(site, options),
        progress_(site.team, options.progress, cases_for_each_memory * options.memories.size()) {}

  void use(Memory memory, uint64_t bytes) {
    buffers_ = site_.allocate(memory, bytes);
    messengers_ = Messenger::enter_all(site_, options_.against, *buffers_);
  }

  void add(const Case& what, const Edges& edges, const Pattern& pattern, Interior* interior) {
    progress_.begin(what);
    std::vector<Entrant> entrants;
    entrants.reserve(messengers_.size());
    for (const Messenger& each : messengers_) {
      if (Call call = (each.*pattern.prepare)(edges); call.start)
        entrants.push_back({each.name(), std::move(call)});
    }
    const std::vector<Result> results =
        measure(site_.team, what, edges, entrants, *buffers_, {options_.rounds}, interior);
    progress_.end();
    if (!results.empty()) table_.add(results);
    all_.insert(all_.end(), results.begin(), results.end());
  }

  std::vector<Result> finish() {
    table_.end_series();
    return std::move(all_);
  }

 private:
  const Site& site_;
  const Options& options_;
  Table table_;
  Progress progress_;
  std::unique_ptr<Buffers> buffers_;
  std::vector<Messenger> messengers_;
  std::vector<Result> all_;
};

}  // namespace

std::vector<Result> time_messages(const Site& site, const Options& options) {
  constexpr std::array<Pattern, 3> kPatterns = {
      {{"ping-pong", Form::blocking, &Messenger::ping_pong},
       {"halo", Form::nonblocking, &Messenger::isend},
       {"neighbor_alltoall", Form::blocking, &Messenger::neighbor_alltoall}}};
  const int rank = site.team.rank();
  const int ranks = site.team.ranks();
  Series series(site, options, kPatterns.size() * options.sizes.size());
  for (const Memory memory : options.memories) {
    series.use(memory, 2 * options.sizes.back());
    for (const Pattern& pattern : kPatterns) {
      for (const uint64_t bytes : options.sizes) {
        // MPIs differ on which is which where both neighbours are one rank.
        Edges edges(rank, false);
        if (pattern.prepare == &Messenger::ping_pong) {
          edges.add((rank ^ 1) < ranks ? rank ^ 1 : MPI_PROC_NULL, bytes);
        } else {
          for (const int step : {ranks - 1, 1}) edges.add((rank + step) % ranks, bytes);
        }
        series.add({{}, pattern.form, Type::uint8, memory, bytes, pattern.name}, edges, pattern,
                   nullptr);
      }
    }
  }
  return series.finish();
}

std::vector<Result> time_halos(const Site& site, const Options& options) {
  constexpr std::array<Pattern, 5> kPatterns = {
      {{"halo_isend", Form::nonblocking, &Messenger::isend},
       {"halo_startall", Form::persistent, &Messenger::startall},
       {"halo_neighbor", Form::blocking, &Messenger::neighbor_alltoallv},
       {"halo_queued", Form::queued, &Messenger::queued},
       {"halo_graph", Form::graph, &Messenger::replayed}}};
  constexpr size_t kBesideInterior = 3;  // the others repeat their step
  const auto edges_of = [&](int box) {
    return Edges::of_box(box, site.team.rank(), site.team.ranks());
  };
  Series series(site, options, (kPatterns.size() + kBesideInterior) * options.boxes.size());
  for (const Memory memory : options.memories) {
    series.use(memory, edges_of(options.boxes.back()).input_bytes());
    for (const bool has_interior : {false, true}) {
      for (const Pattern& pattern : kPatterns) {
        if (has_interior && is_in_stream(pattern.form)) continue;
        for (const int box : options.boxes) {
          const Edges edges = edges_of(box);
          std::optional<Interior> interior;
          if (has_interior) site.team.together([&] { interior.emplace(box, memory, site.device); });
          series.add({{},
                      pattern.form,
                      Type::float64,
                      memory,
                      edges.input_bytes(),
                      pattern.name,
                      box,
                      has_interior},
                     edges, pattern, interior ? &*interior : nullptr);
        }
      }
    }
  }
  return series.finish();
}

}  // namespace convoy::bench
