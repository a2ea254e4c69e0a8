#include "gpu/relay_queue.h"

namespace convoy::gpu {

void RelayQueue::run(const Work& work) {
  const KernelTraits& kernel = traits(work.kernel);
  work_ = work;
  for (const Piece& piece : work.pieces) {
    for (unsigned i = 0; i < unsigned{piece.sources} + piece.destinations; ++i) {
      Operand& operand = work_.operands[piece.first + i];
      Device* device = survey(operand, piece.bytes).device;
      if (device == nullptr) continue;
      const bool source = i < piece.sources;
      const uint64_t bytes = piece.bytes - kernel.trailing_padding;
      relayed_.push_back({operand, device->lease_host_buffer(piece.bytes), source ? 0 : bytes});
      operand = {relayed_.back().buffer->memory.address(), nullptr, 0, operand.format};
      // A destination's padding must come back as it was.
      if (source || kernel.padded) copier_.download(operand, relayed_.back().user, bytes);
    }
  }
  copier_.finish();
  host_.run(work_);
  for (const Relayed& relayed : relayed_) {
    copier_.upload(relayed.user, {relayed.buffer->memory.address()}, relayed.bytes_back);
  }
  copier_.finish();
  relayed_.clear();
}

}  // namespace convoy::gpu
