#pragma once

#include <mpi.h>

#include "gpu/discovery/place.h"
#include "mpi/datatype/datatype.h"

namespace convoy::mpi {

// An array of counts or displacements, of either width.
class Integers {
 public:
  Integers() = default;
  template <class T>
  explicit Integers(const T* values) : values_(values), wide_(sizeof(T) == sizeof(int64_t)) {}

  explicit operator bool() const { return values_ != nullptr; }
  bool is_same_array(const Integers& other) const { return values_ == other.values_; }
  int64_t operator[](int index) const {
    return wide_ ? static_cast<const int64_t*>(values_)[index]
                 : static_cast<const int*>(values_)[index];
  }

 private:
  const void* values_ = nullptr;
  bool wide_ = false;
};

// One buffer of a call, as the program described it. Any of it may be garbage where MPI ignores it.
struct BufferArguments {
  const void* address = nullptr;
  int64_t count = 0;
  MPI_Datatype type{};
  Integers counts{};
  Integers displacements{};
  const MPI_Datatype* types = nullptr;  // with these, displacements are in bytes
  bool arrays_missing = false;          // one that the function takes is null
};

struct Block {
  int64_t offset;  // in bytes
  uint64_t count;
  const Datatype* type;  // null if the count is 0

  uint64_t bytes() const { return count == 0 ? 0 : count * type->size(); }
  gpu::Span span() const {
    return bytes() == 0 ? gpu::Span{}
                        : type->span().repeated(count, type->extent()).shifted(offset);
  }
  gpu::Operand operand(const void* base) const {
    return count == 0 ? gpu::Operand{} : type->operand(displace(base, offset), count);
  }
};

// The blocks that a call reads, or those that it writes. It refers to the program's arrays.
class BufferBlocks {
 public:
  // These return false if MPI is sure to reject the arguments.
  // Blocks of equal size, one after another.
  bool describe_equal(const void* address, int64_t count, MPI_Datatype type, int blocks = 1) {
    address_ = address;
    blocks_ = blocks;
    count_ = count;
    if (count <= 0) return count == 0;
    type_ = Datatype::of(type);
    if (type_ == nullptr) return false;
    bytes_ = count * blocks * type_->size();
    return true;
  }
  // A block for each rank, from the arrays if there are any.
  bool describe_each(const BufferArguments& buffer, int blocks) {
    if (buffer.arrays_missing) return blocks == 0;
    return !buffer.counts ? describe_equal(buffer.address, buffer.count, buffer.type, blocks)
                          : describe_varied(buffer, blocks);
  }
  // One block of another buffer.
  void describe_part(const BufferBlocks& whole, int index);

  const void* address() const { return address_; }
  int blocks() const { return blocks_; }
  uint64_t bytes() const { return bytes_; }
  // Null if there is no data, or has a type for each block.
  const Datatype* type() const { return type_; }

  // Calls visit(index, block).
  template <class Visit>
  void each_block(const Visit& visit) const {
    const int64_t extent = type_ == nullptr ? 0 : type_->extent();
    int64_t next = origin_;
    for (int i = 0; i < blocks_; ++i) {
      const int64_t count = counts_ ? counts_[i] : count_;
      if (count == 0) {
        visit(i, Block{0, 0, nullptr});
      } else if (types_ != nullptr) {
        visit(i, Block{displacements_[i], static_cast<uint64_t>(count), Datatype::of(types_[i])});
      } else {
        visit(i, Block{displacements_ ? displacements_[i] * extent : next,
                       static_cast<uint64_t>(count), type_});
        next += count * extent;
      }
    }
  }

  std::vector<Block> all() const {
    std::vector<Block> blocks;
    each_block([&](int, const Block& block) { blocks.push_back(block); });
    return blocks;
  }

  gpu::Span span() const;
  gpu::Place survey() const;

 private:
  bool describe_varied(const BufferArguments& buffer, int blocks);

  const void* address_ = nullptr;
  int blocks_ = 0;
  uint64_t bytes_ = 0;
  int64_t origin_ = 0;
  int64_t count_ = 0;
  const Datatype* type_ = nullptr;
  Integers counts_;
  Integers displacements_;
  const MPI_Datatype* types_ = nullptr;
};

}  // namespace convoy::mpi
