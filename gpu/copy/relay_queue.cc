#include "gpu/copy/relay_queue.h"

namespace convoy::gpu {

void RelayQueue::run(const Work& work) { waiting_.push_back(work); }

// Also points the work at the host buffers.
void RelayQueue::download(Work& work) {
  const KernelTraits& kernel = traits(work.kernel);
  for (const Piece& piece : work.pieces) {
    for (unsigned i = 0; i < unsigned{piece.sources} + piece.destinations; ++i) {
      Operand& operand = work.operands[piece.first + i];
      Device* device = survey(operand, piece.bytes).device;
      if (device == nullptr) continue;
      const bool source = i < piece.sources;
      const uint64_t bytes = piece.bytes - kernel.trailing_padding;
      relayed_.push_back({operand, HostBuffer(*device, piece.bytes), source ? 0 : bytes});
      operand = {relayed_.back().buffer.address(), nullptr, 0, operand.format};
      // A destination's padding must come back as it was.
      if (source || kernel.padded) copier_.download(operand, relayed_.back().user, bytes);
    }
  }
}

bool RelayQueue::reached(Ticket ticket) {
  while (finished_ < ticket && entry_.passed() && copier_.is_finished()) {
    switch (phase_) {
      case Phase::waiting:
        download(waiting_.front());
        phase_ = Phase::downloading;
        break;
      case Phase::downloading:
        host_.run(waiting_.front());
        for (const Relayed& relayed : relayed_) {
          copier_.upload(relayed.user, {relayed.buffer.address()}, relayed.bytes_back);
        }
        phase_ = Phase::uploading;
        break;
      case Phase::uploading:
        relayed_.clear();
        waiting_.pop_front();
        ++finished_;
        phase_ = Phase::waiting;
    }
  }
  return finished_ >= ticket;
}

}  // namespace convoy::gpu
