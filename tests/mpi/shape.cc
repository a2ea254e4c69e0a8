#include "tests/mpi/shape.h"

#include <algorithm>

namespace test {
namespace {

constexpr MPI_Aint kInt = sizeof(int);

using Ints = std::vector<int>;
using Bytes = std::vector<MPI_Aint>;

// Calls an MPI constructor with pointers in place of the vectors.
template <class T>
T argument(const T& value) {
  return value;
}
template <class T>
const T* argument(const std::vector<T>& values) {
  return values.data();
}
template <class Constructor, class... Arguments>
MPI_Datatype make(Constructor constructor, const Arguments&... arguments) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  constructor(argument(arguments)..., &type);
  MPI_Type_commit(&type);
  return type;
}

std::vector<Shape> make_shapes() {
  MPI_Datatype vector = make(MPI_Type_vector, 3, 2, 3, MPI_INT);
  MPI_Datatype pair = make(MPI_Type_indexed, 2, Ints{1, 1}, Ints{2, 0}, MPI_INT);
  const Ints dealt = {MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_BLOCK};
  const Ints lengths = {2, MPI_DISTRIBUTE_DFLT_DARG};
  return {
      {"int", MPI_INT, {0}, 1},
      {"2int", MPI_2INT, {0, 1}, 2},
      {"contiguous", make(MPI_Type_contiguous, 3, MPI_INT), {0, 1, 2}, 3},
      {"vector", vector, {0, 1, 3, 4, 6, 7}, 8},
      {"dup", make(MPI_Type_dup, vector), {0, 1, 3, 4, 6, 7}, 8},
      {"backwards hvector",
       make(MPI_Type_create_hvector, 2, 2, -3 * kInt, MPI_INT),
       {0, 1, -3, -2},
       5},
      {"indexed", pair, {2, 0}, 3},
      // No gaps, and yet not contiguous.
      {"permuted",
       make(MPI_Type_create_indexed_block, 4, 1, Ints{0, 2, 1, 3}, MPI_INT),
       {0, 2, 1, 3},
       4},
      {"hindexed",
       make(MPI_Type_create_hindexed, 3, Ints{1, 0, 2}, Bytes{-2 * kInt, 0, kInt}, MPI_INT),
       {-2, 1, 2},
       5},
      {"hindexed block",
       make(MPI_Type_create_hindexed_block, 2, 1, Bytes{kInt, 5 * kInt}, pair),
       {3, 1, 7, 5},
       7},
      {"struct",
       make(MPI_Type_create_struct, 3, Ints{2, 1, 2}, Bytes{0, 7 * kInt, 16 * kInt},
            std::vector{pair, vector, MPI_INT}),
       {2, 0, 5, 3, 7, 8, 10, 11, 13, 14, 16, 17},
       18},
      {"resized", make(MPI_Type_create_resized, MPI_INT, -kInt, 3 * kInt), {0}, 3},
      {"shifted", make(MPI_Type_create_hindexed, 1, Ints{2}, Bytes{3 * kInt}, MPI_INT), {3, 4}, 2},
      {"vector of indexed",
       make(MPI_Type_vector, 3, 2, 3, pair),
       {2, 0, 5, 3, 11, 9, 14, 12, 20, 18, 23, 21},
       24},
      {"subarray",
       make(MPI_Type_create_subarray, 3, Ints{2, 3, 3}, Ints{1, 2, 2}, Ints{1, 0, 1}, MPI_ORDER_C,
            MPI_INT),
       {10, 11, 13, 14},
       18},
      {"Fortran subarray",
       make(MPI_Type_create_subarray, 2, Ints{4, 3}, Ints{3, 2}, Ints{1, 1}, MPI_ORDER_FORTRAN,
            MPI_INT),
       {5, 6, 7, 9, 10, 11},
       12},
      // Process (0, 1) of 2 by 2 has rows 0, 1 and 4 of 5, and column 2 of 3.
      {"darray",
       make(MPI_Type_create_darray, 4, 1, 2, Ints{5, 3}, dealt, lengths, Ints{2, 2}, MPI_ORDER_C,
            MPI_INT),
       {2, 5, 14},
       15},
      // Process (1, 0) has rows 2 and 3, and columns 0 and 1.
      {"Fortran darray",
       make(MPI_Type_create_darray, 4, 2, 2, Ints{5, 3}, dealt, lengths, Ints{2, 2},
            MPI_ORDER_FORTRAN, MPI_INT),
       {2, 3, 7, 8},
       15},
  };
}

}  // namespace

const std::vector<Shape>& shapes() {
  static const std::vector<Shape> all = make_shapes();
  return all;
}

const Shape& shape_named(const std::string& name) {
  return *std::find_if(shapes().begin(), shapes().end(),
                       [&](const Shape& shape) { return shape.name == name; });
}

}  // namespace test
