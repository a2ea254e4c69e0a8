#include "engine/run/workspace.h"

namespace convoy::engine {

gpu::Queue& Workspace::prepare(const Task& task, const Terms& terms) {
  const bool direct = terms.their_blocks != nullptr;
  bases_ = {&shared_, {}, terms.their_blocks, direct};
  if (terms.outcome.link == coll::Link::gpu && terms.gpu != nullptr) {
    bases_ = {&terms.gpu->peer_scratch().addresses(), terms.gpu->net(), terms.their_blocks, true};
  } else if (!use_shared_scratch(terms)) {
    if (terms.processor < Processor::gpu) return host_queue_;
    return relay_queue_.emplace(task.place, task.stream);
  }
  gpu_queue_ = &terms.gpu->queue();
  // For `direct`, the ranks have waited already.
  if (!direct) gpu_queue_->follow(task.stream);
  return *gpu_queue_;
}

// Returns whether this rank's GPU reaches it.
bool Workspace::use_shared_scratch(const Terms& terms) {
  const transport::Node& node = team_.node();
  bool pinned = terms.gpu != nullptr;
  for (int member = 0; member < node.ranks() && pinned; ++member) {
    shared_[member] = terms.gpu->pinned_scratch(member, terms.shared_scratch);
    pinned = shared_[member] != nullptr;
  }
  for (int member = 0; member < node.ranks() && !pinned; ++member)
    shared_[member] = node.scratch(member);
  bases_.net = {shared_[node.rank()], node.scratch(node.rank())};
  if (terms.outcome.link == coll::Link::host) {
    if (terms.bytes >= coll::kBeyondTheCaches) bases_.output_reuse = gpu::Reuse::late;
    if (terms.streams_scratch) bases_.scratch_reuse = gpu::Reuse::late;
  }
  return pinned;
}

void Workspace::release() {
  gpu_queue_ = nullptr;
  relay_queue_.reset();
}

void Workspace::abandon(Waiter& waiter) {
  try {
    if (gpu_queue_ != nullptr) gpu_queue_->drain(waiter);
    if (relay_queue_) relay_queue_->stop(waiter);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the work is left to the device
  }
  release();
}

}  // namespace convoy::engine
