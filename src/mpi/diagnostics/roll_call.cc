#include "mpi/diagnostics/roll_call.h"

#include <array>
#include <deque>

#include "base/error.h"
#include "base/immortal.h"
#include "base/numbers.h"
#include "mpi/pmpi/real.h"

namespace convoy::mpi {
namespace {

using RollClock = std::chrono::steady_clock;

// Channels use the tags from 16 on.
constexpr int kRollTag = 1;

uint64_t call_key(const Waiting& waiting) {
  return mix(waiting.key, fingerprint(waiting.function));
}

// Such as "ranks 1-2 (world ranks 5-6) are".
std::string those_are(const std::vector<int>& ranks, const Identity& identity) {
  std::vector<int> processes(ranks.size());
  for (size_t i = 0; i < ranks.size(); ++i) processes[i] = identity.members[ranks[i]];
  const char* noun = ranks.size() == 1 ? "rank " : "ranks ";
  return text(noun, describe_ranks(ranks),
              processes == ranks ? "" : text(" (world ", noun, describe_ranks(processes), ")"),
              ranks.size() == 1 ? " is" : " are");
}

}  // namespace

struct RollCall::Note {
  enum class Kind : uint64_t { question, answer, verdict } kind;
  uint64_t serial;  // of the caller's entry
  uint64_t key;
  std::array<char, 1000> words{};

  Note with(const std::string& more) const {
    Note note{kind, serial, key};
    more.copy(note.words.data(), words.size() - 1);
    return note;
  }
};

// For good: a rank that is missing may never take it.
const RollCall::Note& RollCall::keep(const Note& note) {
  return immortal<std::deque<Note>>().emplace_back(note);
}

void RollCall::send(const Note& kept, int process) const {
  MPI_Request request = MPI_REQUEST_NULL;
  const int result =
      real<shim::kIsend>(&kept, int{sizeof kept}, MPI_BYTE, process, kRollTag, own_, &request);
  if (result == MPI_SUCCESS) real<shim::kRequest_free>(&request);
}

void RollCall::answer(const Note& question, int process) {
  if (entries_.empty()) return;
  const Waiting& first = entries_.front()->waiting_;
  std::string place =
      text(first.function, first.identity ? text(" (", first.identity->describe(), ")") : "");
  for (Entry* entry : entries_) {
    if (call_key(entry->waiting_) != question.key) continue;
    entry->called_by_another_ = RollClock::now();
    place.clear();
  }
  send(keep(Note{Note::Kind::answer, question.serial, question.key}.with(place)), process);
}

bool RollCall::receive() {
  int found = 0;
  MPI_Status status{};
  PMPI_Iprobe(MPI_ANY_SOURCE, kRollTag, own_, &found, &status);
  if (found == 0) return false;
  Note note{};
  const int process = status.MPI_SOURCE;
  real<shim::kRecv>(&note, int{sizeof note}, MPI_BYTE, process, kRollTag, own_, &status);
  if (note.kind == Note::Kind::question) answer(note, process);
  for (Entry* entry : entries_) {
    if (call_key(entry->waiting_) != note.key) continue;
    if (note.kind == Note::Kind::verdict) entry->verdict_ = note.words.data();
    if (note.kind == Note::Kind::answer && note.serial == entry->serial_) {
      entry->answers_[process] = note.words.data();
    }
  }
  return true;
}

void RollCall::drain() {
  const std::lock_guard lock(mutex_);
  while (receive()) {
  }
}

RollCall::Entry::Entry(RollCall& roll, Waiting waiting)
    : roll_(roll), waiting_(std::move(waiting)) {
  const std::lock_guard lock(roll.mutex_);
  serial_ = ++roll.serials_;
  roll.entries_.push_back(this);
}

RollCall::Entry::~Entry() {
  const std::lock_guard lock(roll_.mutex_);
  roll_.entries_.remove(this);
}

void RollCall::Entry::poll() {
  const std::lock_guard lock(roll_.mutex_);
  if (RollClock::now() - roll_.polled_ < std::chrono::milliseconds(2)) return;
  roll_.polled_ = RollClock::now();
  while (roll_.receive()) {
  }
}

void RollCall::Entry::call() {
  const std::lock_guard lock(roll_.mutex_);
  const bool another_calls = RollClock::now() - called_by_another_ < std::chrono::seconds(1);
  const bool within_world = !waiting_.identity->members_in_words.empty();
  if (has_called_ || another_calls || !verdict_.empty() || !within_world) return;
  has_called_ = true;
  int own = 0;
  PMPI_Comm_rank(roll_.own_, &own);
  answers_[own];
  const Note& question = roll_.keep({Note::Kind::question, serial_, call_key(waiting_)});
  for (const int process : waiting_.identity->members) {
    if (process != own) roll_.send(question, process);
  }
}

std::string RollCall::Entry::judge() const {
  const Identity& identity = *waiting_.identity;
  std::vector<int> silent;
  std::map<std::string, std::vector<int>> elsewhere;
  for (int rank = 0; rank < static_cast<int>(identity.members.size()); ++rank) {
    const auto answer = answers_.find(identity.members[rank]);
    if (answer == answers_.end()) {
      silent.push_back(rank);
    } else if (!answer->second.empty()) {
      elsewhere[answer->second].push_back(rank);
    }
  }
  std::string words = silent.empty() ? "" : text("; ", those_are(silent, identity), " missing");
  for (const auto& [place, ranks] : elsewhere) {
    words += text("; ", those_are(ranks, identity), " waiting in ", place, " instead");
  }
  return !words.empty()
             ? words
             : "; all ranks are in such a call, so a stream, GPU or link is stuck, or they have"
               " different duplicates of the communicator";
}

void RollCall::Entry::conclude() {
  const std::lock_guard lock(roll_.mutex_);
  if (!has_called_ || !verdict_.empty()) return;
  verdict_ = judge();
  const Note& note = roll_.keep(Note{Note::Kind::verdict, 0, call_key(waiting_)}.with(verdict_));
  for (const auto& [process, place] : answers_) {
    if (place.empty()) roll_.send(note, process);
  }
}

std::string RollCall::Entry::verdict() const {
  const std::lock_guard lock(roll_.mutex_);
  return verdict_;
}

}  // namespace convoy::mpi
