// Half-precision numbers by their definition, without Convoy's conversions.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace test {

struct HalfFormat {
  int fraction_bits;
  int bias;

  int infinity() const { return (2 * bias + 1) << fraction_bits; }

  double value(uint16_t bits) const {
    const int size = bits & 0x7fff;
    const int exponent = size >> fraction_bits;
    const int fraction = size % (1 << fraction_bits) + (exponent > 0 ? 1 << fraction_bits : 0);
    const double magnitude =
        size > infinity()    ? NAN
        : size == infinity() ? INFINITY
                             : std::ldexp(fraction, std::max(exponent, 1) - bias - fraction_bits);
    return bits >= 0x8000 ? -magnitude : magnitude;
  }

  // To nearest, ties to even. Every NaN becomes the same one.
  uint16_t round(double value) const {
    if (std::isnan(value)) return 0x7fff;
    const double size = std::abs(value);
    const int exponent = std::clamp(std::ilogb(size), 1 - bias, bias + 1);
    const double units = std::nearbyint(std::ldexp(size, fraction_bits - exponent));
    const double bits =
        std::min<double>(((exponent + bias - 1) << fraction_bits) + units, infinity());
    return static_cast<uint16_t>(static_cast<int>(bits) + (std::signbit(value) ? 0x8000 : 0));
  }
};

constexpr HalfFormat kFloat16{10, 15};
constexpr HalfFormat kBfloat16{7, 127};

}  // namespace test
