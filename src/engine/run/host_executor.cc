#include "engine/run/host_executor.h"

namespace convoy::engine {
namespace {

constexpr unsigned kStepBits = 20;
// A rank raises this in place of its last step's id, which its peers need not know.
constexpr uint32_t kWholeRound = (1U << kStepBits) - 1;

}  // namespace

HostExecutor::HostExecutor(transport::Team& team)
    : cluster_(team.cluster()),
      node_(team.node()),
      workspace_(team),
      translator_(cluster_, workspace_.bases()) {
  if (team.channel() != nullptr) transfers_.emplace(*team.channel());
}

void HostExecutor::start(const Task& task, const Terms& terms) {
  const Plan& plan = *terms.plan;
  schedule_ = &plan.schedule;
  queue_ = &workspace_.prepare(task, terms);
  translator_.start(plan, task);
  lanes_ = plan.problem.pipeline.lanes;
  rounds_before_ += rounds_;
  rounds_ = plan.schedule.rounds;
  oldest_ = completed_ = 0;
  if (transfers_)
    transfers_->start(plan.schedule, plan.problem.pipeline.lanes, plan.encoding.stretch,
                      workspace_.bases().net);
  next_.fill(0);
  done_ = false;
}

uint64_t HostExecutor::flag_for(uint64_t round, uint32_t step) const {
  return (rounds_before_ + round + 1) << kStepBits | step;
}

bool HostExecutor::has_finished(int rank, uint64_t round) {
  return node_.has_reached(cluster_.index_of(rank), lane_of(round), flag_for(round, kWholeRound));
}

bool HostExecutor::may_start(uint64_t round) {
  const int lane = lane_of(round);
  if (round > oldest_ && next_[lane] >= next_[lane_of(round - 1)]) return false;
  const coll::Step& step = schedule_->steps[next_[lane]];
  for (const coll::Wait& wait : view(schedule_->waits, step.waits)) {
    if (!node_.has_reached(cluster_.index_of(wait.rank), lane, flag_for(round, wait.step)))
      return false;
  }
  if (transfers_ && !transfers_->has_received(round, next_[lane])) return false;
  if (round < lanes_) return true;
  const auto sharers = view(schedule_->sharers, step.sharers);
  return std::all_of(sharers.begin(), sharers.end(),
                     [&](int rank) { return has_finished(rank, round - lanes_); });
}

void HostExecutor::start_step(uint64_t round) {
  const int lane = lane_of(round);
  const coll::Step& step = schedule_->steps[next_[lane]];
  const gpu::Ticket ticket =
      translator_.submit(step, round, *queue_) ? queue_->mark() : gpu::kAlreadyDone;
  // Rounds keep their order in every step, so only the oldest can be at its last.
  const size_t index = next_[lane]++;
  if (next_[lane] == schedule_->steps.size()) {
    next_[lane] = 0;
    ++oldest_;
  }
  if (ticket == gpu::kAlreadyDone && pending_.empty()) {
    complete_step(round, index);
  } else {
    pending_.push_back({ticket, round, index});
  }
}

void HostExecutor::complete_step(uint64_t round, size_t step) {
  const bool last = step + 1 == schedule_->steps.size();
  node_.publish(lane_of(round), flag_for(round, last ? kWholeRound : schedule_->steps[step].id));
  if (transfers_) transfers_->send(round, step);
  if (last) ++completed_;
}

bool HostExecutor::retire() {
  auto next = pending_.begin();
  for (; next != pending_.end() && queue_->reached(next->ticket); ++next) {
    complete_step(next->round, next->step);
  }
  const bool any = next != pending_.begin();
  pending_.erase(pending_.begin(), next);
  return any;
}

void HostExecutor::abandon(Waiter& waiter) {
  if (transfers_) transfers_->drop_all();
  workspace_.abandon(waiter);
}

bool HostExecutor::borrowers_have_left() {
  if (rounds_ == 0 || !workspace_.bases().wait_for_readers) return true;
  return std::all_of(schedule_->borrowers.begin(), schedule_->borrowers.end(),
                     [&](int rank) { return has_finished(rank, rounds_ - 1); });
}

bool HostExecutor::advance() {
  bool moved = retire();
  if (transfers_) moved |= transfers_->turn_over_lanes(completed_);
  // One step of each round in flight, the newest first, which keeps the peers supplied.
  const uint64_t oldest = oldest_;
  const uint64_t begun = transfers_ ? transfers_->begun() : rounds_;
  for (uint64_t round = std::min(oldest + lanes_, begun); round-- > oldest;) {
    if (!may_start(round)) continue;
    start_step(round);
    moved = true;
  }
  done_ = (transfers_ ? transfers_->sent() : completed_) == rounds_ && borrowers_have_left();
  if (done_) workspace_.release();
  return moved || done_;
}

}  // namespace convoy::engine
