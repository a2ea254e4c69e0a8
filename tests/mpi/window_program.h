// Draws one-sided programs whose results do not depend on timing, and works those results out.
#pragma once

#include <cstring>
#include <random>

#include "tests/mpi/harness.h"

namespace test {

enum class OneSidedCall : uint8_t { put, get, accumulate, get_accumulate, fetch_and_op, swap };
enum class WayToSynchronise : uint8_t { fence, post_and_start, lock, lock_all };

// Small whole numbers, so that no sum depends on its order.
struct Number {
  template <class T>
  static Number of(MPI_Datatype type, std::vector<MPI_Op> ops, size_t parts = 1) {
    ops.insert(ops.end(), {MPI_REPLACE});
    return {type, parts * sizeof(T), std::move(ops), std::is_integral_v<T> && parts == 1,
            [](char* to, size_t bytes, uint64_t seed) {
              for (size_t at = 0; at < bytes; at += sizeof(T)) {
                const auto value = static_cast<T>(convoy::mix(seed, at) % 4);
                std::memcpy(to + at, &value, sizeof value);
              }
            }};
  }

  MPI_Datatype type;
  size_t bytes;
  std::vector<MPI_Op> ops;
  bool may_swap;
  void (*fill)(char* to, size_t bytes, uint64_t seed);
};

inline std::vector<Number> all_numbers(bool is_tame) {
  const std::vector<MPI_Op> real = {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX};
  const std::vector<MPI_Op> whole = {MPI_SUM, MPI_PROD, MPI_MIN, MPI_MAX,  MPI_LAND,
                                     MPI_LOR, MPI_LXOR, MPI_BOR, MPI_BAND, MPI_BXOR};
  if (is_tame)
    return {Number::of<int>(MPI_INT, {MPI_SUM, MPI_BOR}), Number::of<double>(MPI_DOUBLE, real)};
  return {Number::of<int>(MPI_INT, whole),
          Number::of<int8_t>(MPI_INT8_T, whole),
          Number::of<uint16_t>(MPI_UINT16_T, whole),
          Number::of<int64_t>(MPI_INT64_T, whole),
          Number::of<float>(MPI_FLOAT, real),
          Number::of<double>(MPI_DOUBLE, real),
          Number::of<double>(MPI_C_DOUBLE_COMPLEX, {MPI_SUM}, 2),
          Number::of<int>(MPI_2INT, {MPI_MINLOC, MPI_MAXLOC}, 2)};
}

// So many pairs of elements, in twice their room.
struct Spacing {
  enum class Kind : uint8_t { dense, strided, backwards };

  // Where a pair begins, in elements.
  int place_of(int pair, int pairs) const {
    return kind == Kind::dense     ? 2 * pair
           : kind == Kind::strided ? 4 * pair
                                   : 4 * (pairs - 1 - pair) + pair % 3;
  }
  // Gives the count and the type.
  std::pair<int, MPI_Datatype> describe(MPI_Datatype element, int pairs) const {
    if (kind == Kind::dense) return {2 * pairs, element};
    MPI_Datatype type = MPI_DATATYPE_NULL;
    std::vector<int> places(pairs);
    for (int i = 0; i < pairs; ++i) places[i] = place_of(i, pairs);
    kind == Kind::strided ? MPI_Type_vector(pairs, 2, 4, element, &type)
                          : MPI_Type_create_indexed_block(pairs, 2, places.data(), element, &type);
    MPI_Type_commit(&type);
    return {1, type};
  }

  Kind kind;
};

struct DrawnAccess {
  int origin;
  OneSidedCall call;
  bool only_fetches;
  bool has_request;
  std::array<Spacing, 2> spacings;  // of the sent data and of the result
  std::array<Memory, 2> memories;
  uint64_t seed;
};

// A part of one rank's window, and all that is done to it in a round.
struct Slice {
  int target;
  size_t offset;
  Number number;
  MPI_Op op;
  int pairs;
  Spacing spacing;
  uint64_t seed;
  std::vector<DrawnAccess> accesses{};

  size_t bytes() const { return number.bytes * 4 * std::max(pairs, 1); }
  std::vector<char> filled(uint64_t with) const {
    std::vector<char> values(bytes());
    number.fill(values.data(), values.size(), with);
    return values;
  }
};

// What a slice holds after its accesses, and what each has fetched.
struct SliceAfterwards {
  explicit SliceAfterwards(const Slice& slice) : window(slice.filled(slice.seed)) {
    const size_t bytes = slice.number.bytes;
    for (const DrawnAccess& access : slice.accesses) {
      const std::vector<char> sent = slice.filled(access.seed);
      std::vector<char>& result = results.emplace_back(slice.filled(access.seed + 1));
      const bool is_single = access.call >= OneSidedCall::fetch_and_op;
      for (int i = 0; i < (is_single ? 1 : 2 * slice.pairs); ++i) {
        const auto at = [&](Spacing spacing) {
          return is_single ? 0 : (spacing.place_of(i / 2, slice.pairs) + i % 2) * bytes;
        };
        apply(slice, access, &window[at(slice.spacing)], &sent[at(access.spacings[0])],
              &result[at(access.spacings[1])]);
      }
    }
  }

  static void apply(const Slice& slice, const DrawnAccess& access, char* value, const char* sent,
                    char* result) {
    const size_t bytes = slice.number.bytes;
    const OneSidedCall call = access.call;
    if (call != OneSidedCall::put && call != OneSidedCall::accumulate)
      std::memcpy(result, value, bytes);
    if (call == OneSidedCall::get || access.only_fetches) return;
    if (call == OneSidedCall::swap && std::memcmp(value, sent + bytes, bytes) != 0) return;
    if (call == OneSidedCall::put || slice.op == MPI_REPLACE) {
      std::memcpy(value, sent, bytes);
    } else {
      MPI_Reduce_local(sent, value, 1, slice.number.type, slice.op);
    }
  }

  std::vector<char> window;
  std::vector<std::vector<char>> results;
};

inline std::string describe(const Slice& slice) {
  std::array<char, MPI_MAX_OBJECT_NAME> name{};
  int length = 0;
  MPI_Type_get_name(slice.number.type, name.data(), &length);
  const auto& ops = slice.number.ops;
  std::string words = text(slice.pairs, " pairs of ", name.data(), " in rank ", slice.target,
                           ", spacing ", static_cast<int>(slice.spacing.kind), ", op ",
                           std::find(ops.begin(), ops.end(), slice.op) - ops.begin());
  for (const DrawnAccess& access : slice.accesses) {
    words += text("; call ", static_cast<int>(access.call), " by rank ", access.origin,
                  access.only_fetches ? " (no op)" : "");
  }
  return words;
}

struct WindowRound {
  WayToSynchronise way;
  bool flushes;
  std::vector<Slice> slices;
};

constexpr size_t kWindowBytes = 3 * kMiB;

class WindowProgram {
 public:
  // A tame one has no derived types or large calls, and few ops.
  WindowProgram(int ranks, uint64_t seed, bool is_tame)
      : ranks_(ranks), is_tame_(is_tame), random_(seed) {}

  WindowRound draw_round() {
    const int ways = env_number("TEST_ACTIVE_TARGETS", 0) != 0 ? 2 : 4;
    WindowRound round{static_cast<WayToSynchronise>(below(ways)), below(2) == 0, {}};
    std::vector<size_t> ends(ranks_);
    for (int left = 1 + below(12); left > 0; --left) {
      Slice slice = draw_slice(round.way >= WayToSynchronise::lock);
      slice.offset = ends[slice.target];
      if (slice.offset + slice.bytes() > kWindowBytes) continue;
      ends[slice.target] = convoy::round_up(slice.offset + slice.bytes(), 16);
      round.slices.push_back(std::move(slice));
    }
    return round;
  }

 private:
  int below(size_t end) { return static_cast<int>(random_() % end); }
  Spacing draw_spacing() { return {static_cast<Spacing::Kind>(below(is_tame_ ? 1 : 3))}; }
  Memory draw_memory() {
    return std::array{Memory::device, Memory::device, Memory::device, Memory::host,
                      Memory::managed}[below(5)];
  }
  DrawnAccess draw_access(int origin, OneSidedCall call, bool is_passive) {
    return {origin,
            call,
            below(4) == 0 &&
                (call == OneSidedCall::get_accumulate || call == OneSidedCall::fetch_and_op),
            is_passive && below(2) == 0,
            {draw_spacing(), draw_spacing()},
            {draw_memory(), draw_memory()},
            random_()};
  }

  Slice draw_slice(bool is_passive) {
    const Number& number = numbers_[below(numbers_.size())];
    // The largest take several pieces.
    const int pairs = below(25) == 0 && !is_tame_ ? static_cast<int>(300000 / number.bytes)
                      : below(2) == 0             ? below(4)
                                                  : below(is_tame_ ? 200 : 700);
    Slice slice{below(ranks_),  0,        number, number.ops[below(number.ops.size())], pairs,
                draw_spacing(), random_()};
    const int origin = below(ranks_);
    const int use = below(4);
    if (use < 2) {
      slice.accesses = {draw_access(origin, static_cast<OneSidedCall>(use), is_passive)};
    } else if (use == 2 && slice.op != MPI_REPLACE) {
      for (int each = 0; each < ranks_; ++each)
        slice.accesses.push_back(draw_access(each, OneSidedCall::accumulate, is_passive));
    } else {
      // One origin's atomic calls keep their order.
      const bool swaps = number.may_swap && slice.op == MPI_REPLACE;
      for (int left = 1 + below(is_tame_ ? 1 : 3); left > 0; --left) {
        const auto call = static_cast<OneSidedCall>(2 + below(swaps ? 4 : 3));
        slice.accesses.push_back(draw_access(origin, call, is_passive));
      }
    }
    return slice;
  }

  int ranks_;
  bool is_tame_;
  std::mt19937_64 random_;
  std::vector<Number> numbers_ = all_numbers(is_tame_);
};

}  // namespace test
