#include "tools/bench/setup/interior.h"

namespace convoy::bench {
namespace {

constexpr unsigned kSweeps = 8;

}  // namespace

// The new field comes first, and then the old one with a plane to spare at either end.
Interior::Interior(int side, Memory memory, gpu::Device* device)
    : cells_(static_cast<uint64_t>(side) * side * side), strides_{1, side, ptrdiff_t{side} * side} {
  const uint64_t all = 2 * (cells_ + strides_[2]);
  if (!on_gpu(memory)) {
    on_host_.resize(all);
    return;
  }
  if (!device->can_run(gpu::Kernel::sum_u64))
    fail("no interior kernel: ", device->kernel_trouble());
  auto [region, refusal] = device->allocate(all * sizeof(double));
  if (!region) fail("no memory for the interior of a box of ", side, ": ", refusal);
  on_gpu_ = std::move(region);
  queue_ = device->lease_queue();

  char** operand = batch_.operands;
  char* centre = on_gpu_->address() + (cells_ + strides_[2]) * sizeof(double);
  *operand++ = centre;
  for (const ptrdiff_t stride : strides_) {
    *operand++ = centre - stride * sizeof(double);
    *operand++ = centre + stride * sizeof(double);
  }
  const auto sources = static_cast<uint16_t>(operand - batch_.operands);
  *operand = on_gpu_->address();
  // Integers move as many bytes as doubles, and every GPU has them.
  batch_.kernel = gpu::Kernel::sum_u64;
  batch_.count = kSweeps;
  std::fill_n(batch_.pieces, kSweeps, gpu::Piece{cells_ * sizeof(double), 0, sources, 1});
}

void Interior::start() {
  if (queue_) {
    gpu::Device& device = queue_->device();
    const auto blocks =
        static_cast<unsigned>(power_of_two_from(divide_up(cells_, gpu::kThreadsPerBlock)));
    device.launch({device.function(gpu::Entry::combine), &batch_, sizeof batch_, blocks},
                  queue_->stream());
    return;
  }
  for (unsigned sweep = 0; sweep < kSweeps; ++sweep) {
    for (uint64_t cell = 0; cell < cells_; ++cell) {
      const double* centre = &on_host_[cells_ + strides_[2] + cell];
      double sum = *centre;
      for (const ptrdiff_t stride : strides_) sum += centre[-stride] + centre[stride];
      on_host_[cell] = sum;
    }
  }
}

void Interior::finish() {
  Waiter waiter;
  if (queue_) queue_->drain(waiter);
}

}  // namespace convoy::bench
