#pragma once

#include <cstdint>
#include <string_view>

namespace convoy {

constexpr uint64_t kKiB = 1024;
constexpr uint64_t kMiB = 1024 * kKiB;
constexpr uint64_t kGiB = 1024 * kMiB;
constexpr uint64_t kCacheLine = 64;

constexpr uint64_t divide_up(uint64_t value, uint64_t unit) { return (value + unit - 1) / unit; }
constexpr uint64_t round_up(uint64_t value, uint64_t unit) { return divide_up(value, unit) * unit; }
constexpr uint64_t round_down(uint64_t value, uint64_t unit) { return value / unit * unit; }

constexpr uint64_t power_of_two_from(uint64_t least) {
  return least <= 1 ? 1 : uint64_t{2} << (63U - __builtin_clzll(least - 1));
}

// The remainder that is never negative.
constexpr int wrap(int value, int modulus) { return (value % modulus + modulus) % modulus; }

// Folds a value into a fingerprint that is the same in every process.
constexpr uint64_t mix(uint64_t seed, uint64_t value) {
  const uint64_t product = (seed + value + 1) * 0x9e3779b97f4a7c15U;
  return product ^ (product >> 29U);
}

constexpr uint64_t fingerprint(std::string_view characters) {
  uint64_t result = 0;
  for (const char c : characters) result = mix(result, static_cast<unsigned char>(c));
  return result;
}

// Adds as integers do, since the base may be null (MPI_BOTTOM) or lie outside any object.
inline char* displace(const void* base, int64_t bytes) {
  return reinterpret_cast<char*>(reinterpret_cast<uintptr_t>(base) + static_cast<uintptr_t>(bytes));
}

}  // namespace convoy
