#pragma once

#include "tests/mpi/forms.h"
#include "tests/mpi/shape.h"

namespace test {

// So many ints from one rank, laid out in a shape.
class Message {
 public:
  Message(const Shape& shape, int ints, Memory memory = Memory::device)
      : shape_(shape), ints_(ints), buffer_(memory, image(0, 0)) {}

  int* address() const { return buffer_.data() + kMargin; }
  int count() const { return ints_ / shape_.ints(); }
  MPI_Datatype type() const { return shape_.type; }

  void fill(int from) { buffer_.set(image(from, ints_)); }
  testing::AssertionResult holds(int from) const { return holds(from, ints_); }
  testing::AssertionResult holds(int from, int ints) const {
    return same(buffer_.get(), image(from, ints)) << " in a " << shape_.name;
  }

 private:
  static constexpr int kGap = -3;
  static constexpr int kMargin = 8;

  std::vector<int> image(int from, int ints) const {
    std::vector<int> values(count() * shape_.extent + 2 * kMargin, kGap);
    for (int i = 0; i < ints; ++i) values[kMargin + shape_.place_of(i)] = 100 * i + from;
    return values;
  }

  const Shape& shape_;
  int ints_;
  Buffer<int> buffer_;
};

inline int ints_in(const MPI_Status& status) {
  int count = 0;
  MPI_Get_count(&status, MPI_INT, &count);
  return count;
}

}  // namespace test
