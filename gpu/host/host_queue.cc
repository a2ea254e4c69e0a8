#include "gpu/host/host_queue.h"

#include <cstring>

namespace convoy::gpu {

std::vector<const HostLoop*> usable_host_loops() {
  std::vector<const HostLoop*> loops = {kBaselineLoops};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) loops.push_back(kAvx2Loops);
#endif
  return loops;
}

void copy_on_host(const Operand& to, const Operand& from, uint64_t bytes) {
  if (bytes == 0) return;
  each_common_run(to, from, bytes, [](char* target, const char* source, uint64_t length) {
    std::memcpy(target, source, length);
  });
}

void HostQueue::run(const Work& work) {
  for (const Piece& piece : work.pieces) {
    const Operand* first = &work.operands[piece.first];
    const Operand* end = first + piece.sources + piece.destinations;
    if (std::any_of(first, end, [](const Operand& operand) { return operand.layout; })) {
      for (const Operand* to = first + 1; to != end; ++to) copy_on_host(*to, *first, piece.bytes);
      continue;
    }
    addresses_.clear();
    formats_.clear();
    for (const Operand* operand = first; operand != end; ++operand) {
      addresses_.push_back(operand->address);
      formats_.push_back(operand->format);
    }
    loops_[static_cast<size_t>(work.kernel)](
        {addresses_.data(), formats_.data(), piece, work.scaling});
  }
}

}  // namespace convoy::gpu
