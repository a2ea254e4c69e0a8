#include "gpu/kernel.h"

#include <array>

namespace convoy::gpu {
namespace {

#define CONVOY_TRAITS(O, T)          \
  {#O "_" #T,                        \
   Op::O,                            \
   Type::T,                          \
   sizeof(type::T),                  \
   alignof(type::T),                 \
   type::kHasDouble<type::T>,        \
   type::Padding<type::T>::any,      \
   type::Padding<type::T>::trailing, \
   type::WideForm<type::T>::bytes},
constexpr std::array<KernelTraits, kKernels> kTraits = {{CONVOY_KERNELS(CONVOY_TRAITS)}};
#undef CONVOY_TRAITS

// The type whose kernel gives the same bits.
constexpr Type stand_in(Op op, Type type) {
  const bool integer = type <= Type::i64;
  if (integer && (op == Op::band || op == Op::bor || op == Op::bxor)) return Type::u8;
  if (integer && op != Op::min && op != Op::max) {
    return static_cast<Type>(static_cast<int>(type) % static_cast<int>(Type::i8));
  }
  if (op == Op::sum && type == Type::c32) return Type::f32;
  if (op == Op::sum && type == Type::c64) return Type::f64;
  return type;
}

}  // namespace

const KernelTraits& traits(Kernel kernel) { return kTraits[static_cast<size_t>(kernel)]; }

std::optional<Kernel> kernel_for(Op op, Type type) {
  type = stand_in(op, type);
  for (size_t i = 0; i < kTraits.size(); ++i) {
    if (kTraits[i].op == op && kTraits[i].type == type) return static_cast<Kernel>(i);
  }
  return std::nullopt;
}

std::optional<Kernel> scaling_form(Kernel kernel) {
  const KernelTraits& plain = traits(kernel);
  if (plain.type == Type::f32) return kernel_for(plain.op, Type::scaled_f32);
  if (plain.type == Type::f64) return kernel_for(plain.op, Type::scaled_f64);
  return plain.wide_size > 0 ? std::optional(kernel) : std::nullopt;
}

}  // namespace convoy::gpu
