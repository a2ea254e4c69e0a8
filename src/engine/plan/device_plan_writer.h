#pragma once

#include "engine/call/task.h"
#include "engine/plan/plan.h"
#include "gpu/launch/signal_pad.h"

namespace convoy::engine {

// Whether each byte of the task's buffers belongs to one stripe throughout, as a kernel that runs
// the whole schedule needs. Returns why not, or Reason::none.
Reason obstacle_to_stripes(const Task& task);

// Whether every rank's plan for this call takes at most so many bytes as a device plan, and few
// enough steps and rounds. All ranks get the same answer.
bool fits_a_kernel(const Plan& plan, uint64_t bytes);

// Where a rank's kernel finds the memory of a member of its node. The signal pad is null for one
// that takes no part.
struct MemberMemory {
  char* scratch;
  char* signal_pad;
};

struct KernelMemory {
  std::vector<MemberMemory> members;
  uint64_t inbox_bytes = 0;  // the same on all ranks
  char* net = nullptr;
};

// Restates a plan for convoy_run. Where the buffers start is not part of that, so a
// device plan that the GPU has kept serves other buffers too.
class DevicePlanWriter {
 public:
  using EndOf = FunctionRef<gpu::MoveEnd(const gpu::Operand&)>;

  // All ranks must have the same arguments. A queued call may be launched a round at a time, so its
  // steps have no lag.
  explicit DevicePlanWriter(unsigned most_blocks = gpu::kMaxBlocks, bool is_queued = false)
      : most_blocks_(most_blocks), is_queued_(is_queued) {}

  // `end_of` is asked about the blocks that have gaps.
  void write(
      const Plan& plan, const Task& task, const KernelMemory& memory,
      EndOf end_of = [](const gpu::Operand&) { return gpu::MoveEnd{}; });

  const std::vector<char>& device_plan() const { return device_plan_; }
  // All but the epoch, and what the launch sets.
  const gpu::RunParameters& parameters() const { return parameters_; }
  // These two are the same on all ranks.
  unsigned blocks() const { return header_.blocks; }
  bool uses_ll() const { return uses_ll_; }

 private:
  void write_header();
  gpu::DevicePlan::Step& begin_step(uint8_t lag);
  void write_step(const coll::Step& step);
  void write_waits(const coll::Step& step, gpu::DevicePlan::Step& written) const;
  void write_piece(const coll::Piece& piece);
  void add_scratch(const coll::Operand& slot, gpu::DevicePlan::Operand& added);
  // Returns the low bits that limit its grain.
  uint64_t add_block(const coll::Operand& operand, gpu::DevicePlan::Operand& added);
  void join_parts();

  unsigned most_blocks_;
  bool is_queued_;
  const Plan* plan_ = nullptr;
  const Task* task_ = nullptr;
  const KernelMemory* memory_ = nullptr;
  const EndOf* end_of_ = nullptr;

  gpu::DevicePlan header_{};
  std::vector<gpu::DevicePlan::Step> steps_;
  std::vector<gpu::DevicePlan::Piece> pieces_;
  std::vector<gpu::DevicePlan::Operand> operands_;
  std::vector<gpu::DevicePlan::Gaps> gaps_;
  std::vector<char> device_plan_;
  gpu::RunParameters parameters_{};
  bool uses_ll_ = false;
};

}  // namespace convoy::engine
