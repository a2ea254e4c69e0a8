// The symbols of libconvoy.so. No MPI header is needed: on every ABI that we serve, each argument
// of these functions is an integer or a pointer that travels as one machine word.
#include <cstdint>

#include "shim/binding.h"

namespace convoy::shim {
namespace {

using Word = uintptr_t;

template <class... Words>
__attribute__((cold, noinline)) int bind_and_forward(const Entry& target, Words... words) {
  return reinterpret_cast<int (*)(Words...)>(bind(target))(words...);
}

// It is only a hint, and so not worth a locked instruction.
__attribute__((always_inline)) inline void count_call(CallCount change) {
  CallCount* calls = __atomic_load_n(&targets.calls, __ATOMIC_RELAXED);
  __atomic_store_n(calls, __atomic_load_n(calls, __ATOMIC_RELAXED) + change, __ATOMIC_RELAXED);
}

struct Forward {
  const Entry& target;
  Function function;

  template <class... Words>
  __attribute__((always_inline)) int operator()(Words... words) const {
    const Entry entry = __atomic_load_n(&target, __ATOMIC_ACQUIRE);
    if (entry == nullptr) return bind_and_forward(target, words...);
    count_call(kCallEntered);
    const int result = reinterpret_cast<int (*)(Words...)>(entry)(words...);
    count_call(~CallCount{0});
    const AfterCall after_call = __atomic_load_n(&targets.after_call, __ATOMIC_ACQUIRE);
    if (__builtin_expect(after_call != nullptr, false)) after_call(function);
    return result;
  }
};

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type, or nothing
#define CONVOY_LIST_0(T)
#define CONVOY_LIST_1(T) T a
#define CONVOY_LIST_2(T) CONVOY_LIST_1(T), T b
#define CONVOY_LIST_3(T) CONVOY_LIST_2(T), T c
#define CONVOY_LIST_4(T) CONVOY_LIST_3(T), T d
#define CONVOY_LIST_5(T) CONVOY_LIST_4(T), T e
#define CONVOY_LIST_6(T) CONVOY_LIST_5(T), T f
#define CONVOY_LIST_7(T) CONVOY_LIST_6(T), T g
#define CONVOY_LIST_8(T) CONVOY_LIST_7(T), T h
#define CONVOY_LIST_9(T) CONVOY_LIST_8(T), T i
#define CONVOY_LIST_10(T) CONVOY_LIST_9(T), T j
#define CONVOY_LIST_11(T) CONVOY_LIST_10(T), T k
#define CONVOY_LIST_12(T) CONVOY_LIST_11(T), T l
#define CONVOY_LIST_13(T) CONVOY_LIST_12(T), T m
#define CONVOY_EXTRA_0(T)
#define CONVOY_EXTRA_1(T) , T y
#define CONVOY_EXTRA_2(T) , T y, T z
// NOLINTEND(bugprone-macro-parentheses)

#define CONVOY_DEFINE(symbol, table, id, count, extra)                                   \
  int symbol(CONVOY_LIST_##count(Word) CONVOY_EXTRA_##extra(Word)) {                     \
    return Forward{targets.table[id], id}(CONVOY_LIST_##count() CONVOY_EXTRA_##extra()); \
  }
#define CONVOY_EXPORT(id, symbol, count, extra, signature) \
  CONVOY_DEFINE(symbol, mpi, id, count, extra)             \
  CONVOY_DEFINE(P##symbol, pmpi, id, count, extra)

#pragma GCC visibility push(default)
extern "C" {
CONVOY_FUNCTIONS(CONVOY_EXPORT)

Word convoy_float16() { return bind_api("CONVOY_FLOAT16").handle_of(Extra::float16); }
Word convoy_bfloat16() { return bind_api("CONVOY_BFLOAT16").handle_of(Extra::bfloat16); }
Word convoy_avg() { return bind_api("CONVOY_AVG").handle_of(Extra::average); }

int convoy_reduce_scatter(const void* send, void* receive, int dimensions, const int64_t* sizes,
                          int split, Word type, Word op, double scale, Word comm) {
  return bind_api("convoy_reduce_scatter")
      .reduce_scatter({send, receive, dimensions, sizes, split, type, op, scale, comm});
}

// For convoy-bench alone.
uint64_t convoy_private_launches_and_copies() {
  return targets.api.launches_and_copies == nullptr ? 0 : targets.api.launches_and_copies();
}

const char* convoy_last_route() {
  return targets.api.last_route == nullptr ? "" : targets.api.last_route();
}
}
#pragma GCC visibility pop

}  // namespace convoy::shim
