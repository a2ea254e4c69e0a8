// Messages of every size, type, mode and memory, received in every way. It prints a digest of their
// bytes and statuses, which must be that of a run on host memory without Convoy. TEST_SEED and
// TEST_MESSAGES make another or a longer run.
#include <deque>
#include <random>
#include <thread>

#include "tests/mpi/forms.h"

namespace test {
namespace {

// An int and a double, with a gap between them.
constexpr int kStructExtent = 16;
constexpr int kStructBytes = 12;

// One thread's.
class Correspondence {
 public:
  Correspondence(MPI_Comm comm, uint64_t seed)
      : rank_(rank_in(comm)), shared_(seed), own_(convoy::mix(seed, rank_)) {
    MPI_Comm_dup(comm, &parent_);
    MPI_Comm_set_errhandler(parent_, MPI_ERRORS_RETURN);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Comm_idup(parent_, comms_.data(), &request);
    complete(request);
    MPI_Comm_dup(parent_, &comms_[1]);
    const std::array lengths = {1, 1};
    const std::array<MPI_Aint, 2> places = {0, 8};
    const std::array<MPI_Datatype, 2> parts = {MPI_INT, MPI_DOUBLE};
    MPI_Type_create_struct(2, lengths.data(), places.data(), parts.data(), &struct_);
    MPI_Type_commit(&struct_);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, receive_while_freeing, &key_, this);
  }
  ~Correspondence() {
    for (MPI_Comm& each : comms_) MPI_Comm_free(&each);
    MPI_Comm_free(&parent_);
    MPI_Comm_free_keyval(&key_);
    MPI_Type_free(&struct_);
  }
  Correspondence(const Correspondence&) = delete;
  Correspondence& operator=(const Correspondence&) = delete;

  void run(int messages) {
    for (int round = 0; messages > 0; ++round) {
      draw_round(round);
      messages -= static_cast<int>(letters_.size());
      play_round();
      if (shared(8) == 0) replace_round_the_ring();
    }
  }

  uint64_t digest = 0;
  int pulled = 0;
  int linked = 0;  // to another node

 private:
  enum class Way : uint8_t { recv, irecv, persistent, freed, probe, iprobe, mprobe, improbe };
  enum class Turn : uint8_t { usual, new_info, in_destructor, by_threads };
  struct Letter {
    int from, to, tag, count, room;
    bool is_struct;
    MPI_Comm comm;
    Way way;
    bool any_tag, any_source;
    int mode;
    std::unique_ptr<Buffer<char>> sent, received;
    MPI_Request sending = MPI_REQUEST_NULL, receiving = MPI_REQUEST_NULL;
    MPI_Status status{};
    int error = MPI_SUCCESS;

    int extent() const { return is_struct ? kStructExtent : 1; }
    int bytes() const { return count * (is_struct ? kStructBytes : 1); }
  };

  int shared(int choices) { return static_cast<int>(shared_() % choices); }
  int own(int choices) { return static_cast<int>(own_() % choices); }
  Memory own_memory() {
    return own(5) != 0 && on_gpu(usual_memory()) ? Memory::device : Memory::host;
  }
  MPI_Datatype type_of(const Letter& letter) const { return letter.is_struct ? struct_ : MPI_CHAR; }
  static std::vector<char> contents(const Letter& letter, char gap) {
    std::vector<char> all(static_cast<size_t>(letter.count) * letter.extent());
    for (size_t i = 0; i < all.size(); i += 61)
      all[i] = static_cast<char>(i + letter.count + letter.mode);
    for (size_t i = 4; i < all.size() && letter.is_struct; i += kStructExtent)
      std::fill_n(&all[i], 4, gap);
    return all;
  }

  void draw_round(int round) {
    const int size = size_of(parent_);
    const int turn = shared(24);
    turn_ = turn < 4 ? static_cast<Turn>(turn) : Turn::usual;
    if (turn_ == Turn::by_threads && env_number("TEST_THREADS", 0) == 0) turn_ = Turn::usual;
    has_one_sender_ = shared(2) == 0 || turn_ == Turn::by_threads;
    const int sender = shared(size);
    letters_.clear();
    for (int count = 1 + shared(8); count > 0; --count) {
      Letter& letter = letters_.emplace_back();
      letter.from = has_one_sender_ ? sender : shared(size);
      letter.to = shared(size);
      letter.comm = comms_[turn_ >= Turn::in_destructor ? 1 : shared(2)];
      letter.tag = round % 10000 * 2 + shared(2);
      letter.is_struct = shared(6) == 0 && turn_ != Turn::by_threads;
      const int large = shared(60) == 0 ? (3 << 20) + shared(9) : 65548 + 1024 * shared(4);
      const int bytes = std::array{
          0, 1 + shared(16), 1 + shared(8000), 1 + shared(50000), large, large, large}[shared(7)];
      letter.count = letter.is_struct ? bytes / kStructBytes : bytes;
      letter.way = static_cast<Way>(shared(8));
      if (letter.way == Way::freed && turn_ == Turn::in_destructor) letter.way = Way::irecv;
      // Open MPI frees a persistent request that fails, and cannot truncate a message to self.
      const bool is_cut = letter.way <= Way::irecv && letter.count > 65536 && !letter.is_struct &&
                          letter.from != letter.to && shared(16) == 0 && turn_ == Turn::usual &&
                          env_number("TEST_TRUNCATES", 1) != 0;
      letter.room = is_cut ? letter.count - 1 - shared(60000)
                           : letter.count + shared(2) * shared(70000) / letter.extent();
      letter.any_tag = shared(3) == 0;
      letter.any_source = has_one_sender_ && shared(2) == 0;
      letter.mode = shared(4);
      // The sender then knows that the message has been received.
      if (letter.way == Way::freed) letter.mode = 1;
    }
  }

  // It may block where the receiver sends nothing.
  void send(Letter& letter) {
    letter.sent = std::make_unique<Buffer<char>>(own_memory(), contents(letter, 5));
    if (letter.mode != 2) start_sends();
    const bool may_block = has_one_sender_ && letter.to != rank_ && turn_ != Turn::new_info;
    const char* name = std::array{"MPI_Isend", "MPI_Issend", "MPI_Send_init",
                                  may_block ? "MPI_Send" : "MPI_Isend"}[letter.mode];
    call_by_name(name, letter.sent->data(), letter.count, type_of(letter), letter.to, letter.tag,
                 letter.comm, &letter.sending);
    if (letter.mode == 2) unstarted_.push_back(&letter);
  }

  // Those that follow each other are started in one call. The MPIs keep their order.
  void start_sends() {
    std::vector<MPI_Request> requests;
    requests.reserve(unstarted_.size());
    for (const Letter* letter : unstarted_) requests.push_back(letter->sending);
    if (requests.size() == 1) MPI_Start(requests.data());
    if (requests.size() > 1) MPI_Startall(static_cast<int>(requests.size()), requests.data());
    for (size_t i = 0; i < requests.size(); ++i) unstarted_[i]->sending = requests[i];
    unstarted_.clear();
  }

  void replace_round_the_ring() {
    const int size = size_of(parent_);
    const int count = std::array{1, 3000, 70000, 700000}[shared(4)];
    const Buffer<char> data(own_memory(), count, static_cast<char>(rank_ + count));
    const int from = (rank_ + size - 1) % size;
    MPI_Sendrecv_replace(data.data(), count, MPI_CHAR, (rank_ + 1) % size, 0, from, 0, parent_,
                         MPI_STATUS_IGNORE);
    EXPECT_TRUE(data.get() == std::vector(count, static_cast<char>(from + count)));
  }

  void receive(Letter& letter) {
    letter.received =
        std::make_unique<Buffer<char>>(own_memory(), letter.room * letter.extent(), -1);
    char* data = letter.received->data();
    MPI_Datatype type = type_of(letter);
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
      letter.error = MPI_Recv(data, letter.room, type, source, tag, letter.comm, &letter.status);
    } else if (letter.way == Way::mprobe) {
      MPI_Imrecv(data, letter.room, type, &matched, &letter.receiving);
    } else if (letter.way == Way::improbe) {
      MPI_Mrecv(data, letter.room, type, &matched, &letter.status);
    } else if (letter.way == Way::persistent) {
      MPI_Recv_init(data, letter.room, type, source, tag, letter.comm, &letter.receiving);
      MPI_Start(&letter.receiving);
    } else {
      MPI_Irecv(data, letter.room, type, source, tag, letter.comm, &letter.receiving);
      if (letter.way == Way::freed) MPI_Request_free(&letter.receiving);
    }
  }

  void receive_all() {
    for (Letter& letter : letters_) {
      if (letter.to == rank_) receive(letter);
    }
  }

  // In any way, but for one that fails.
  void complete_receives() {
    std::vector<Letter*> pending;
    std::vector<MPI_Request> requests;
    for (Letter& letter : letters_) {
      if (letter.receiving == MPI_REQUEST_NULL || letter.room < letter.count) continue;
      pending.insert(pending.begin() + own(static_cast<int>(pending.size()) + 1), &letter);
    }
    requests.reserve(pending.size());
    for (const Letter* letter : pending) requests.push_back(letter->receiving);
    const std::vector<MPI_Status> statuses = complete(requests, completion_number(own_()));
    for (size_t i = 0; i < pending.size(); ++i) {
      pending[i]->status = statuses[i];
      pending[i]->receiving = MPI_REQUEST_NULL;
      if (requests[i] != MPI_REQUEST_NULL) MPI_Request_free(&requests[i]);
    }
    for (Letter& letter : letters_) {
      if (letter.receiving != MPI_REQUEST_NULL)
        letter.error = MPI_Wait(&letter.receiving, &letter.status);
    }
  }

  void complete_sends() {
    for (Letter& letter : letters_) {
      if (letter.sending == MPI_REQUEST_NULL) continue;
      complete(letter.sending, own(2) == 0 ? Completion::wait : Completion::wait_some);
      pulled += letter.bytes() > 65536 && last_route() == "engine pull over gpu" ? 1 : 0;
      linked += letter.bytes() > 65536 && last_route().find("engine pull over pinned") == 0 ? 1 : 0;
      if (letter.sending != MPI_REQUEST_NULL) MPI_Request_free(&letter.sending);
    }
  }

  static int receive_while_freeing(MPI_Comm /*comm*/, int /*key*/, void* /*value*/, void* self) {
    auto& own = *static_cast<Correspondence*>(self);
    own.receive_all();
    own.complete_receives();
    own.complete_sends();
    return MPI_SUCCESS;
  }

  // Any thread may get any message, so they are told apart by their contents.
  void receive_by_threads() {
    std::vector<std::vector<char>> expected;
    for (const Letter& letter : letters_) {
      if (letter.to == rank_) expected.push_back(contents(letter, 0));
    }
    std::vector<std::vector<char>> got(expected.size());
    std::vector<std::thread> threads;
    threads.reserve(got.size());
    for (std::vector<char>& each : got) {
      threads.emplace_back([&, memory = own_memory()] {
        if (on_gpu(memory)) use_own_gpu();
        MPI_Message matched = MPI_MESSAGE_NULL;
        MPI_Status status{};
        int bytes = 0;
        MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, comms_[1], &matched, &status);
        MPI_Get_count(&status, MPI_CHAR, &bytes);
        const Buffer<char> room(memory, bytes, -1);
        EXPECT_EQ(MPI_Mrecv(room.data(), bytes, MPI_CHAR, &matched, &status), MPI_SUCCESS);
        each = room.get();
      });
    }
    for (std::thread& thread : threads) thread.join();
    EXPECT_TRUE(std::is_permutation(got.begin(), got.end(), expected.begin()));
  }

  // On some ranks, while messages are on their way. Later receives may be longer than their
  // messages all the same, which no MPI minds.
  void change_info() {
    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    if (own(4) == 0) MPI_Info_set(info, "mpi_assert_exact_length", "true");
    MPI_Info_set(info, "convoy_stream", "default");
    MPI_Info_set(info, "convoy_timeout", shared(2) == 0 ? "200" : "0");
    MPI_Comm_set_info(comms_[1], info);
    MPI_Info_free(&info);
  }

  void check(const Letter& letter, const MPI_Status& status) {
    int count = 0;
    MPI_Get_count(&status, type_of(letter), &count);
    EXPECT_EQ(std::tuple(status.MPI_SOURCE, status.MPI_TAG, count),
              std::tuple(letter.from, letter.tag, letter.count));
    for (const int part : {status.MPI_SOURCE, status.MPI_TAG, count})
      digest = convoy::mix(digest, part);
  }

  // MPICH 5 completes a synchronous send at its match, also without Convoy. The data of a freed
  // receive then takes further calls to arrive.
  void await_contents(const Letter& letter, const std::vector<char>& expected) const {
    const double limit = MPI_Wtime() + 20;
    for (int found = 0; letter.received->get() != expected && MPI_Wtime() < limit;)
      MPI_Iprobe(rank_, 0, parent_, &found, MPI_STATUS_IGNORE);
  }

  void check_received(Letter& letter) {
    MPI_Error_class(letter.error, &letter.error);
    digest = convoy::mix(digest, letter.error);
    ASSERT_EQ(letter.error, letter.room < letter.count ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
    if (letter.error != MPI_SUCCESS) return;
    if (letter.way != Way::freed) check(letter, letter.status);
    std::vector<char> expected = contents(letter, -1);
    expected.resize(letter.received->count(), -1);
    if (letter.way == Way::freed && MPI_VERSION >= 5) await_contents(letter, expected);
    const std::vector<char> got = letter.received->get();
    EXPECT_TRUE(got == expected) << same(got, expected).message();
    digest = convoy::mix(digest, std::hash<std::string_view>()({got.data(), got.size()}));
  }

  void play_round() {
    constexpr int kUnusedTag = 30000;
    const Buffer<char> unused(own_memory(), 70000);
    MPI_Request cancelled = MPI_REQUEST_NULL;
    MPI_Irecv(unused.data(), unused.count(), MPI_CHAR, own(2) == 0 ? MPI_ANY_SOURCE : rank_,
              kUnusedTag, comms_[0], &cancelled);
    for (Letter& letter : letters_) {
      if (letter.from == rank_) send(letter);
    }
    start_sends();
    if (turn_ == Turn::new_info) change_info();
    if (turn_ == Turn::in_destructor) {
      MPI_Comm_set_attr(comms_[1], key_, nullptr);
      // MPICH puts the destructors off for as long as this rank has a request on it.
      const bool sends = std::any_of(letters_.begin(), letters_.end(),
                                     [&](const Letter& letter) { return letter.from == rank_; });
      if (sends) MPI_Comm_delete_attr(comms_[1], key_);
      MPI_Comm_free(&comms_[1]);
      MPI_Comm_dup(parent_, &comms_[1]);
    } else if (turn_ == Turn::by_threads) {
      receive_by_threads();
    } else {
      receive_all();
    }
    MPI_Cancel(&cancelled);
    complete(cancelled, completion_number(own_()));
    if (own(2) == 0) complete_receives();
    complete_sends();
    complete_receives();
    int word = 0;
    shared(2) == 0 ? MPI_Barrier(comms_[0])
                   : MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, comms_[0]);
    // Over TCP, the end of a large message may still be in its socket when its send is complete. A
    // freed receive has it only once a later word has come the same way.
    const int size = env_number("TEST_LINKS", 0) != 0 ? size_of(parent_) : 0;
    for (int step = 1; step < size; ++step) {
      MPI_Sendrecv(&step, 1, MPI_INT, (rank_ + step) % size, 1, &word, 1, MPI_INT,
                   (rank_ + size - step) % size, 1, parent_, MPI_STATUS_IGNORE);
    }
    for (Letter& letter : letters_) {
      if (letter.received) check_received(letter);
    }
  }

  int rank_;
  std::mt19937_64 shared_;
  std::mt19937_64 own_;
  MPI_Comm parent_ = MPI_COMM_NULL;
  std::array<MPI_Comm, 2> comms_{};
  MPI_Datatype struct_ = MPI_DATATYPE_NULL;
  int key_ = MPI_KEYVAL_INVALID;
  std::deque<Letter> letters_;
  std::vector<Letter*> unstarted_;
  Turn turn_ = Turn::usual;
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

  std::array<uint64_t, 3> sums{};
  for (const Correspondence& each : all)
    sums = {sums[0] + each.digest, sums[1] + each.pulled, sums[2] + each.linked};
  MPI_Allreduce(MPI_IN_PLACE, sums.data(), 3, MPI_UINT64_T, MPI_SUM, comm);
  if (rank == 0) std::printf("digest %lx\n%lu pulled, %lu linked\n", sums[0], sums[1], sums[2]);
  if (!on_gpu(usual_memory())) return;
  // Those to self at least.
  EXPECT_GE(sums[1], messages / 50);
  EXPECT_GE(sums[2], env_number("TEST_LINKS", 0) * messages / 100);
}

}  // namespace
}  // namespace test
