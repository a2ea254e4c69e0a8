#include "engine/plan/planner.h"

namespace convoy::engine {

void Planner::Planned::update(const coll::Problem& new_problem, const coll::Choice& new_choice) {
  if (new_choice == choice && new_problem == problem) return;
  coll::plan(new_problem, new_choice, schedule);
  problem = new_problem;
  choice = new_choice;
}

uint64_t Planner::plan(Task& task, const coll::Choice& choice, coll::Link link) {
  coll::Problem& problem = task.problem;
  const coll::Cluster& cluster = *problem.cluster;
  encoding_ = {};
  const gpu::KernelTraits& kernel = traits(task.kernel);
  if (kernel.wide_size > 0 && (problem.ranks == 1 || !combines_at_once(choice, cluster))) {
    encoding_ = {true, kernel.wide_size / kernel.size};
  }
  const uint64_t share = scratch_per_lane_byte(task);
  problem.pipeline = pipeline_for(link, full_scratch_for(link, cluster) / share, cluster);
  full_.update(problem, choice);
  uint64_t lanes = problem.pipeline.lanes;
  if (!task.strided) lanes = std::min(lanes, full_.schedule.rounds);
  return needed_ = problem.ranks == 1 ? 0 : lanes * full_.schedule.lane_bytes * share;
}

const coll::Schedule& Planner::fit(Task& task, uint64_t scratch) {
  if (scratch >= needed_) return full_.schedule;
  coll::Pipeline& pipeline = task.problem.pipeline = full_.problem.pipeline;
  pipeline.full_lane_bytes = pipeline.lane_bytes;
  pipeline.lane_bytes = scratch / scratch_per_lane_byte(task) / pipeline.lanes;
  squeezed_.update(task.problem, full_.choice);
  return squeezed_.schedule;
}

}  // namespace convoy::engine
