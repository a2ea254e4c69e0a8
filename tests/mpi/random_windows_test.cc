// Runs random one-sided programs. TEST_ROUNDS and TEST_SEED make a longer run.
#include <list>
#include <map>
#include <optional>
#include <set>

#include "tests/mpi/window.h"
#include "tests/mpi/window_program.h"

namespace test {
namespace {

// One rank's part in a round.
class WindowRun {
 public:
  WindowRun(const Window& window, RawBuffer& exposed, bool is_on_gpus, MPI_Comm comm)
      : window_(window), exposed_(exposed), is_on_gpus_(is_on_gpus), comm_(comm) {}

  void run(const WindowRound& round) {
    for (const Slice& slice : round.slices) {
      if (slice.target == rank_)
        exposed_.write(slice.offset, slice.filled(slice.seed).data(), slice.bytes());
    }
    synchronise(round);
    for (const Slice& slice : round.slices) {
      SCOPED_TRACE(describe(slice));
      const SliceAfterwards expected(slice);
      if (slice.target == rank_) {
        std::vector<char> found(slice.bytes());
        exposed_.read(slice.offset, found.data(), found.size());
        EXPECT_TRUE(same(found, expected.window));
      }
      for (size_t i = 0; i < slice.accesses.size(); ++i) {
        if (slice.accesses[i].origin != rank_) continue;
        EXPECT_TRUE(same(results_.at(&slice.accesses[i]).get(), expected.results[i]));
      }
    }
  }

  std::vector<std::string> routes;

 private:
  void synchronise(const WindowRound& round) {
    const MPI_Win window = window_.handle;
    std::set<int> origins;
    std::set<int> targets;
    for (const Slice& slice : round.slices) {
      for (const DrawnAccess& access : slice.accesses) {
        if (slice.target == rank_) origins.insert(access.origin);
        if (access.origin == rank_) targets.insert(slice.target);
      }
    }
    if (round.way == WayToSynchronise::fence) {
      MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
      access_all(round, std::nullopt);
      MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
      return;
    }
    if (round.way == WayToSynchronise::post_and_start) {
      MPI_Win_post(Group(comm_, {origins.begin(), origins.end()}).handle, 0, window);
      MPI_Win_start(Group(comm_, {targets.begin(), targets.end()}).handle, 0, window);
      access_all(round, std::nullopt);
      MPI_Win_complete(window);
      if (round.flushes) return static_cast<void>(MPI_Win_wait(window));
      for (int is_over = 0; is_over == 0;) MPI_Win_test(window, &is_over);
      return;
    }
    share_own_stores();
    if (round.way == WayToSynchronise::lock_all) {
      MPI_Win_lock_all(0, window);
      access_all(round, std::nullopt);
      if (round.flushes) MPI_Win_flush_all(window);
      MPI_Win_unlock_all(window);
    } else {
      for (const int target : targets) {
        MPI_Win_lock(round.flushes ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, target, 0, window);
        access_all(round, target);
        if (round.flushes) MPI_Win_flush_local(target, window);
        MPI_Win_unlock(target, window);
      }
    }
    MPI_Barrier(comm_);
    share_own_stores();
  }

  void share_own_stores() const {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank_, 0, window_.handle);
    MPI_Win_unlock(rank_, window_.handle);
    MPI_Barrier(comm_);
  }

  void access_all(const WindowRound& round, std::optional<int> target) {
    std::vector<MPI_Request> requests;
    for (const Slice& slice : round.slices) {
      for (const DrawnAccess& access : slice.accesses) {
        if (access.origin != rank_ || target.value_or(slice.target) != slice.target) continue;
        make(slice, access, requests.emplace_back(MPI_REQUEST_NULL));
        if (requests.back() == MPI_REQUEST_NULL) requests.pop_back();
        routes.push_back(last_route());
      }
    }
    if (!requests.empty()) complete(requests, completion_number(round.slices[0].seed));
  }

  void make(const Slice& slice, const DrawnAccess& access, MPI_Request& request) {
    const auto memory = [&](int i) { return is_on_gpus_ ? access.memories[i] : Memory::host; };
    char* sent = sent_.emplace_back(memory(0), slice.filled(access.seed)).data();
    char* result = results_.try_emplace(&access, memory(1), slice.filled(access.seed + 1))
                       .first->second.data();
    const MPI_Datatype element = slice.number.type;
    const MPI_Win window = window_.handle;
    const int target = slice.target;
    const MPI_Aint at = window_.at(target, static_cast<MPI_Aint>(slice.offset));
    const MPI_Op op = access.only_fetches ? MPI_NO_OP : slice.op;
    if (access.call == OneSidedCall::fetch_and_op)
      return static_cast<void>(MPI_Fetch_and_op(sent, result, element, target, at, op, window));
    if (access.call == OneSidedCall::swap) {
      return static_cast<void>(MPI_Compare_and_swap(sent, sent + slice.number.bytes, result,
                                                    element, target, at, window));
    }
    auto [sent_count, sent_type] = access.spacings[0].describe(element, slice.pairs);
    auto [result_count, result_type] = access.spacings[1].describe(element, slice.pairs);
    auto [count, type] = slice.spacing.describe(element, slice.pairs);
    const auto call = [&](const char* name, auto... arguments) {
      const std::string capital = text("MPI_", static_cast<char>(std::toupper(*name)), name + 1);
      access.has_request ? call_by_name(text("MPI_R", name), arguments..., window, &request)
                         : call_by_name(capital, arguments..., window);
    };
    if (access.call == OneSidedCall::put)
      call("put", sent, sent_count, sent_type, target, at, count, type);
    if (access.call == OneSidedCall::get)
      call("get", result, result_count, result_type, target, at, count, type);
    if (access.call == OneSidedCall::accumulate)
      call("accumulate", sent, sent_count, sent_type, target, at, count, type, slice.op);
    if (access.call == OneSidedCall::get_accumulate) {
      call("get_accumulate", sent, sent_count, sent_type, result, result_count, result_type, target,
           at, count, type, op);
    }
    for (MPI_Datatype* made : {&sent_type, &result_type, &type}) {
      if (*made != element) MPI_Type_free(made);
    }
  }

  const Window& window_;
  RawBuffer& exposed_;
  bool is_on_gpus_;
  MPI_Comm comm_;
  int rank_ = rank_in(comm_);
  std::list<Buffer<char>> sent_;
  std::map<const DrawnAccess*, Buffer<char>> results_;
};

class RandomWindows : public MpiTest {
 protected:
  // Open MPI 4.1 gets all but tame programs wrong in its own windows, or crashes.
  void run(Window::Flavor flavor, Memory memory, bool is_on_gpus, bool mpi_moves_data) {
    const int seed = env_number("TEST_SEED", 1) + 1000 * ++runs;
    WindowProgram program(size, seed, mpi_moves_data && mpi_is_open_mpi());
    RawBuffer exposed(memory, kWindowBytes);
    const Window window(flavor, exposed, kWindowBytes, comm);
    for (int i = 0; i < env_number("TEST_ROUNDS", 8); ++i) {
      const WindowRound round = program.draw_round();
      SCOPED_TRACE(text("seed ", seed, ", round ", i, ", way ", static_cast<int>(round.way)));
      WindowRun own(window, exposed, is_on_gpus, comm);
      own.run(round);
      routes.insert(own.routes.begin(), own.routes.end());
    }
  }

  int runs = 0;
  std::set<std::string> routes;
};

// The first run holds the expected results to MPI's own. Some rank must have taken TEST_ROUTE.
TEST_F(RandomWindows, GiveTheSameBytesAsOnTheHost) {
  use_own_gpu();
  run(Window::Flavor::created, Memory::host, false, true);
  const bool has_shadows = env_number("TEST_ACTIVE_TARGETS", 0) != 0;
  for (const Window::Flavor flavor : Window::kFlavors) {
    run(flavor, usual_memory(), true, has_shadows);
    run(flavor, rank == size - 1 ? Memory::host : usual_memory(), true,
        has_shadows || flavor == Window::Flavor::dynamic);
  }
  const char* route = std::getenv("TEST_ROUTE");
  auto taken = static_cast<int>(routes.count(route != nullptr ? route : "engine map over gpu"));
  MPI_Allreduce(MPI_IN_PLACE, &taken, 1, MPI_INT, MPI_MAX, comm);
  EXPECT_EQ(taken, 1) << testing::PrintToString(routes);
}

}  // namespace
}  // namespace test
