#pragma once

#include <array>
#include <cstdint>

namespace convoy::gpu {

enum class Vendor : uint8_t { cuda, rocm };
inline constexpr std::array kVendors = {Vendor::cuda, Vendor::rocm};

constexpr const char* name(Vendor vendor) { return vendor == Vendor::cuda ? "CUDA" : "ROCm"; }

// A set of them.
using Vendors = uint32_t;
constexpr Vendors only(Vendor vendor) { return 1U << static_cast<unsigned>(vendor); }

}  // namespace convoy::gpu
