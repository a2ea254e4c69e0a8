#include "mpi/window/shadow.h"

#include <cstring>

#include "gpu/copy/copier.h"

namespace convoy::mpi {
namespace {

// Calls visit(start, bytes) for each run in which they differ.
template <class Visit>
void each_difference(const char* one, const char* other, uint64_t bytes, const Visit& visit) {
  for (uint64_t page = 0; page < bytes; page += 4 * kKiB) {
    const uint64_t end = std::min(page + 4 * kKiB, bytes);
    if (std::memcmp(one + page, other + page, end - page) == 0) continue;
    for (uint64_t at = page; at < end; ++at) {
      const uint64_t start = at;
      while (at < end && one[at] != other[at]) ++at;
      if (at > start) visit(start, at - start);
    }
  }
}

}  // namespace

Shadow::Shadow(gpu::Device& device, char* memory, uint64_t bytes)
    : device_(device),
      memory_(memory),
      bytes_(bytes),
      skew_(reinterpret_cast<uintptr_t>(memory) % kCacheLine),
      public_(skew_ + bytes),
      agreed_(bytes) {}

void Shadow::publish(uint64_t start, uint64_t bytes, Waiter& waiter) {
  constexpr uint64_t kPiece = 8 * kMiB;
  const gpu::HostBuffer buffer(device_, std::min(bytes, kPiece));
  for (uint64_t at = start; at < start + bytes; at += kPiece) {
    const uint64_t piece = std::min(start + bytes - at, kPiece);
    gpu::Copier copier(gpu::ProgramStream{});
    copier.download({buffer.address()}, {memory_ + at}, piece);
    copier.finish(waiter);
    each_difference(buffer.address(), agreed_.address() + at, piece,
                    [&](uint64_t run, uint64_t length) {
                      for (char* copy : {address(), agreed_.address()})
                        std::memcpy(copy + at + run, buffer.address() + run, length);
                    });
  }
}

// Only the very bytes, since the program may be writing to their neighbours.
void Shadow::collect(Waiter& waiter) {
  constexpr uint64_t kPiece = 256 * kKiB;
  using gpu::LayoutBuilder;
  for (uint64_t at = 0; at < bytes_; at += kPiece) {
    const auto piece = static_cast<int64_t>(std::min(bytes_ - at, kPiece));
    char* agreed = agreed_.address() + at;
    std::vector<gpu::LayoutNode> runs;
    uint64_t changed = 0;
    each_difference(address() + at, agreed, piece, [&](uint64_t run, uint64_t length) {
      std::memcpy(agreed + run, address() + at + run, length);
      runs.push_back(LayoutBuilder::shift(LayoutBuilder::run(length), static_cast<int64_t>(run)));
      changed += length;
    });
    if (changed == 0) continue;
    LayoutBuilder builder;
    const auto layout = builder.finish(builder.sequence(runs), piece, {0, piece});
    gpu::Copier copier;
    copier.upload(layout->operand(memory_ + at, changed), layout->operand(agreed, changed),
                  changed);
    copier.finish(waiter);
  }
}

}  // namespace convoy::mpi
