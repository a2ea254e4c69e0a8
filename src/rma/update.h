#pragma once

#include "gpu/kernel.h"

namespace convoy::rma {

// What an atomic access does to the target's elements. It travels as plain bytes.
struct Update {
  enum class Kind : uint8_t {
    none,  // a put or get, which is not atomic
    fetch,
    replace,
    compare_and_swap,  // its operands are the new element, and then the one to compare with
    reduce,
  };
  // The numbers that have no kernel.
  enum class Extended : uint8_t {
    no,
    long_double,
    long_double_complex,
    long_double_int,
    quad,
    quad_complex
  };

  // Nothing if MPI does not define the op for those.
  static std::optional<Update> reducing(gpu::Op op, Extended numbers, uint32_t element_bytes);

  // On the CPU. The elements are packed. Returns whether the values may have changed.
  bool apply(char* values, const char* operands, uint64_t operand_bytes) const;

  Kind kind = Kind::none;
  uint32_t element_bytes = 1;
  gpu::Kernel kernel{};
  Extended extended = Extended::no;
  gpu::Op op{};  // for those
};

}  // namespace convoy::rma
