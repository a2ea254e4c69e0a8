#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "gpu/kernels/ops.h"

namespace convoy::gpu {

enum class Op : uint8_t {
  copy,
  sum,
  prod,
  min,
  max,
  land,
  lor,
  lxor,
  band,
  bor,
  bxor,
  minloc,
  maxloc
};

// clang-format off
enum class Type : uint8_t {
  u8, u16, u32, u64,
  i8, i16, i32, i64,
  f32, f64, c32, c64,
  f16, bf16, scaled_f32, scaled_f64,
  i16_i32, i32_i32, i64_i32, f32_i32, f64_i32, f32_f32, f64_f64,
};
// clang-format on

// What kernels.cu exports. The last two wait for other processors.
enum class Entry : uint8_t { combine, move, run, stage };
inline constexpr std::array kEntrySymbols = {"convoy_combine", "convoy_move", "convoy_run",
                                             "convoy_stage"};

struct KernelTraits {
  const char* name;
  Op op;
  Type type;
  unsigned size;       // of an element
  unsigned alignment;  // that a GPU needs
  bool needs_fp64;
  bool padded;
  unsigned trailing_padding;
  unsigned wide_size;  // of an element while it is reduced; 0 if the kernel cannot scale
};

const KernelTraits& traits(Kernel kernel);

std::optional<Kernel> kernel_for(Op op, Type type);
// The kernel that does the same and can also scale the result. Only real numbers have one.
std::optional<Kernel> scaling_form(Kernel kernel);

}  // namespace convoy::gpu
