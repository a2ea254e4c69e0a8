// Messages of every size, mode and memory, received in every way. It prints a digest of their bytes
// and statuses, which must be that of a run on host memory without Convoy. TEST_SEED and
// TEST_MESSAGES make another or a longer run.
#include <deque>
#include <random>
#include <thread>

#include "tests/mpi/forms.h"

namespace test {
namespace {

// One thread's.
class Correspondence {
 public:
  Correspondence(MPI_Comm comm, uint64_t seed)
      : rank_(rank_in(comm)), shared_(seed), own_(convoy::mix(seed, rank_)) {
    for (MPI_Comm& each : comms_) {
      MPI_Comm_dup(comm, &each);
      MPI_Comm_set_errhandler(each, MPI_ERRORS_RETURN);
    }
  }
  ~Correspondence() {
    for (MPI_Comm& each : comms_) MPI_Comm_free(&each);
  }
  Correspondence(const Correspondence&) = delete;
  Correspondence& operator=(const Correspondence&) = delete;

  void run(int messages) {
    for (int round = 0; messages > 0; ++round) {
      draw_round(round);
      messages -= static_cast<int>(letters_.size());
      play_round();
    }
  }

  uint64_t digest = 0;
  int pulled = 0;

 private:
  enum class Way : uint8_t { recv, irecv, persistent, probe, iprobe, mprobe, improbe };
  struct Letter {
    int from, to, tag, bytes, room;
    MPI_Comm comm;
    Way way;
    bool any_tag, any_source;
    int mode;
    std::unique_ptr<Buffer<char>> sent, received;
    MPI_Request sending = MPI_REQUEST_NULL, receiving = MPI_REQUEST_NULL;
    MPI_Status status{};
    int error = MPI_SUCCESS;
  };

  int shared(int choices) { return static_cast<int>(shared_() % choices); }
  Memory own_memory() {
    return on_gpu(usual_memory()) && own_() % 5 != 0 ? Memory::device : Memory::host;
  }
  static std::vector<char> contents(const Letter& letter) {
    std::vector<char> all(letter.bytes);
    for (int i = 0; i < letter.bytes; i += 61)
      all[i] = static_cast<char>(i + letter.bytes + letter.mode);
    return all;
  }

  void draw_round(int round) {
    const int size = size_of(comms_[0]);
    has_one_sender_ = shared(2) == 0;
    const int sender = shared(size);
    letters_.clear();
    for (int count = 1 + shared(8); count > 0; --count) {
      Letter& letter = letters_.emplace_back();
      letter.from = has_one_sender_ ? sender : shared(size);
      letter.to = shared(size);
      letter.comm = comms_[shared(2)];
      letter.tag = round % 10000 * 2 + shared(2);
      const int large = shared(100) == 0 ? 3 << 20 : 65536 + 1024 * shared(4);
      letter.bytes = std::array{0, 1 + shared(5000), 3360, large, large, large, large}[shared(7)];
      letter.way = static_cast<Way>(shared(7));
      // Open MPI frees a persistent request that fails, and cannot truncate a message to self.
      const bool is_cut = letter.way <= Way::irecv && letter.bytes > 8192 &&
                          letter.from != letter.to && shared(16) == 0 &&
                          env_number("TEST_TRUNCATES", 1) != 0;
      letter.room =
          is_cut ? letter.bytes - 1 - shared(60000) : letter.bytes + shared(2) * shared(70000);
      letter.any_tag = shared(3) == 0;
      letter.any_source = has_one_sender_ && shared(2) == 0;
      letter.mode = shared(4);
    }
  }

  // It may block where the receiver sends nothing.
  void send(Letter& letter) {
    letter.sent = std::make_unique<Buffer<char>>(own_memory(), contents(letter));
    const bool may_block = has_one_sender_ && letter.to != rank_;
    const char* name = std::array{"MPI_Isend", "MPI_Issend", "MPI_Send_init",
                                  may_block ? "MPI_Send" : "MPI_Isend"}[letter.mode];
    call_by_name(name, letter.sent->data(), letter.bytes, MPI_CHAR, letter.to, letter.tag,
                 letter.comm, &letter.sending);
    if (letter.mode == 2) MPI_Start(&letter.sending);
  }

  void receive(Letter& letter) {
    letter.received = std::make_unique<Buffer<char>>(own_memory(), letter.room, -1);
    char* data = letter.received->data();
    const int source = letter.any_source ? MPI_ANY_SOURCE : letter.from;
    const int tag = letter.any_tag ? MPI_ANY_TAG : letter.tag;
    MPI_Message matched = MPI_MESSAGE_NULL;
    MPI_Status probed{};
    if (letter.way == Way::probe) MPI_Probe(source, tag, letter.comm, &probed);
    if (letter.way == Way::mprobe) MPI_Mprobe(source, tag, letter.comm, &matched, &probed);
    for (int found = 0; found == 0 && (letter.way == Way::iprobe || letter.way == Way::improbe);
         std::this_thread::yield()) {
      letter.way == Way::iprobe ? MPI_Iprobe(source, tag, letter.comm, &found, &probed)
                                : MPI_Improbe(source, tag, letter.comm, &found, &matched, &probed);
    }
    if (letter.way >= Way::probe) check(letter, probed);

    if (letter.way == Way::recv || letter.way == Way::iprobe) {
      letter.error =
          MPI_Recv(data, letter.room, MPI_CHAR, source, tag, letter.comm, &letter.status);
    } else if (letter.way == Way::mprobe) {
      MPI_Imrecv(data, letter.room, MPI_CHAR, &matched, &letter.receiving);
    } else if (letter.way == Way::improbe) {
      MPI_Mrecv(data, letter.room, MPI_CHAR, &matched, &letter.status);
    } else if (letter.way == Way::persistent) {
      MPI_Recv_init(data, letter.room, MPI_CHAR, source, tag, letter.comm, &letter.receiving);
      MPI_Start(&letter.receiving);
    } else {
      MPI_Irecv(data, letter.room, MPI_CHAR, source, tag, letter.comm, &letter.receiving);
    }
  }

  void check(const Letter& letter, const MPI_Status& status) {
    int bytes = 0;
    MPI_Get_count(&status, MPI_CHAR, &bytes);
    EXPECT_EQ(std::tuple(status.MPI_SOURCE, status.MPI_TAG, bytes),
              std::tuple(letter.from, letter.tag, letter.bytes));
    for (const int part : {status.MPI_SOURCE, status.MPI_TAG, bytes})
      digest = convoy::mix(digest, part);
  }

  void finish_receive(Letter& letter) {
    if (letter.receiving != MPI_REQUEST_NULL) {
      letter.error = MPI_Wait(&letter.receiving, &letter.status);
      if (letter.receiving != MPI_REQUEST_NULL) MPI_Request_free(&letter.receiving);
    }
    MPI_Error_class(letter.error, &letter.error);
    digest = convoy::mix(digest, letter.error);
    ASSERT_EQ(letter.error, letter.room < letter.bytes ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    if (letter.error != MPI_SUCCESS) return;
    check(letter, letter.status);
    std::vector<char> expected = contents(letter);
    expected.resize(letter.room, -1);
    const std::vector<char> got = letter.received->get();
    EXPECT_TRUE(got == expected) << same(got, expected).message();
    digest = convoy::mix(digest, std::hash<std::string_view>()({got.data(), got.size()}));
  }

  void play_round() {
    constexpr int kUnusedTag = 30000;
    const Buffer<char> unused(own_memory(), 70000);
    MPI_Request cancelled = MPI_REQUEST_NULL;
    MPI_Irecv(unused.data(), unused.count(), MPI_CHAR, MPI_ANY_SOURCE, kUnusedTag, comms_[0],
              &cancelled);
    for (Letter& letter : letters_) {
      if (letter.from == rank_) send(letter);
    }
    for (Letter& letter : letters_) {
      if (letter.to == rank_) receive(letter);
    }
    MPI_Cancel(&cancelled);
    complete(cancelled);
    for (Letter& letter : letters_) {
      if (letter.sending == MPI_REQUEST_NULL) continue;
      complete(letter.sending, own_() % 2 == 0 ? Completion::wait : Completion::wait_some);
      pulled += letter.bytes > 5000 && last_route() == "engine pull over gpu" ? 1 : 0;
      if (letter.sending != MPI_REQUEST_NULL) MPI_Request_free(&letter.sending);
    }
    for (Letter& letter : letters_) {
      if (letter.to == rank_) finish_receive(letter);
    }
    MPI_Barrier(comms_[0]);
  }

  int rank_;
  std::mt19937_64 shared_;
  std::mt19937_64 own_;
  std::array<MPI_Comm, 2> comms_{};
  std::deque<Letter> letters_;
  bool has_one_sender_ = false;
};

using RandomMessages = MpiTest;

TEST_F(RandomMessages, ArriveAsMpiDefines) {
  // MPICH 4.0 raises a truncation there.
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  if (on_gpu(usual_memory())) use_own_gpu();
  const int threads = 1 + env_number("TEST_THREADS", 0);
  const int messages = env_number("TEST_MESSAGES", 1000);
  std::deque<Correspondence> all;
  for (int i = 0; i < threads; ++i) all.emplace_back(comm, env_number("TEST_SEED", 1) + i);
  std::thread second;
  if (threads > 1) second = std::thread([&] { all[1].run(messages / threads); });
  all[0].run(messages / threads);
  if (threads > 1) second.join();

  std::array<uint64_t, 2> sums{};
  for (const Correspondence& each : all) sums = {sums[0] + each.digest, sums[1] + each.pulled};
  MPI_Allreduce(MPI_IN_PLACE, sums.data(), 2, MPI_UINT64_T, MPI_SUM, comm);
  if (rank == 0) std::printf("digest %lx\n%lu pulled\n", sums[0], sums[1]);
  // Those to self at least.
  EXPECT_GE(sums[1], on_gpu(usual_memory()) ? messages / 50 : 0);
}

}  // namespace
}  // namespace test
