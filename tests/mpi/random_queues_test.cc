// Seeded programs of queued calls, which start and wait in any order that is correct MPI. Each must
// leave the same bytes as it does on host memory without a queue.
#include <cstring>
#include <map>
#include <numeric>
#include <random>

#include "tests/mpi/own_stream.h"
#include "tests/mpi/shape.h"

namespace test {
namespace {

enum class Kind : uint8_t { send, receive, allreduce, bcast, alltoall, alltoallv, barrier };

// One rank's part of a message or a collective. Places are in ints, within one array.
struct Part {
  Kind kind;
  Form form;
  int peer;  // or the root
  int tag;
  int ints;
  const Shape* shape;
  size_t input = 0;
  size_t output = 0;
  size_t end = 0;
};

class RandomProgram {
 public:
  RandomProgram(uint64_t seed, int rank, int ranks)
      : random_(seed), rank_(rank), ranks_(ranks), last_collective_(ranks) {
    constexpr int kOperations = 24;
    for (int now = 0; now < kOperations; ++now)
      below(4) == 0 ? add_collective(now) : add_message(now);
  }

  size_t ints() const { return ints_; }

  // After each wait, `copy` saves the result in `results` and spoils the input, as later work
  // might.
  using Copy = std::function<void(int* to, const int* from, size_t ints)>;
  void run(MPI_Comm comm, int* data, int* results, const int* junk, bool is_reference,
           const Copy& copy) const {
    std::vector<MPI_Request> requests(parts_.size(), MPI_REQUEST_NULL);
    const auto is_persistent = [&](size_t i) {
      return parts_[i].form == Form::persistent && !is_reference;
    };
    const auto finish = [&](size_t i) {
      const Part& part = parts_[i];
      copy(results + part.output, data + part.output, part.end - part.output);
      copy(data + part.input, junk, part.output - part.input);
      if (is_persistent(i)) MPI_Request_free(&requests[i]);
    };
    for (size_t i = 0; i < parts_.size(); ++i) {
      if (is_persistent(i)) call(parts_[i], Form::persistent, comm, data, &requests[i]);
    }
    for (const auto& [time, indices] : events_) {
      if (time.second) {
        std::vector<MPI_Request> some;
        for (const size_t i : indices) some.push_back(requests[i]);
        ASSERT_EQ(MPI_Waitall(static_cast<int>(some.size()), some.data(), MPI_STATUSES_IGNORE),
                  MPI_SUCCESS);
      }
      for (const size_t i : indices) {
        const bool blocks = parts_[i].form == Form::blocking;
        if (!time.second && is_persistent(i)) {
          ASSERT_EQ(MPI_Start(&requests[i]), MPI_SUCCESS);
        } else if (!time.second) {
          call(parts_[i], blocks ? Form::blocking : Form::nonblocking, comm, data, &requests[i]);
        }
        if (time.second || blocks) finish(i);
      }
    }
  }

 private:
  static constexpr int kSpread = 7;

  int below(size_t limit) { return static_cast<int>(random_() % limit); }
  int some_ints() {
    constexpr std::array kSizes = {0, 1, 1, 5, 80, 90, 700, 3000, 11000};
    return kCommonInts * kSizes[below(kSizes.size())];
  }
  Form some_form(bool may_block) {
    const int choice = below(may_block ? 3 : 2);
    return choice == 2 ? Form::blocking : choice == 1 ? Form::persistent : Form::nonblocking;
  }
  const Shape* some_shape() { return &shapes()[below(2) == 0 ? 0 : below(shapes().size())]; }

  // No wait comes before any start of its operation, so the order of these times has no deadlock.
  void add(int owner, Part part, int start, int last_start) {
    const int wait = last_start + below(kSpread);
    const int skew = below(4);
    if (owner != rank_) return;
    constexpr size_t kMargin = 8;
    const bool has_blocks = part.kind == Kind::alltoall || part.kind == Kind::alltoallv;
    const size_t span = 2 * kMargin + size_t{1} * part.ints / part.shape->ints() *
                                          part.shape->extent * (has_blocks ? ranks_ : 1);
    part.input = ints_ + skew;
    part.output = part.input + span;
    ints_ = part.end = part.output + span;
    events_[{start, false}].push_back(parts_.size());
    if (part.form != Form::blocking) events_[{wait, true}].push_back(parts_.size());
    parts_.push_back(part);
  }

  void add_message(int now) {
    const int from = below(ranks_);
    const int to = below(ranks_);
    const int tag = below(2);
    const int ints = some_ints();
    auto& [sent, received] = last_message_[{from, to, tag}];
    sent = std::max(sent, now + below(kSpread));
    received = std::max(received, now + below(kSpread));
    const int last = std::max(sent, received);
    add(from, {Kind::send, some_form(sent == last && from != to), to, tag, ints, some_shape()},
        sent, last);
    add(to,
        {Kind::receive, some_form(received == last && from != to), from, tag,
         ints + (below(3) == 0 ? some_ints() : 0), some_shape()},
        received, last);
  }

  void add_collective(int now) {
    const auto kind = static_cast<Kind>(static_cast<int>(Kind::allreduce) + below(5));
    const Form form = some_form(true);
    const int root = below(ranks_);
    const int ints = some_ints();
    for (int& start : last_collective_) start = std::max(start, now + below(kSpread));
    const int last = *std::max_element(last_collective_.begin(), last_collective_.end());
    for (int rank = 0; rank < ranks_; ++rank) {
      if (form == Form::blocking) last_collective_[rank] = last;
      add(rank, {kind, form, root, 0, ints, kind == Kind::bcast ? some_shape() : shapes().data()},
          last_collective_[rank], last);
    }
  }

  void call(const Part& part, Form form, MPI_Comm comm, int* data, MPI_Request* request) const {
    int* in = data + part.input + 8;
    int* out = data + part.output + 8;
    const int count = part.ints / part.shape->ints();
    MPI_Datatype type = part.shape->type;
    const Variant variant{form};
    int result = MPI_SUCCESS;
    if (part.kind <= Kind::receive) {
      const bool sends = part.kind == Kind::send;
      void* last = form == Form::blocking ? static_cast<void*>(MPI_STATUS_IGNORE) : request;
      result = call_by_name(variant.function(sends ? "send" : "recv"), sends ? in : out, count,
                            type, part.peer, part.tag, comm, last);
    } else if (part.kind == Kind::allreduce) {
      result = variant.call("allreduce", request, in, out, count, type, MPI_Op{MPI_BXOR}, comm);
    } else if (part.kind == Kind::bcast) {
      result = variant.call("bcast", request, rank_ == part.peer ? in : out, count, type, part.peer,
                            comm);
    } else if (part.kind == Kind::alltoall) {
      result = variant.call("alltoall", request, in, count, type, out, count, type, comm);
    } else if (part.kind == Kind::alltoallv) {
      std::vector<int>& counts = arrays_.emplace_back(size_t{2} * ranks_);
      for (int peer = 0; peer < ranks_; ++peer) {
        counts[peer] = count / (1 + (rank_ + peer) % 3);
        counts[ranks_ + peer] = peer * count;
      }
      result = variant.call("alltoallv", request, in, counts.data(), &counts[ranks_], type, out,
                            counts.data(), &counts[ranks_], type, comm);
    } else {
      result = variant.call("barrier", request, comm);
    }
    ASSERT_EQ(result, MPI_SUCCESS);
  }

  std::mt19937_64 random_;
  int rank_;
  int ranks_;
  std::vector<int> last_collective_;
  std::map<std::array<int, 3>, std::pair<int, int>> last_message_;
  std::vector<Part> parts_;
  std::map<std::pair<int, bool>, std::vector<size_t>>
      events_;  // by time, and whether they are waits
  size_t ints_ = 0;
  mutable std::vector<std::vector<int>> arrays_;
};

using RandomQueues = QueueTest;

TEST_F(RandomQueues, MatchTheirHostRuns) {
  for (int round = 0; round < env_number("TEST_ROUNDS", 12); ++round) {
    const uint64_t seed = 1000 * env_number("TEST_SEED", 1) + round;
    SCOPED_TRACE(text("program ", seed));
    const RandomProgram program(seed, rank, size);
    const size_t ints = program.ints() + 1;
    const std::vector junk(ints, -7);
    Buffer<int> data(Memory::device, ints);
    const Buffer<int> results(Memory::device, ints);
    const Buffer<int> junk_on_gpu(Memory::device, junk);
    const auto run_queued = [&] {
      program.run(comm, data.data(), results.data(), junk_on_gpu.data(), false,
                  [&](int* to, const int* from, size_t count) {
                    gpu().copy_in(stream, to, from, count * sizeof(int));
                  });
    };
    gpu().finish_all();
    void* graph = round % 2 == 1 ? gpu().capture(stream, run_queued) : nullptr;
    for (int run = 0; run < (graph != nullptr ? 2 : 1); ++run) {
      std::vector<int> expected_data(ints);
      std::vector<int> expected(ints);
      std::iota(expected_data.begin(), expected_data.end(), 10000000 * rank + 1234567 * run);
      data.set(expected_data);
      gpu().finish_all();
      graph != nullptr ? gpu().replay(graph, stream) : run_queued();
      program.run(MPI_COMM_WORLD, expected_data.data(), expected.data(), junk.data(), true,
                  [](int* to, const int* from, size_t count) { std::copy_n(from, count, to); });
      gpu().finish(stream);
      ASSERT_TRUE(same(results.get(), expected));
      ASSERT_TRUE(same(data.get(), expected_data));
    }
  }
  MPI_Barrier(comm);
  expect_queued();
}

}  // namespace
}  // namespace test
