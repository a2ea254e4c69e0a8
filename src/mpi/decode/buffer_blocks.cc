#include "mpi/decode/buffer_blocks.h"

namespace convoy::mpi {

bool BufferBlocks::describe_varied(const BufferArguments& buffer, int blocks) {
  address_ = buffer.address;
  blocks_ = blocks;
  counts_ = buffer.counts;
  displacements_ = buffer.displacements;
  types_ = buffer.types;
  for (int i = 0; i < blocks; ++i) {
    if (counts_[i] < 0) return false;
    // Some MPIs take a null type for an empty block, and such a rank must not miss the vote.
    if (counts_[i] == 0) continue;
    if (types_ != nullptr || type_ == nullptr) {
      type_ = Datatype::of(types_ == nullptr ? buffer.type : types_[i]);
      if (type_ == nullptr) return false;
    }
    bytes_ += counts_[i] * type_->size();
  }
  if (types_ != nullptr) type_ = nullptr;
  return true;
}

void BufferBlocks::describe_part(const BufferBlocks& whole, int index) {
  address_ = whole.address_;
  blocks_ = 1;
  whole.each_block([&](int i, const Block& block) {
    if (i != index) return;
    origin_ = block.offset;
    count_ = static_cast<int64_t>(block.count);
    type_ = block.type;
    bytes_ = block.bytes();
  });
}

gpu::Span BufferBlocks::span() const {
  if (!counts_) return Block{origin_, static_cast<uint64_t>(count_ * blocks_), type_}.span();
  gpu::Span span;
  each_block([&](int, const Block& block) { span.include(block.span()); });
  return span;
}

gpu::Place BufferBlocks::survey() const {
  if (bytes_ == 0) return {};
  if (type_ != nullptr && type_->plain() && !displacements_) {
    return gpu::Place::of(gpu::locate(displace(address_, origin_)));
  }
  if (address_ != MPI_BOTTOM) {
    const auto may_span = [&] {
      bool any = false;
      each_block([&](int, const Block& block) {
        any |= block.bytes() > 0 && block.type->may_span_allocations();
      });
      return any;
    };
    if (const auto place = gpu::survey_ends(address_, span(), may_span)) return *place;
  }
  gpu::Place place;
  each_block([&](int, const Block& block) {
    if (block.bytes() > 0) place.include(gpu::survey(block.operand(address_), block.bytes()));
  });
  return place;
}

}  // namespace convoy::mpi
