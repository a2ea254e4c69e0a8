#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace convoy::gpu {

enum class Vendor : uint8_t { cuda, rocm };
inline constexpr std::array kVendors = {Vendor::cuda, Vendor::rocm};

enum class Interconnect : uint8_t { nvlink, xgmi };
namespace ccl {
enum class Kind : uint8_t { nccl, rccl, oneccl };
}

// How vendors differ, for the code outside their own folders.
struct VendorTraits {
  const char* name;
  Interconnect interconnect;
  const char* visible_devices;  // the variable that picks and orders them
  ccl::Kind ccl;
  int ucx_memory_type;
  int mpix_kind;  // for MPIX_GPU_query_support
  std::array<std::string_view, 2> mpix_queries;
  const char* without_kernels;  // the remedy if no image loads
};

// clang-format off
inline constexpr std::array<VendorTraits, kVendors.size()> kVendorTraits = {{
    {"CUDA", Interconnect::nvlink, "CUDA_VISIBLE_DEVICES", ccl::Kind::nccl, 1, 0, {"MPIX_Query_cuda_support"},
     "Build Convoy with a CUDA toolkit that suits this driver and GPU."},
    {"ROCm", Interconnect::xgmi, "HIP_VISIBLE_DEVICES", ccl::Kind::rccl, 3, 2,
     {"MPIX_Query_rocm_support", "MPIX_Query_hip_support"},
     "Name this GPU in HIP_ARCHS when configuring Convoy."},
}};
// clang-format on

constexpr const VendorTraits& traits(Vendor vendor) {
  return kVendorTraits.at(static_cast<size_t>(vendor));
}
constexpr const char* name(Vendor vendor) { return traits(vendor).name; }

// A set of them.
using Vendors = uint32_t;
constexpr Vendors only(Vendor vendor) { return 1U << static_cast<unsigned>(vendor); }

}  // namespace convoy::gpu
