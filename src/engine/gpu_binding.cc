#include "engine/gpu_binding.h"

namespace convoy::engine {
namespace {

constexpr const char* kDetour = "; data goes through host memory, which is slower. ";

}  // namespace

GpuBinding::GpuBinding(gpu::Device& device, DeviceScratch& scratch, uint64_t most_scratch,
                       const transport::Node& node, transport::Channel* channel)
    : device_(device),
      scratch_(scratch),
      node_(node),
      queue_(device.lease_queue()),
      addresses_(node.ranks()),
      alone_(node.ranks() == 1 && channel == nullptr) {
  if (!device.kernel_trouble().empty()) {
    trouble_ = Reason::no_kernel_image;
    notice_ = text("cannot load kernels for the ", device.name(), " (", device.kernel_trouble(),
                   ")", kDetour,
                   device.vendor() == gpu::Vendor::cuda
                       ? "Build Convoy with a CUDA toolkit that suits this driver and GPU."
                       : "Name this GPU in HIP_ARCHS when configuring Convoy.");
    return;
  }
  if (alone_) return;
  const auto [block, refusal] = scratch.take(device, most_scratch);
  block_ = block;
  if (block != nullptr && channel != nullptr) prepare_wire(*channel);
  if (block != nullptr) return;
  if (refusal.empty()) {
    trouble_ = Reason::scratch_cap;
    notice_ = text("other communicators and persistent requests hold all the device scratch",
                   kDetour, "Free some, or raise CONVOY_SCRATCH.");
  } else {
    trouble_ = Reason::no_device_scratch;
    notice_ = text("cannot set up device scratch (", refusal, ")", kDetour,
                   "If the GPU is full, lower CONVOY_SCRATCH.");
  }
}

void GpuBinding::prepare_wire(transport::Channel& channel) {
  char* own = block_->memory->address();
  if (channel.moves_memory_of(device_.vendor()))
    enrolment_ = channel.network().enrol(device_, own, block_->card.bytes);
  if (enrolment_) {
    wire_ = {own, own, enrolment_.get()};
  } else if (char* pinned = pinned_scratch()) {
    const uint64_t offset = node_.rank() * node_.scratch_bytes();
    wire_ = {pinned + offset, node_.scratch() + offset};
  } else {
    trouble_ = Reason::no_pinning;
    notice_ = text("cannot pin memory for the network", kDetour,
                   "Check the limit on locked memory (ulimit -l).");
  }
}

GpuBinding::~GpuBinding() {
  enrolment_.reset();
  if (block_ != nullptr) scratch_.give_back(*block_);
}

uint64_t GpuBinding::scratch_bytes() const {
  // A rank on its own needs none, and so is not limited by it.
  return alone_ ? 4 * kGiB : card().bytes;
}

std::string GpuBinding::link(const std::vector<ScratchCard>& cards) {
  opened_.clear();
  for (int rank = 0; rank < node_.ranks(); ++rank) {
    addresses_[rank] = nullptr;
    if (cards[rank].bytes == 0 || block_ == nullptr) continue;
    if (rank == node_.rank()) {
      addresses_[rank] = block_->memory->address();
      continue;
    }
    auto [memory, refusal] = scratch_.open(device_, cards[rank]);
    if (!memory) {
      return text("cannot open another rank's memory on ",
                  cards[rank].gpu == block_->card.gpu ? "the same GPU" : "another GPU", " (",
                  refusal, ")", kDetour,
                  "Let every rank see all GPUs of its node (in Slurm, without --gpus-per-task or"
                  " --gpu-bind), and check that the GPUs have peer access.");
    }
    addresses_[rank] = memory->address();
    opened_.push_back(std::move(memory));
  }
  return {};
}

char* GpuBinding::pinned_scratch() {
  if (!std::exchange(pinning_tried_, true)) {
    pinned_ = device_.pin(node_.scratch(), node_.ranks() * node_.scratch_bytes()).value;
  }
  return pinned_ ? pinned_->address() : nullptr;
}

}  // namespace convoy::engine
