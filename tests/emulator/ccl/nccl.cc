// A stand-in for libnccl and librccl, on whichever face of the emulator it is linked to. Its work
// sits in a stream and waits there for the other ranks, as theirs does. docs/internals/testing.md
// says what it enforces.
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <functional>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "tests/emulator/ccl/post.h"
#include "tests/emulator/control.h"

namespace emulator::ccl {
namespace {

// From nccl.h.
enum Result { kOk = 0, kSystemError = 2, kInvalidArgument = 4, kInvalidUsage = 5, kInProgress = 7 };
struct UniqueId {
  std::array<char, 128> bytes;
};
struct Config {
  size_t size;
  unsigned magic;
  unsigned version;
  int blocking;
};

void require(bool holds, const std::string& rule) {
  if (holds) return;
  std::fprintf(stderr, "emulator: violation: NCCL: %s\n", rule.c_str());
  std::abort();
}

template <class Visit>
void with_type(int type, const Visit& visit) {
  require(type >= 0 && type <= 8 && type != 6, "this type is not emulated");
  if (type == 0) visit(int8_t{});
  if (type == 1) visit(uint8_t{});
  if (type == 2) visit(int32_t{});
  if (type == 3) visit(uint32_t{});
  if (type == 4) visit(int64_t{});
  if (type == 5) visit(uint64_t{});
  if (type == 7) visit(float{});
  if (type == 8) visit(double{});
}

size_t bytes_of(size_t count, int type) {
  with_type(type, [&](auto zero) { count *= sizeof zero; });
  return count;
}

void fold(std::string& so_far, const std::string& next, int type, int op) {
  require(op >= 0 && op <= 3, "this op is not emulated");
  with_type(type, [&](auto a) {
    using T = decltype(a);
    using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
    for (size_t at = 0; at < next.size(); at += sizeof a) {
      T b;
      std::memcpy(&a, &so_far[at], sizeof a);
      std::memcpy(&b, &next[at], sizeof b);
      if (op == 0) a = static_cast<T>(static_cast<Wrapping>(a) + static_cast<Wrapping>(b));
      if (op == 1) a = static_cast<T>(static_cast<Wrapping>(a) * static_cast<Wrapping>(b));
      if (op >= 2) a = op == 2 ? std::max(a, b) : std::min(a, b);
      std::memcpy(&so_far[at], &a, sizeof a);
    }
  });
}

struct Comm;

// One collective or group. Each message starts with a line that both ends must agree on.
struct Exchange {
  struct Part {
    int peer;
    std::string heading;
    char* data;
    size_t bytes;
  };
  std::shared_ptr<Comm> comm;
  void* stream = nullptr;
  std::vector<Part> sends{};
  std::vector<Part> receives{};
  // Gets what has come, in place of its being stored.
  std::function<void(std::vector<std::string>&)> finish{};
  std::vector<std::string> arrived{};

  bool step();
};

struct Comm : std::enable_shared_from_this<Comm> {
  Comm(const std::string& folder, int rank, int ranks)
      : post(folder, rank), rank(rank), ranks(ranks) {}

  Post post;
  int rank;
  int ranks;
  int gpu = emulator_current_gpu();
  Result state = kInProgress;
  std::function<Result()> pending;  // what the state is waiting for
  bool aborted = false;
  int calls = 0;
};

std::set<std::shared_ptr<Comm>> communicators;
std::atomic<const Comm*> in_flight = nullptr;
std::atomic<int> exchanges_in_flight = 0;
thread_local int group_depth = 0;
thread_local std::unique_ptr<Exchange> group;

bool Exchange::step() {
  if (comm->aborted) return true;
  // The stream of a communicator that has failed never moves again.
  if (comm->state == kSystemError) return false;
  for (const Part& part : std::exchange(sends, {})) {
    std::string bytes(part.bytes, '\0');
    if (part.bytes > 0) emulator_copy(bytes.data(), part.data, part.bytes);
    comm->post.send(part.peer, part.heading + "\n" + bytes);
  }
  while (arrived.size() < receives.size()) {
    const Part& part = receives[arrived.size()];
    const std::optional<std::string> message = comm->post.receive(part.peer);
    if (!message) return false;
    const std::string heading = message->substr(0, message->find('\n'));
    require(heading == part.heading, "'" + heading + "' meets '" + part.heading + "'");
    arrived.push_back(message->substr(heading.size() + 1));
  }
  if (finish) {
    finish(arrived);
    return true;
  }
  for (size_t i = 0; i < receives.size(); ++i) {
    if (receives[i].bytes > 0)
      emulator_copy(receives[i].data, arrived[i].data(), receives[i].bytes);
  }
  return true;
}

void require_ready(const Comm& comm) {
  require(comm.state == kOk, "a communicator is used while it is busy or has failed");
  require(comm.gpu == emulator_current_gpu(), "another GPU is current");
}

void require_memory(const void* data, size_t bytes) {
  require(bytes == 0 || emulator_is_on_current_gpu(data, bytes), "a buffer is not on the GPU");
}

// It reaches the stream only when the caller has asked twice how it stands.
Result launch(std::unique_ptr<Exchange> exchange) {
  Comm& comm = *exchange->comm;
  require(exchanges_in_flight++ == 0 || in_flight == &comm, "two communicators are in use at once");
  in_flight = &comm;
  const char* last = std::getenv("EMULATOR_CCL_CALLS");
  const bool fails = last != nullptr && ++comm.calls > std::atoi(last);
  comm.state = kInProgress;
  // The communicator must not own itself.
  const std::weak_ptr<Comm> owner = std::exchange(exchange->comm, nullptr);
  comm.pending = [work = *exchange, owner, fails, asked = false]() mutable {
    if (!std::exchange(asked, true)) return kInProgress;
    Exchange queued = work;
    queued.comm = owner.lock();
    emulator_enqueue(work.stream, [queued] {
      ++exchanges_in_flight;
      return [own = queued]() mutable {
        if (!own.step()) return false;
        --exchanges_in_flight;
        return true;
      };
    });
    --exchanges_in_flight;
    return fails ? kSystemError : kOk;
  };
  return kInProgress;
}

// Every rank hears from every other, so that a difference between their calls always shows.
std::unique_ptr<Exchange> collective(Comm& comm, void* stream, const char* name,
                                     std::initializer_list<size_t> arguments) {
  require_ready(comm);
  require(group_depth == 0, "a collective in a group is not emulated");
  std::string heading = name;
  for (const size_t argument : arguments) heading += " " + std::to_string(argument);
  auto exchange = std::make_unique<Exchange>(Exchange{comm.shared_from_this(), stream});
  for (int peer = 0; peer < comm.ranks; ++peer)
    exchange->sends.push_back({peer, heading, nullptr, 0});
  exchange->receives = exchange->sends;
  return exchange;
}

// The smaller buffer must lie apart from the larger, or just where it would in place.
void require_apart_or_at(const void* whole, size_t whole_bytes, const void* part, size_t part_bytes,
                         size_t offset) {
  require_memory(whole, whole_bytes);
  require_memory(part, part_bytes);
  const auto* first = static_cast<const char*>(whole);
  const auto* second = static_cast<const char*>(part);
  require(part_bytes == 0 || second == first + offset || second + part_bytes <= first ||
              first + whole_bytes <= second,
          "the buffers overlap");
}

// `root` is -1 for all ranks, and `blocks` is 1 unless it scatters.
Result reduce(Comm& comm, const void* from, void* to, size_t count, int type, int op, int root,
              int blocks, void* stream) {
  const size_t bytes = bytes_of(count, type);
  const bool gets_result = root < 0 || root == comm.rank;
  const auto offset = [&](int rank) { return blocks == 1 ? 0 : rank * bytes; };
  require_apart_or_at(from, bytes * blocks, to, gets_result ? bytes : 0, offset(comm.rank));
  require(reinterpret_cast<uintptr_t>(from) % bytes_of(1, type) == 0, "a buffer is misaligned");
  auto exchange =
      collective(comm, stream, "reduce",
                 {count, size_t{1} * type, size_t{1} * op, size_t{1} + root, size_t{1} * blocks});
  for (Exchange::Part& part : exchange->sends) {
    part.data = const_cast<char*>(static_cast<const char*>(from)) + offset(part.peer);
    part.bytes = root < 0 || root == part.peer ? bytes : 0;
  }
  // From the last rank down, since the real ones promise no order.
  exchange->finish = [=](std::vector<std::string>& all) {
    for (size_t rank = all.size() - 1; rank-- > 0;) fold(all.back(), all[rank], type, op);
    if (gets_result && bytes > 0) emulator_copy(to, all.back().data(), bytes);
  };
  return launch(std::move(exchange));
}

Result add_to_group(Comm& comm, bool sends, const void* data, size_t bytes, int peer,
                    void* stream) {
  require_ready(comm);
  require_memory(data, bytes);
  require(group_depth > 0, "a message outside a group may wait for ever");
  if (peer < 0 || peer >= comm.ranks) return kInvalidArgument;
  if (!group) group = std::make_unique<Exchange>(Exchange{comm.shared_from_this(), stream});
  (sends ? group->sends : group->receives)
      .push_back({peer, "message " + std::to_string(bytes),
                  const_cast<char*>(static_cast<const char*>(data)), bytes});
  return kOk;
}

// Makes the communicator busy until every rank has said the same kind of thing.
void meet(Comm& comm, const std::string& own,
          const std::function<Result(std::set<std::string>&)>& judge) {
  for (int peer = 0; peer < comm.ranks; ++peer) comm.post.send(peer, own);
  comm.state = kInProgress;
  comm.pending = [&comm, judge, heard = std::set<std::string>(), next = 0]() mutable {
    for (; next < comm.ranks; ++next) {
      const std::optional<std::string> word = comm.post.receive(next);
      if (!word) return kInProgress;
      heard.insert(*word);
    }
    return judge(heard);
  };
}

Result drop(Comm* comm, bool aborting) {
  require(comm->gpu == emulator_current_gpu(), "another GPU is current");
  comm->aborted = true;
  comm->post.leave(aborting);
  require(communicators.erase(comm->shared_from_this()) == 1, "a communicator is destroyed twice");
  return kOk;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int emulator_ccl_communicators() { return static_cast<int>(communicators.size()); }

Result ncclGetVersion(int* version) {
  *version = 22809;
  return kOk;
}

const char* ncclGetErrorString(Result result) {
  return result == kSystemError ? "emulated system error" : "emulated error";
}

Result ncclGetUniqueId(UniqueId* id) {
  const std::string pattern = std::filesystem::temp_directory_path() / "emulated-nccl-XXXXXX";
  *id = {};
  pattern.copy(id->bytes.data(), id->bytes.size() - 1);
  return mkdtemp(id->bytes.data()) != nullptr ? kOk : kSystemError;
}

Result ncclCommInitRankConfig(Comm** made, int ranks, UniqueId id, int rank, Config* config) {
  if (config->magic != 0xcafebeef || config->size < sizeof(Config)) return kInvalidArgument;
  require(config->version >= 21400 && config->blocking == 0,
          "a blocking communicator cannot be aborted, and keeps MPI from progressing");
  require(emulator_current_gpu() >= 0, "no GPU is current");
  Comm& comm = **communicators.insert(std::make_shared<Comm>(id.bytes.data(), rank, ranks)).first;
  *made = &comm;
  const char* refusals = std::getenv("EMULATOR_REFUSE");
  if (refusals != nullptr && std::strstr(refusals, "ccl") != nullptr) {
    comm.pending = [] { return kSystemError; };
    return kInProgress;
  }
  std::array<char, 64> host{};
  gethostname(host.data(), host.size() - 1);
  meet(comm, host.data() + std::to_string(comm.gpu), [ranks](std::set<std::string>& gpus) {
    return static_cast<int>(gpus.size()) == ranks ? kOk : kInvalidUsage;
  });
  return kInProgress;
}

Result ncclCommGetAsyncError(Comm* comm, Result* state) {
  if (comm->state == kInProgress) comm->state = comm->pending();
  *state = comm->state;
  return kOk;
}

Result ncclCommFinalize(Comm* comm) {
  require_ready(*comm);
  meet(*comm, "finalize", [](std::set<std::string>& words) {
    require(words.size() == 1, "a communicator is finalized while a peer is still using it");
    return kOk;
  });
  comm->calls = -1;
  return kInProgress;
}

Result ncclCommDestroy(Comm* comm) {
  require(comm->state == kOk && comm->calls == -1, "destroying without finalizing may block");
  return drop(comm, false);
}

Result ncclCommAbort(Comm* comm) {
  if (comm->state == kInProgress && in_flight == comm && exchanges_in_flight > 0) {
    while (comm->pending() == kInProgress && comm->calls != -1) {
    }
  }
  return drop(comm, true);
}

Result ncclAllReduce(const void* from, void* to, size_t count, int type, int op, Comm* comm,
                     void* stream) {
  return reduce(*comm, from, to, count, type, op, -1, 1, stream);
}

Result ncclReduce(const void* from, void* to, size_t count, int type, int op, int root, Comm* comm,
                  void* stream) {
  return reduce(*comm, from, to, count, type, op, root, 1, stream);
}

Result ncclReduceScatter(const void* from, void* to, size_t count, int type, int op, Comm* comm,
                         void* stream) {
  return reduce(*comm, from, to, count, type, op, -1, comm->ranks, stream);
}

Result ncclBroadcast(const void* from, void* to, size_t count, int type, int root, Comm* comm,
                     void* stream) {
  const size_t bytes = bytes_of(count, type);
  require_apart_or_at(to, bytes, from, comm->rank == root ? bytes : 0, 0);
  auto exchange =
      collective(*comm, stream, "broadcast", {count, size_t{1} * type, size_t{1} * root});
  for (Exchange::Part& part : exchange->sends) {
    part.data = const_cast<char*>(static_cast<const char*>(from));
    part.bytes = comm->rank == root ? bytes : 0;
  }
  exchange->receives.at(root).data = static_cast<char*>(to);
  exchange->receives.at(root).bytes = bytes;
  return launch(std::move(exchange));
}

Result ncclAllGather(const void* from, void* to, size_t count, int type, Comm* comm, void* stream) {
  const size_t bytes = bytes_of(count, type);
  require_apart_or_at(to, bytes * comm->ranks, from, bytes, bytes * comm->rank);
  auto exchange = collective(*comm, stream, "allgather", {count, size_t{1} * type});
  for (int peer = 0; peer < comm->ranks; ++peer) {
    exchange->sends[peer].data = const_cast<char*>(static_cast<const char*>(from));
    exchange->receives[peer].data = static_cast<char*>(to) + peer * bytes;
    exchange->sends[peer].bytes = exchange->receives[peer].bytes = bytes;
  }
  return launch(std::move(exchange));
}

Result ncclSend(const void* data, size_t count, int type, int peer, Comm* comm, void* stream) {
  return add_to_group(*comm, true, data, bytes_of(count, type), peer, stream);
}

Result ncclRecv(void* data, size_t count, int type, int peer, Comm* comm, void* stream) {
  return add_to_group(*comm, false, data, bytes_of(count, type), peer, stream);
}

Result ncclGroupStart() {
  ++group_depth;
  return kOk;
}

Result ncclGroupEnd() {
  if (group_depth == 0) return kInvalidUsage;
  return --group_depth == 0 && group ? launch(std::move(group)) : kOk;
}
}
#pragma GCC visibility pop

}  // namespace emulator::ccl
