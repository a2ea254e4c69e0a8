#include "engine/engine.h"

#include <utility>

namespace convoy::engine {

static_assert(coll::kMaxRanks + 2 <= gpu::CombineBatch::kOperands);

Engine::Engine(transport::Team& team)
    : team_(team), agreement_(team), host_executor_(team), device_executor_(team) {}

void Engine::start(Task& task) {
  team_.check_peers();
  task_ = &task;
  agreement_.start(task);
}

bool Engine::advance() {
  const Terms& terms = agreement_.terms();
  bool moved = !agreement_.done() && agreement_.advance();
  if (running_ == nullptr) {
    if (moved && terms.plan && (agreement_.done() || terms.are_provisional)) {
      running_ = terms.by_flags ? static_cast<Executor*>(&device_executor_) : &host_executor_;
      running_->start(*task_, terms);
    }
  } else if (!agreement_.is_refuted()) {
    moved |= running_->advance();
  } else if (device_executor_.stop()) {
    running_ = nullptr;
    agreement_.withdraw();
    return true;
  }
  if (!moved) {
    team_.check_peers();
  } else if (agreement_.done() && (running_ == nullptr || running_->done())) {
    running_ = nullptr;
    agreement_.release();
  }
  return moved;
}

bool Engine::is_behind_program_stream() {
  return running_ != nullptr ? running_->is_behind_program_stream()
                             : agreement_.is_behind_program_stream();
}

const Outcome& Engine::run(Task& task, Waiter& waiter) {
  try {
    start(task);
    waiter.drive_until([&] { return done(); }, [&] { return advance(); },
                       [&] { return is_behind_program_stream(); });
  } catch (...) {
    abandon(waiter);
    throw;
  }
  return outcome();
}

void Engine::abandon(Waiter& waiter) {
  team_.abandon();
  if (running_ != nullptr) std::exchange(running_, nullptr)->abandon(waiter);
  agreement_.abandon();
}

}  // namespace convoy::engine
