// A call that is handled by the letters of its signature alone (shim/functions.h), so that one
// piece of code serves a whole group of functions.
#pragma once

#include <array>
#include <tuple>

#include "mpi/pmpi/real.h"

namespace convoy::mpi {

using Word = uintptr_t;

// A C cast, because a handle is a pointer in one MPI and an int in another.
template <class T>
Word word_of(T value) {
  return (Word)value;  // NOLINT(google-readability-casting)
}

struct GenericCall {
  static constexpr size_t kMaxWords = 13;
  static constexpr size_t kAbsent = std::string_view::npos;

  Function function;
  std::array<Word, kMaxWords> words;

  size_t size() const { return kArgumentKinds[function].size(); }
  char letter(size_t index) const {
    return index < size() ? kArgumentKinds[function][index] : '\0';
  }
  size_t find(char wanted) const { return kArgumentKinds[function].find(wanted); }
  bool has(char wanted) const { return find(wanted) != kAbsent; }

  template <class T>
  T at(size_t index) const {
    return (T)words.at(index);  // NOLINT(google-readability-casting)
  }
  template <class T>
  void set(size_t index, T value) {
    words.at(index) = word_of(value);
  }
  template <class T>
  T get(char wanted) const {
    return at<T>(find(wanted));
  }

  // The upper half of an int's word is undefined.
  int64_t count_at(size_t index) const {
    return is_wide(function) || letter(index) == 'z' ? at<int64_t>(index) : at<int>(index);
  }

  Site site() const {
    Site site{function, has('c') ? get<MPI_Comm>('c') : MPI_COMM_NULL};
    if (has('q')) site = {function, site.comm, Form::nonblocking, get<MPI_Request*>('q')};
    if (has('Q')) site = {function, site.comm, Form::persistent, get<MPI_Request*>('Q')};
    return site;
  }

  // The caller owns the arguments on these ABIs, so a function is not harmed by words to spare.
  int call(shim::Entry entry) const {
    return std::apply(
        [entry](auto... all) { return reinterpret_cast<int (*)(decltype(all)...)>(entry)(all...); },
        words);
  }
  int pass() const { return call(RealFunctions::entry(function)); }
};

}  // namespace convoy::mpi
