#include "mpi/datatype/reduction.h"

#include <array>
#include <initializer_list>
#include <string_view>
#include <type_traits>
#include <utility>

#include "mpi/datatype/extensions.h"

namespace convoy::mpi {
namespace {

using gpu::Op;
using gpu::Type;
using Group = Element::Group;

// Types of one kind, and the kernels' type for each size that they may have.
struct Kind {
  Group group;
  std::initializer_list<std::pair<int64_t, Type>> by_size;
  std::initializer_list<MPI_Datatype> members;
  int combiner = MPI_UNDEFINED;  // of Fortran's parameterised types of this kind
};

// By name, since the MPI that runs may have more of them than the header that was built with.
std::optional<Type> half_of(MPI_Datatype type, int combiner) {
  if (const auto own = Extensions::half_of(type)) return own;
#ifdef MPIX_C_FLOAT16  // which has no name in MPICH 4.0
  if (type == MPIX_C_FLOAT16) return Type::f16;
#endif
  if (combiner != MPI_COMBINER_NAMED) return std::nullopt;
  std::array<char, MPI_MAX_OBJECT_NAME + 1> buffer{};
  int length = 0;
  PMPI_Type_get_name(type, buffer.data(), &length);
  const std::string_view name = buffer.data();
  if (name == "MPIX_C_FLOAT16" || name == "MPIX_SHORT_FLOAT" || name == "MPI_SHORT_FLOAT" ||
      name == "MPI_REAL2") {
    return Type::f16;
  }
  if (name == "MPIX_BFLOAT16" || name == "MPIX_C_BF16") return Type::bf16;
  return std::nullopt;
}

}  // namespace

std::optional<Element> element_of(MPI_Datatype type, int combiner, int64_t size) {
  if (const auto half = size == 2 ? half_of(type, combiner) : std::nullopt) {
    return Element{Group::real, *half};
  }
  const std::initializer_list<std::pair<int64_t, Type>> with_sign = {
      {1, Type::i8}, {2, Type::i16}, {4, Type::i32}, {8, Type::i64}};
  const std::initializer_list<std::pair<int64_t, Type>> without_sign = {
      {1, Type::u8}, {2, Type::u16}, {4, Type::u32}, {8, Type::u64}};
  // The kind always comes from the handle: a size alone cannot tell a half from a short.
  const Kind kinds[] = {
      {Group::c_integer,
       with_sign,
       {MPI_INT, MPI_LONG, MPI_LONG_LONG, MPI_SHORT, MPI_SIGNED_CHAR, MPI_INT8_T, MPI_INT16_T,
        MPI_INT32_T, MPI_INT64_T}},
      {Group::c_integer,
       without_sign,
       {MPI_UNSIGNED, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG, MPI_UNSIGNED_SHORT,
        MPI_UNSIGNED_CHAR, MPI_UINT8_T, MPI_UINT16_T, MPI_UINT32_T, MPI_UINT64_T}},
      // Not in the standard, but the MPIs allow it and PyTorch relies on it.
      {Group::c_integer, std::is_signed_v<char> ? with_sign : without_sign, {MPI_CHAR}},
      {Group::integer,
       with_sign,
       {MPI_AINT, MPI_OFFSET, MPI_COUNT, MPI_INTEGER},
       MPI_COMBINER_F90_INTEGER},
      {Group::real,
       {{4, Type::f32}, {8, Type::f64}},
       {MPI_FLOAT, MPI_DOUBLE, MPI_REAL, MPI_DOUBLE_PRECISION},
       MPI_COMBINER_F90_REAL},
      {Group::complex,
       {{8, Type::c32}, {16, Type::c64}},
       {MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_CXX_FLOAT_COMPLEX, MPI_CXX_DOUBLE_COMPLEX,
        MPI_COMPLEX, MPI_DOUBLE_COMPLEX},
       MPI_COMBINER_F90_COMPLEX},
      {Group::boolean, without_sign, {MPI_C_BOOL, MPI_CXX_BOOL}},
      {Group::logical, without_sign, {MPI_LOGICAL}},
      {Group::byte, without_sign, {MPI_BYTE}},
      {Group::pair, {{6, Type::i16_i32}}, {MPI_SHORT_INT}},
      {Group::pair, {{8, Type::i32_i32}}, {MPI_2INT, MPI_2INTEGER}},
      {Group::pair, {{12, Type::i64_i32}}, {MPI_LONG_INT}},
      {Group::pair, {{8, Type::f32_i32}}, {MPI_FLOAT_INT}},
      {Group::pair, {{12, Type::f64_i32}}, {MPI_DOUBLE_INT}},
      {Group::pair, {{8, Type::f32_f32}, {16, Type::f64_f64}}, {MPI_2REAL, MPI_2DOUBLE_PRECISION}},
#ifdef MPI_INTEGER8  // an MPI built without Fortran lacks these
      {Group::integer, with_sign, {MPI_INTEGER1, MPI_INTEGER2, MPI_INTEGER4, MPI_INTEGER8}},
      {Group::real, {{4, Type::f32}, {8, Type::f64}}, {MPI_REAL4, MPI_REAL8}},
      {Group::complex, {{8, Type::c32}, {16, Type::c64}}, {MPI_COMPLEX8, MPI_COMPLEX16}},
#endif
#ifdef MPI_LOGICAL8
      {Group::logical, without_sign, {MPI_LOGICAL1, MPI_LOGICAL2, MPI_LOGICAL4, MPI_LOGICAL8}},
#endif
  };
  for (const Kind& kind : kinds) {
    bool member = combiner == kind.combiner;
    for (MPI_Datatype candidate : kind.members) member |= candidate == type;
    for (const auto& [bytes, kernel_type] : kind.by_size) {
      if (member && bytes == size) return Element{kind.group, kernel_type};
    }
  }
  return std::nullopt;
}

std::optional<Op> op_of(MPI_Op op) {
  if (op == MPI_SUM || Extensions::is_average(op)) return Op::sum;
  if (op == MPI_MAX) return Op::max;
  if (op == MPI_MIN) return Op::min;
  if (op == MPI_PROD) return Op::prod;
  if (op == MPI_LAND) return Op::land;
  if (op == MPI_LOR) return Op::lor;
  if (op == MPI_LXOR) return Op::lxor;
  if (op == MPI_BAND) return Op::band;
  if (op == MPI_BOR) return Op::bor;
  if (op == MPI_BXOR) return Op::bxor;
  if (op == MPI_MINLOC) return Op::minloc;
  if (op == MPI_MAXLOC) return Op::maxloc;
  return std::nullopt;
}

std::optional<gpu::Kernel> kernel_for(Op op, const Element& element) {
  const bool logical = op == Op::land || op == Op::lor || op == Op::lxor;
  const bool bitwise = op == Op::band || op == Op::bor || op == Op::bxor;
  switch (element.group) {
    case Group::integer:
      if (logical) return std::nullopt;
      break;
    case Group::boolean:
      if (!logical) return std::nullopt;
      break;
    case Group::logical:
      if (!logical) return std::nullopt;
      // Fortran's true is 1 or -1, as the compiler likes; bitwise ops keep either.
      op = op == Op::land ? Op::band : op == Op::lor ? Op::bor : Op::bxor;
      break;
    case Group::byte:
      if (!bitwise) return std::nullopt;
      break;
    default:  // the kernels that exist are those that MPI allows
      break;
  }
  return gpu::kernel_for(op, element.type);
}

}  // namespace convoy::mpi
