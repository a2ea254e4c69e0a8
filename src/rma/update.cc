#include "rma/update.h"

#include <cstring>

#include "gpu/host/host_queue.h"

namespace convoy::rma {
namespace {

using gpu::Op;
using Extended = Update::Extended;
using Loop = void (*)(char* values, const char* operands, uint64_t bytes);

#ifdef __SIZEOF_FLOAT128__
using Quad = __float128;
#else
using Quad = long double;
#endif

// The bytes of an element in which only the end is padded.
template <class Operation, class Element, uint64_t kPacked = sizeof(Element)>
void combine_each(char* values, const char* operands, uint64_t bytes) {
  for (uint64_t at = 0; at < bytes; at += kPacked) {
    Element value{};
    Element operand{};
    std::memcpy(&value, values + at, kPacked);
    std::memcpy(&operand, operands + at, kPacked);
    value = Operation::apply(value, operand);
    std::memcpy(values + at, &value, kPacked);
  }
}

template <class Real>
Loop loop_for(Op op, bool is_complex) {
  if (op == Op::sum) return combine_each<gpu::op::sum, Real>;
  if (is_complex)
    return op == Op::prod ? combine_each<gpu::op::prod, gpu::type::Complex<Real>> : Loop{};
  return op == Op::prod  ? combine_each<gpu::op::prod, Real>
         : op == Op::min ? combine_each<gpu::op::min, Real>
         : op == Op::max ? combine_each<gpu::op::max, Real>
                         : Loop{};
}

// Null if there is none.
Loop loop_for(Op op, Extended numbers) {
  if (numbers == Extended::quad || numbers == Extended::quad_complex)
    return loop_for<Quad>(op, numbers == Extended::quad_complex);
  if (numbers != Extended::long_double_int)
    return loop_for<long double>(op, numbers == Extended::long_double_complex);
  using Pair = gpu::type::Pair<long double, int>;
  constexpr uint64_t kPacked = sizeof(long double) + sizeof(int);
  return op == Op::minloc   ? combine_each<gpu::op::minloc, Pair, kPacked>
         : op == Op::maxloc ? combine_each<gpu::op::maxloc, Pair, kPacked>
                            : Loop{};
}

void run_kernel(gpu::Kernel kernel, char* values, const char* operands, uint64_t bytes) {
  static const gpu::HostLoop* const loops = gpu::usable_host_loops().back();
  const std::array all = {values, const_cast<char*>(operands), values};
  const std::array formats = {gpu::Format::stored, gpu::Format::stored, gpu::Format::finished};
  loops[static_cast<size_t>(kernel)]({all.data(), formats.data(), {bytes, 0, 2, 1}, {}});
}

// A kernel takes a value and its int as a C struct.
void run_on_padded_pairs(const Update& update, char* values, const char* operands, uint64_t bytes) {
  const uint64_t value_bytes = update.element_bytes - sizeof(int);
  const uint64_t index_at = std::max(value_bytes, uint64_t{sizeof(int)});
  using Padded = std::array<char, 16>;
  const auto pad = [&](const char* packed) {
    Padded padded{};
    std::memcpy(padded.data(), packed, value_bytes);
    std::memcpy(&padded[index_at], packed + value_bytes, sizeof(int));
    return padded;
  };
  for (uint64_t at = 0; at < bytes; at += update.element_bytes) {
    Padded value = pad(values + at);
    run_kernel(update.kernel, value.data(), pad(operands + at).data(), traits(update.kernel).size);
    std::memcpy(values + at, value.data(), value_bytes);
    std::memcpy(values + at + value_bytes, &value[index_at], sizeof(int));
  }
}

}  // namespace

std::optional<Update> Update::reducing(Op op, Extended numbers, uint32_t element_bytes) {
  if (loop_for(op, numbers) == nullptr) return std::nullopt;
  return Update{Kind::reduce, element_bytes, {}, numbers, op};
}

bool Update::apply(char* values, const char* operands, uint64_t operand_bytes) const {
  if (kind == Kind::fetch || operand_bytes == 0) return false;
  if (kind == Kind::compare_and_swap) {
    if (std::memcmp(values, operands + element_bytes, element_bytes) != 0) return false;
    std::memcpy(values, operands, element_bytes);
  } else if (kind == Kind::replace) {
    std::memcpy(values, operands, operand_bytes);
  } else if (extended != Extended::no) {
    loop_for(op, extended)(values, operands, operand_bytes);
  } else if (traits(kernel).padded) {
    run_on_padded_pairs(*this, values, operands, operand_bytes);
  } else {
    run_kernel(kernel, values, operands, operand_bytes);
  }
  return true;
}

}  // namespace convoy::rma
