#include "tools/bench/modes/messages.h"

#include <cstdio>
#include <cstring>
#include <deque>

#include "base/words.h"
#include "convoy.h"
#include "tools/bench/contenders/through_mpi.h"
#include "tools/bench/measure/measure.h"
#include "tools/bench/setup/underneath.h"

namespace convoy::bench {
namespace {

enum class Pattern : uint8_t { ping_pong, halo, neighbours };
constexpr std::array kPatternNames = {"ping-pong", "halo", "neighbor_alltoall"};

// One contender, on a ring of its own. Each buffer has a half for either neighbour.
class Messenger {
 public:
  Messenger(const Team& team, const char* contender, Buffers& buffers)
      : name(contender), team_(team), buffers_(buffers) {
    const int ranks = team.ranks();
    const int periodic = 1;
    function("PMPI_Cart_create", MPI_Cart_create)(MPI_COMM_WORLD, 1, &ranks, &periodic, 0, &ring_);
    MPI_Cart_shift(ring_, 0, 1, neighbours_.data(), &neighbours_[1]);
  }
  ~Messenger() { MPI_Comm_free(&ring_); }
  Messenger(const Messenger&) = delete;
  Messenger& operator=(const Messenger&) = delete;

  // The median of a few, each counting as its slowest rank. A ping-pong's is of one way.
  double take_turn(Pattern pattern, int bytes) {
    std::vector<double> seconds(bytes > static_cast<int>(kMiB) ? 3 : 15);
    for (double& taken : seconds) {
      const int call = static_cast<int>(++buffers_.calls);
      std::memset(buffers_.input.on_host(), mark(team_.rank(), call), uint64_t{2} * bytes);
      buffers_.input.upload(uint64_t{2} * bytes);
      const Clock::time_point start = team_.start_together();
      pattern == Pattern::ping_pong ? play_ping_pong(bytes) : exchange(pattern, bytes);
      taken = std::chrono::duration<double>(Clock::now() - start).count();
      if (pattern == Pattern::ping_pong) taken /= 2;
      if (name == "convoy" && on_gpu(buffers_.memory)) route = convoy_last_route();
      team_.barrier();
      check(pattern, bytes, call);
    }
    team_.keep_largest(seconds);
    return spread_of(seconds).median;
  }

  const std::string name;
  std::string route;
  bool is_right = true;

 private:
  template <class Function>
  Function* function(const char* profiling_name, Function* served) const {
    return name == "convoy" ? served : underneath<Function>(profiling_name);
  }
  static char mark(int rank, int call) { return static_cast<char>(call * 16 + rank); }
  int partner() const {
    return (team_.rank() ^ 1) < team_.ranks() ? team_.rank() ^ 1 : MPI_PROC_NULL;
  }

  char* input(uint64_t bytes) {
    if (name == "copy") buffers_.input.download(bytes);
    return name == "copy" ? buffers_.input.on_host() : buffers_.input.address();
  }
  char* output() const {
    return name == "copy" ? buffers_.output.on_host() : buffers_.output.address();
  }
  void deliver(uint64_t bytes) {
    if (name == "copy") buffers_.output.upload(bytes);
  }

  void play_ping_pong(int bytes) {
    for (const int sender : {0, 1}) {
      if (team_.rank() % 2 == sender) {
        send_(input(bytes), bytes, MPI_BYTE, partner(), 0, ring_);
      } else {
        receive_(output(), bytes, MPI_BYTE, partner(), 0, ring_, MPI_STATUS_IGNORE);
        deliver(bytes);
      }
    }
  }

  void exchange(Pattern pattern, int bytes) {
    const uint64_t both = uint64_t{2} * bytes;
    const char* sent = input(both);
    std::array<MPI_Request, 4> requests{};
    for (int side = 0; side < 2 && pattern == Pattern::halo; ++side) {
      const ptrdiff_t at = ptrdiff_t{side} * bytes;
      start_receive_(output() + at, bytes, MPI_BYTE, neighbours_[side], 1 - side, ring_,
                     &requests[side]);
      start_send_(sent + at, bytes, MPI_BYTE, neighbours_[side], side, ring_, &requests[2 + side]);
    }
    pattern == Pattern::halo
        ? wait_all_(requests.size(), requests.data(), MPI_STATUSES_IGNORE)
        : among_neighbours_(sent, bytes, MPI_BYTE, output(), bytes, MPI_BYTE, ring_);
    deliver(both);
  }

  void check(Pattern pattern, int bytes, int call) {
    const std::array senders =
        pattern == Pattern::ping_pong ? std::array{partner(), MPI_PROC_NULL} : neighbours_;
    buffers_.output.download(uint64_t{2} * bytes);
    const char* half = buffers_.output.on_host();
    for (const int sender : senders) {
      is_right &=
          sender == MPI_PROC_NULL || std::count(half, half + bytes, mark(sender, call)) == bytes;
      half += bytes;
    }
  }

  const Team& team_;
  Buffers& buffers_;
  MPI_Comm ring_ = MPI_COMM_NULL;
  std::array<int, 2> neighbours_{};
  decltype(&MPI_Send) send_ = function("PMPI_Send", MPI_Send);
  decltype(&MPI_Recv) receive_ = function("PMPI_Recv", MPI_Recv);
  decltype(&MPI_Isend) start_send_ = function("PMPI_Isend", MPI_Isend);
  decltype(&MPI_Irecv) start_receive_ = function("PMPI_Irecv", MPI_Irecv);
  decltype(&MPI_Waitall) wait_all_ = function("PMPI_Waitall", MPI_Waitall);
  decltype(&MPI_Neighbor_alltoall) among_neighbours_ =
      function("PMPI_Neighbor_alltoall", MPI_Neighbor_alltoall);
};

void time_case(const Team& team, std::deque<Messenger>& all, Pattern pattern, int bytes,
               int rounds) {
  std::vector<std::vector<double>> turns(all.size());
  for (Messenger& each : all) each.take_turn(pattern, bytes);
  for (int round = 0; round < rounds; ++round) {
    for (size_t turn = 0; turn < all.size(); ++turn) {
      const size_t i = (round + turn) % all.size();
      turns[i].push_back(all[i].take_turn(pattern, bytes));
    }
  }
  const char* what = kPatternNames[static_cast<size_t>(pattern)];
  for (size_t i = 0; i < all.size(); ++i) {
    team.together([&] {
      if (!all[i].is_right)
        fail(all[i].name, " gave a wrong result for a ", what, " of ", format_bytes(bytes));
    });
    if (!team.prints()) continue;
    std::vector<double> ratios = turns[i];
    for (int round = 0; round < rounds; ++round) ratios[round] /= turns[0][round];
    std::printf("%-18s %10s  %-10s %12.2f %7.2f  %s\n", what, format_bytes(bytes).c_str(),
                all[i].name.c_str(), 1e6 * spread_of(turns[i]).median, spread_of(ratios).median,
                all[i].route.c_str());
    std::fflush(stdout);
  }
}

}  // namespace

void time_messages(const Site& site, const Options& options) {
  if (site.team.prints()) {
    std::printf(
        "%s\nMedians of %d turns. A size is of one message. A ratio above 1 means that Convoy is "
        "faster.\n",
        site.describe().c_str(), options.rounds);
  }
  for (const Memory memory : options.memories) {
    const auto buffers = site.allocate(memory, 2 * options.sizes.back());
    std::deque<Messenger> all;
    all.emplace_back(site.team, "convoy", *buffers);
    if (mpi_takes(site, memory)) all.emplace_back(site.team, "mpi", *buffers);
    if (on_gpu(memory)) all.emplace_back(site.team, "copy", *buffers);
    if (site.team.prints()) {
      std::printf("\n%s memory\n%-18s %10s  %-10s %12s %7s  %s\n", name(memory), "case", "size",
                  "contender", "time us", "ratio", "route");
    }
    for (const Pattern pattern : {Pattern::ping_pong, Pattern::halo, Pattern::neighbours}) {
      for (const uint64_t bytes : options.sizes)
        time_case(site.team, all, pattern, static_cast<int>(bytes), options.rounds);
    }
  }
}

}  // namespace convoy::bench
