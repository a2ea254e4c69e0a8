// Work that holds a GPU's kernels to the host's loops.
#pragma once

#include <random>

#include "gpu/queue.h"

namespace convoy::rig {

// With the top exponent bits clear, so that no float is or becomes a NaN.
inline std::vector<char> random_bytes(size_t count) {
  std::mt19937 random(1);
  std::vector<char> bytes(count);
  for (char& byte : bytes)
    byte = static_cast<char>(random() & 0xbfU & (random() % 8 == 0 ? 0 : ~0U));
  return bytes;
}

constexpr size_t kOperandsApart = 160000;
constexpr size_t kCombinedBytes = 7 * kOperandsApart;
constexpr int kCombineVariants = 4;

// On kCombinedBytes from `memory` on: aligned or not, with two sources or more than are in flight.
inline gpu::Work combine_case(gpu::Kernel kernel, int variant, char* memory) {
  const gpu::KernelTraits& kind = traits(kernel);
  const size_t offset = variant % 2 == 0 ? 0 : kind.alignment;
  const uint16_t sources = kind.op == gpu::Op::copy ? 1 : 2 + variant / 2 * 3;
  gpu::Work work{kernel, {{70000 + uint64_t{kind.size} * 3, 0, sources, 2}}, {}, {0.25, 3}};
  for (size_t i = 0; i < sources + 2U; ++i) {
    gpu::Operand& operand = work.operands.emplace_back();
    operand.address = memory + offset + i * kOperandsApart;
    if (kind.wide_size > 0 && i >= sources)
      operand.format = i == sources ? gpu::Format::finished : gpu::Format::wide;
    if (operand.format == gpu::Format::wide)
      operand.address += offset * (kind.wide_size / kind.size - 1);
  }
  return work;
}

// Three grains of data in every seven.
inline std::shared_ptr<const gpu::Layout> layout_with_gaps(uint64_t grain) {
  return gpu::LayoutBuilder().finish(gpu::LayoutBuilder::run(3 * grain),
                                     static_cast<int64_t>(7 * grain),
                                     {0, static_cast<int64_t>(3 * grain)});
}

}  // namespace convoy::rig
