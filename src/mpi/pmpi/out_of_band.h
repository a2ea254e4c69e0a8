// Convoy's own collectives over the MPI underneath, by which ranks agree while they set things up.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/waiter.h"
#include "mpi/pmpi/real.h"

namespace convoy::mpi {

// Combined with MPI_MAX, it shows whether all ranks have one value.
struct Spread {
  int64_t most = 0;
  int64_t least = 0;  // its negative

  void set(uint64_t fingerprint) {
    most = static_cast<int64_t>(fingerprint >> 1U);
    least = -most;
  }
  bool differs() const { return most != -least; }
};

// Combined with MPI_MAX, it names the lowest rank that has a complaint. That one speaks for all.
struct Complainer {
  int64_t mark = 0;

  static Complainer of(int rank, bool complains) { return {complains ? INT64_MAX - rank : 0}; }
  bool exists() const { return mark != 0; }
  bool is(int own) const { return mark == INT64_MAX - own; }
  int rank() const { return static_cast<int>(INT64_MAX - mark); }
};

class OutOfBand {
 public:
  OutOfBand(MPI_Comm comm, Waiter& waiter);

  int rank() const { return rank_; }
  int size() const { return size_; }
  Waiter& waiter() const { return waiter_; }
  OutOfBand with(Waiter& other) const { return {comm_, other}; }

  void combine(MPI_Op op, int64_t* words, size_t count) const;
  // For anything that is made of such words.
  template <class Words>
  void combine(MPI_Op op, Words& words) const {
    static_assert(std::is_trivially_copyable_v<Words> && sizeof words % sizeof(int64_t) == 0);
    combine(op, reinterpret_cast<int64_t*>(&words), sizeof words / sizeof(int64_t));
  }

  Complainer first_to(bool complain) const;
  bool all(bool holds) const { return !first_to(!holds).exists(); }
  // A complaint is empty where all is well. The first rank that has one tells the user.
  bool nobody_complains(const std::string& complaint) const;
  // Here all get its words instead.
  std::string first_complaint(const std::string& complaint) const;

  template <class Note>
  std::vector<Note> gather(const Note& own) const {
    std::vector<Note> notes(size_, own);
    gather_in_place(notes.data(), sizeof own);
    return notes;
  }
  std::vector<std::string> gather_strings(const std::string& own) const;

 private:
  void gather_in_place(void* all, int bytes_each) const;
  void run_in_place(void* data, size_t bytes, FunctionRef<int(char*, MPI_Request*)> start) const;

  MPI_Comm comm_;
  Waiter& waiter_;
  int rank_ = 0;
  int size_ = 0;
};

}  // namespace convoy::mpi
