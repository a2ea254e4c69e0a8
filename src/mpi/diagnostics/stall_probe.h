// Finds out who is missing from a call. One rank that has waited for long asks all others; those
// that are waiting in Convoy say where, and those that stay silent are elsewhere.
#pragma once

#include <mpi.h>

#include <chrono>
#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "mpi/pmpi/identity.h"

namespace convoy::mpi {

struct Waiting {
  const char* function;
  std::shared_ptr<const Identity> identity;  // null if it has no communicator
  uint64_t key;                              // of the communicator; the same on all its ranks
};

class StallProbe {
 public:
  // A call that is waiting in this process, for as long as this lives.
  class Entry {
   public:
    Entry(StallProbe& probe, Waiting waiting);
    ~Entry();
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;

    // Answers the others, and takes their answers.
    void poll();
    // Each of these two acts once, and not at all if another rank is seeing to it.
    void call();
    void conclude();
    bool has_called() const { return has_called_; }
    // Such as "; rank 2 is missing". Empty if nothing is known.
    std::string verdict() const;

   private:
    friend class StallProbe;
    std::string judge() const;

    StallProbe& probe_;
    Waiting waiting_;
    uint64_t serial_;
    bool has_called_ = false;
    std::chrono::steady_clock::time_point called_by_another_;
    std::map<int, std::string> answers_;  // by world rank: where it is, or nothing if it is here
    std::string verdict_;
  };

  // `own` is Convoy's duplicate of MPI_COMM_WORLD.
  explicit StallProbe(MPI_Comm own) : own_(own) {}

  // For MPI_Finalize, since some MPIs complain of messages that nobody has received.
  void drain();

 private:
  struct Note;
  const Note& keep(const Note& note);
  void send(const Note& kept, int world_rank) const;
  bool receive();
  void answer(const Note& question, int world_rank);

  MPI_Comm own_;
  std::mutex mutex_;  // for all below, and the entries' answers and verdicts
  std::list<Entry*> entries_;
  uint64_t serials_ = 0;
  std::chrono::steady_clock::time_point polled_;
};

}  // namespace convoy::mpi
