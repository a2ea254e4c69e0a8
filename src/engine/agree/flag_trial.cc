#include "engine/agree/flag_trial.h"

#include <utility>

namespace convoy::engine {
namespace {

constexpr uint64_t kTrialChunk = 512;
constexpr int kTrialRounds = 4;

}  // namespace

FlagTrial::FlagTrial(GpuBinding& binding, int own, uint32_t members, Protocol protocol,
                     uint32_t epoch)
    : binding_(binding),
      ranks_(__builtin_popcount(members)),
      epoch_(epoch),
      count_(kTrialChunk / sizeof(uint32_t) *
             (protocol == Protocol::flags ? kTrialRounds * ranks_ : 1)),
      data_(binding.device(), count_ * sizeof(uint32_t), gpu::HostBuffer::Use::bounce) {
  char* data = address_for_kernels(binding.device(), data_.address());
  if (data == nullptr) return;

  Task task;
  coll::Problem& problem = task.problem;
  KernelMemory memory{{}, gpu::SignalPad::kSmallInbox};
  for (int member = 0; member < static_cast<int>(gpu::DevicePlan::kMaxMembers); ++member) {
    if (member == own) problem.rank = static_cast<int>(memory.members.size());
    if ((members >> member & 1U) != 0) memory.members.push_back(binding.memory_of(member));
  }
  problem.ranks = ranks_;
  problem.in_place = true;
  problem.largest_block = count_ * sizeof(uint32_t);
  problem.input = problem.output = {problem.largest_block};
  problem.pipeline = {2, ranks_ * kTrialChunk, kTrialChunk, kTrialChunk};
  problem.cluster = std::make_shared<coll::Cluster>(coll::Cluster::in_blocks({ranks_}));
  task.kernel = gpu::Kernel::sum_u32;
  task.input = task.output = {{data}};
  Plan plan{problem,
            {protocol == Protocol::flags ? coll::Algorithm::bcube : coll::Algorithm::push},
            {},
            {}};
  coll::plan(problem, plan.choice, plan.schedule);
  writer_.write(plan, task, memory);
  for (uint64_t i = 0; i < count_; ++i) numbers()[i] = number(problem.rank, i);
}

// Without pinned memory it never finishes.
void FlagTrial::launch() {
  if (has_finished() || writer_.device_plan().empty()) return;
  if (std::exchange(launched_, true))
    return binding_.signal_pad().resume(binding_.queue().stream());
  gpu::RunParameters parameters = writer_.parameters();
  parameters.epoch = epoch_;
  binding_.signal_pad().launch(writer_.device_plan(), parameters, binding_.queue().stream());
}

bool FlagTrial::is_right() const {
  for (uint64_t i = 0; i < count_; ++i) {
    uint32_t sum = 0;
    for (int rank = 0; rank < ranks_; ++rank) sum += number(rank, i);
    if (numbers()[i] != sum) return false;
  }
  return true;
}

}  // namespace convoy::engine
