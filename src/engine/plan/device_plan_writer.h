#pragma once

#include "engine/call/task.h"
#include "engine/plan/plan.h"
#include "gpu/launch/signal_pad.h"

namespace convoy::engine {

// Whether each byte of the task's buffers belongs to one stripe throughout, as a kernel that runs
// the whole schedule needs. Returns why not, or Reason::none.
Reason obstacle_to_stripes(const Task& task);

// Where a rank's kernel finds the memory of each rank of a plan. The signal pad is null for a rank
// that takes no part.
struct MemberMemory {
  char* scratch;
  char* signal_pad;
};

// Restates a plan for convoy_run. Where the buffers start is not part of that, so a
// device plan that the GPU has kept serves other buffers too.
class DevicePlanWriter {
 public:
  // All ranks must have the same limits.
  explicit DevicePlanWriter(unsigned most_blocks = gpu::kMaxBlocks,
                            uint64_t inbox_bytes = gpu::SignalPad::kInboxBytes)
      : most_blocks_(most_blocks), inbox_bytes_(inbox_bytes) {}

  void write(const Plan& plan, const Task& task, const std::vector<MemberMemory>& members);

  const std::vector<char>& device_plan() const { return device_plan_; }
  // All but the epoch.
  const gpu::RunParameters& parameters() const { return parameters_; }
  // These two are the same on all ranks.
  unsigned blocks() const { return blocks_; }
  bool uses_ll() const { return uses_ll_; }

 private:
  void write_header();
  void write_step(const coll::Step& step, bool is_last);
  void write_piece(const coll::Piece& piece);
  void add_operand(const coll::Operand& operand, gpu::Format format);
  void add_inbox(const coll::Operand& slot);

  unsigned most_blocks_;
  uint64_t inbox_bytes_;
  const Plan* plan_ = nullptr;
  const Task* task_ = nullptr;
  const std::vector<MemberMemory>* members_ = nullptr;

  gpu::DevicePlan header_{};
  std::vector<gpu::DevicePlan::Step> steps_;
  std::vector<gpu::DevicePlan::Piece> pieces_;
  std::vector<gpu::DevicePlan::Operand> operands_;
  std::vector<char> device_plan_;
  gpu::RunParameters parameters_{};
  unsigned blocks_ = 0;
  bool uses_ll_ = false;
};

}  // namespace convoy::engine
