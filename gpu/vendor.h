#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace convoy::gpu {

enum class Vendor : uint8_t { cuda, rocm, level_zero };
inline constexpr std::array kVendors = {Vendor::cuda, Vendor::rocm, Vendor::level_zero};

enum class Interconnect : uint8_t { nvlink, xgmi, xe_link };
namespace ccl {
enum class Kind : uint8_t { nccl, rccl, oneccl };
}

// How vendors differ, for the code outside their own folders.
struct VendorTraits {
  const char* name;
  const char* memory_kind;  // as MPI 4.1 has it
  Interconnect interconnect;
  const char* visible_devices;  // the variable that picks them
  bool variable_orders;
  ccl::Kind ccl;
  int ucx_memory_type;  // -1 if UCX has not kept to one number
  int mpix_kind;        // for MPIX_GPU_query_support
  std::array<std::string_view, 2> mpix_queries;
  const char* without_kernels;  // the remedy if no image loads
};

// clang-format off
inline constexpr std::array<VendorTraits, kVendors.size()> kVendorTraits = {{
    {"CUDA", "cuda", Interconnect::nvlink, "CUDA_VISIBLE_DEVICES", true, ccl::Kind::nccl, 1, 0,
     {"MPIX_Query_cuda_support"},
     "Build Convoy with a CUDA toolkit that suits this driver and GPU."},
    {"ROCm", "rocm", Interconnect::xgmi, "HIP_VISIBLE_DEVICES", true, ccl::Kind::rccl, 3, 2,
     {"MPIX_Query_rocm_support", "MPIX_Query_hip_support"},
     "Name this GPU in HIP_ARCHS when configuring Convoy."},
    {"Level Zero", "level_zero", Interconnect::xe_link, "ZE_AFFINITY_MASK", false, ccl::Kind::oneccl, -1, 1,
     {"MPIX_Query_ze_support"}, "Build Convoy where configure finds a compiler for SPIR-V."},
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
