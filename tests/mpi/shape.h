#pragma once

#include <mpi.h>

#include <string>
#include <vector>

namespace test {

// A datatype made of ints, with its type map worked out by hand. All units are ints.
struct Shape {
  std::string name;
  MPI_Datatype type;
  std::vector<int> offsets;
  int extent;

  int ints() const { return static_cast<int>(offsets.size()); }
  // Where the data's int number `index` lies.
  int place_of(int index) const { return index / ints() * extent + offsets[index % ints()]; }
};

// Every shape's number of ints divides this.
constexpr int kCommonInts = 12;

// MPI_INT first, then one or more for each constructor.
const std::vector<Shape>& shapes();
const Shape& shape_named(const std::string& name);

}  // namespace test
