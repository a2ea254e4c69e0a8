// The symbols of libconvoy.so. No MPI header is needed: on every ABI that we serve, each argument
// of these functions is an integer or a pointer that travels as one machine word.
#include <cstdint>

#include "convoy.h"
#include "shim/binding.h"

namespace convoy::shim {
namespace {

using Word = uintptr_t;

template <class... Words>
__attribute__((cold, noinline)) int bind_and_forward(const Entry& target, Words... words) {
  return reinterpret_cast<int (*)(Words...)>(bind(target))(words...);
}

template <class... Words>
int forward(const Entry& target, Words... words) {
  const Entry entry = __atomic_load_n(&target, __ATOMIC_ACQUIRE);
  if (entry == nullptr) return bind_and_forward(target, words...);
  return reinterpret_cast<int (*)(Words...)>(entry)(words...);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type, or nothing
#define CONVOY_LIST_1(T) T a
#define CONVOY_LIST_2(T) CONVOY_LIST_1(T), T b
#define CONVOY_LIST_3(T) CONVOY_LIST_2(T), T c
#define CONVOY_LIST_4(T) CONVOY_LIST_3(T), T d
#define CONVOY_LIST_5(T) CONVOY_LIST_4(T), T e
#define CONVOY_LIST_6(T) CONVOY_LIST_5(T), T f
#define CONVOY_LIST_7(T) CONVOY_LIST_6(T), T g
#define CONVOY_LIST_8(T) CONVOY_LIST_7(T), T h
#define CONVOY_LIST_9(T) CONVOY_LIST_8(T), T i
// NOLINTEND(bugprone-macro-parentheses)

#define CONVOY_EXPORT(name, count)                                \
  int MPI_##name(CONVOY_LIST_##count(Word)) {                     \
    return forward(targets.mpi[k##name], CONVOY_LIST_##count());  \
  }                                                               \
  int PMPI_##name(CONVOY_LIST_##count(Word)) {                    \
    return forward(targets.pmpi[k##name], CONVOY_LIST_##count()); \
  }

#pragma GCC visibility push(default)
extern "C" {
CONVOY_FUNCTIONS(CONVOY_EXPORT)
}
#pragma GCC visibility pop

}  // namespace convoy::shim

__attribute__((visibility("default"))) const char* convoy_last_route() {
  const auto describe = convoy::shim::targets.last_route;
  return describe == nullptr ? "" : describe();
}
