#include "mpi/diagnostics/stall_probe.h"

#include <array>
#include <deque>

#include "base/error.h"
#include "base/immortal.h"
#include "base/numbers.h"
#include "mpi/pmpi/real.h"

namespace convoy::mpi {
namespace {

using ProbeClock = std::chrono::steady_clock;

// Channels use the tags from 16 on.
constexpr int kProbeTag = 1;

uint64_t call_key(const Waiting& waiting) {
  return mix(waiting.key, fingerprint(waiting.function));
}

// Such as "ranks 1-2 (world ranks 5-6) are".
std::string those_are(const std::vector<int>& ranks, const Identity& identity) {
  std::vector<int> world_ranks(ranks.size());
  for (size_t i = 0; i < ranks.size(); ++i) world_ranks[i] = identity.members[ranks[i]];
  const char* noun = ranks.size() == 1 ? "rank " : "ranks ";
  return text(noun, describe_ranks(ranks),
              world_ranks == ranks ? "" : text(" (world ", noun, describe_ranks(world_ranks), ")"),
              ranks.size() == 1 ? " is" : " are");
}

}  // namespace

struct StallProbe::Note {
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
const StallProbe::Note& StallProbe::keep(const Note& note) {
  return immortal<std::deque<Note>>().emplace_back(note);
}

void StallProbe::send(const Note& kept, int world_rank) const {
  MPI_Request request = MPI_REQUEST_NULL;
  const int result =
      real<shim::kIsend>(&kept, int{sizeof kept}, MPI_BYTE, world_rank, kProbeTag, own_, &request);
  if (result == MPI_SUCCESS) real<shim::kRequest_free>(&request);
}

void StallProbe::answer(const Note& question, int world_rank) {
  if (entries_.empty()) return;
  const Waiting& first = entries_.front()->waiting_;
  std::string place =
      text(first.function, first.identity ? text(" (", first.identity->describe(), ")") : "");
  for (Entry* entry : entries_) {
    if (call_key(entry->waiting_) != question.key) continue;
    entry->called_by_another_ = ProbeClock::now();
    place.clear();
  }
  send(keep(Note{Note::Kind::answer, question.serial, question.key}.with(place)), world_rank);
}

bool StallProbe::receive() {
  int found = 0;
  MPI_Status status{};
  real<shim::kIprobe>(MPI_ANY_SOURCE, kProbeTag, own_, &found, &status);
  if (found == 0) return false;
  Note note{};
  const int world_rank = status.MPI_SOURCE;
  real<shim::kRecv>(&note, int{sizeof note}, MPI_BYTE, world_rank, kProbeTag, own_, &status);
  if (note.kind == Note::Kind::question) answer(note, world_rank);
  for (Entry* entry : entries_) {
    if (call_key(entry->waiting_) != note.key) continue;
    if (note.kind == Note::Kind::verdict) entry->verdict_ = note.words.data();
    if (note.kind == Note::Kind::answer && note.serial == entry->serial_) {
      entry->answers_[world_rank] = note.words.data();
    }
  }
  return true;
}

void StallProbe::drain() {
  const std::lock_guard lock(mutex_);
  while (receive()) {
  }
}

StallProbe::Entry::Entry(StallProbe& probe, Waiting waiting)
    : probe_(probe), waiting_(std::move(waiting)) {
  const std::lock_guard lock(probe.mutex_);
  serial_ = ++probe.serials_;
  probe.entries_.push_back(this);
}

StallProbe::Entry::~Entry() {
  const std::lock_guard lock(probe_.mutex_);
  probe_.entries_.remove(this);
}

void StallProbe::Entry::poll() {
  const std::lock_guard lock(probe_.mutex_);
  if (ProbeClock::now() - probe_.polled_ < std::chrono::milliseconds(2)) return;
  probe_.polled_ = ProbeClock::now();
  while (probe_.receive()) {
  }
}

void StallProbe::Entry::call() {
  const std::lock_guard lock(probe_.mutex_);
  const bool another_calls = ProbeClock::now() - called_by_another_ < std::chrono::seconds(1);
  const bool within_world = !waiting_.identity->members_in_words.empty();
  if (has_called_ || another_calls || !verdict_.empty() || !within_world) return;
  has_called_ = true;
  int own = 0;
  PMPI_Comm_rank(probe_.own_, &own);
  answers_[own];
  const Note& question = probe_.keep({Note::Kind::question, serial_, call_key(waiting_)});
  for (const int world_rank : waiting_.identity->members) {
    if (world_rank != own) probe_.send(question, world_rank);
  }
}

std::string StallProbe::Entry::judge() const {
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

void StallProbe::Entry::conclude() {
  const std::lock_guard lock(probe_.mutex_);
  if (!has_called_ || !verdict_.empty()) return;
  verdict_ = judge();
  const Note& note = probe_.keep(Note{Note::Kind::verdict, 0, call_key(waiting_)}.with(verdict_));
  for (const auto& [world_rank, place] : answers_) {
    if (place.empty()) probe_.send(note, world_rank);
  }
}

std::string StallProbe::Entry::verdict() const {
  const std::lock_guard lock(probe_.mutex_);
  return verdict_;
}

}  // namespace convoy::mpi
