#include "engine/plan/planner.h"

namespace convoy::engine {
namespace {

void update(std::shared_ptr<Plan>& plan, const coll::Problem& problem, const coll::Choice& choice,
            const Encoding& encoding) {
  if (plan && plan->choice == choice && plan->problem == problem &&
      plan->encoding.partial == encoding.partial && plan->encoding.stretch == encoding.stretch) {
    return;
  }
  // Its storage is used again, so that a warm call allocates nothing.
  if (plan.use_count() != 1) plan = std::make_shared<Plan>();
  coll::plan(problem, choice, plan->schedule);
  plan->problem = problem;
  plan->choice = choice;
  plan->encoding = encoding;
}

// A strided input is packed into as much room again, after the lanes.
uint64_t scratch_per_lane_byte(const Task& task, const Encoding& encoding) {
  return encoding.stretch * (task.strided ? 2 : 1);
}

// In a ring, a part's owner would scale its sum before it is rounded, and the other ranks after.
bool keeps_sums_narrow(const Task& task, const coll::Choice& choice) {
  const bool scales = task.scaling.factor != 1 || task.scaling.divisor != 1;
  const bool needs_same_bits = task.problem.collective == coll::Collective::allreduce;
  return settings().narrow_sums &&
         !(scales && needs_same_bits && choice.algorithm == coll::Algorithm::ring);
}

}  // namespace

uint64_t Planner::plan(Task& task, const coll::Choice& choice, coll::Link link) {
  coll::Problem& problem = task.problem;
  const coll::Cluster& cluster = *problem.cluster;
  Encoding encoding;
  const gpu::KernelTraits& kernel = traits(task.kernel);
  if (kernel.wide_size > 0 && (problem.ranks == 1 || !combines_at_once(choice, cluster))) {
    encoding = {true, keeps_sums_narrow(task, choice) ? 1 : kernel.wide_size / kernel.size};
  }
  const uint64_t share = scratch_per_lane_byte(task, encoding);
  problem.pipeline =
      coll::pipeline_for(link, coll::full_scratch_for(link, cluster) / share, cluster);
  update(full_, problem, choice, encoding);
  uint64_t lanes = problem.pipeline.lanes;
  if (!task.strided) lanes = std::min(lanes, full_->schedule.rounds);
  return needed_ = problem.ranks == 1 ? 0 : lanes * full_->schedule.lane_bytes * share;
}

std::shared_ptr<const Plan> Planner::fit(Task& task, uint64_t scratch) {
  return scratch >= needed_ ? full_ : squeeze(task, scratch);
}

std::shared_ptr<const Plan> Planner::squeeze(Task& task, uint64_t scratch) {
  coll::Pipeline& pipeline = task.problem.pipeline = full_->problem.pipeline;
  pipeline.full_lane_bytes = pipeline.lane_bytes;
  pipeline.lane_bytes = scratch / scratch_per_lane_byte(task, full_->encoding) / pipeline.lanes;
  update(squeezed_, task.problem, full_->choice, full_->encoding);
  return squeezed_;
}

}  // namespace convoy::engine
