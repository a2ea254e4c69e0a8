#include "engine/enqueue/kept_layouts.h"

#include "engine/enqueue/queued_call.h"

namespace convoy::engine {

std::optional<gpu::MoveEnd> KeptLayouts::end_for(const gpu::Operand& operand,
                                                 gpu::EnqueuedKernel::Target target,
                                                 Waiter& waiter) {
  if (operand.layout == nullptr || !target.is_captured)
    return device_.tables().end_for(operand, target.stream);
  const char*& copy = of_graphs_[operand.layout->shared_from_this()];
  if (std::optional<gpu::MoveEnd> end = device_.tables().resident_end_for(operand)) return end;
  if (copy == nullptr)
    copy = kernel_.keep_for_good(gpu::LayoutTables::bytes_of(*operand.layout), waiter);
  if (copy == nullptr)
    throw CannotCapture("its datatype is large, so make such a call once before the capture");
  return gpu::LayoutTables::end_with(operand, copy);
}

void KeptLayouts::keep(const std::vector<std::shared_ptr<const gpu::Layout>>& layouts) {
  if (layouts.empty()) return;
  // A call's unpacking is over only when the next launch has run.
  const uint64_t unfinished = kernel_.first_unfinished();
  while (!by_ticket_.empty() && by_ticket_.front().first + 1 < unfinished) by_ticket_.pop_front();
  for (const auto& layout : layouts) by_ticket_.emplace_back(kernel_.ticket(), layout);
}

}  // namespace convoy::engine
