#include "tests/emulator/kernels.h"

#include "gpu/kernels/copier.h"
#include "gpu/kernels/matcher.h"
#include "gpu/kernels/run.h"
#include "gpu/kernels/stage.h"
#include "tests/emulator/thread_view.h"

namespace emulator {
namespace {

namespace gpu = convoy::gpu;

template <class Batch, void (*body)(const Batch&)>
Kernel plain() {
  return {sizeof(Batch), false, [](const void* parameter) -> Kernel::Turn {
            body(*static_cast<const Batch*>(parameter));
            return [] { return false; };
          }};
}

template <class Body, class Parameters>
Kernel::Turn start_waiting(const void* parameter) {
  struct Block {
    explicit Block(const Parameters& parameters)
        : body(parameters,
               *static_cast<typename Body::Shared*>(std::memset(&shared, 0xcd, sizeof shared))) {}
    typename Body::Shared shared;
    Body body;
  };
  const auto block = std::make_shared<Block>(*static_cast<const Parameters*>(parameter));
  return [block] { return block->body.turn(); };
}

// As kernels.cu has it.
Kernel::Turn start_run(const void* parameter) {
  using gpu::RunParameters;
  const unsigned first = static_cast<const RunParameters*>(parameter)->messages.first_block;
  if (ThreadView::block() < first)
    return start_waiting<gpu::Run<ThreadView>, RunParameters>(parameter);
  if (ThreadView::block() == first)
    return start_waiting<gpu::Matcher<ThreadView>, RunParameters>(parameter);
  return start_waiting<gpu::ChunkCopier<ThreadView>, RunParameters>(parameter);
}

}  // namespace

const Kernel* find_kernel(const std::string& name) {
  static const auto* const all = [] {
    auto* kernels = new std::map(example_kernels());
    kernels->insert({{"convoy_combine", plain<gpu::CombineBatch, gpu::combine<ThreadView>>()},
                     {"convoy_move", plain<gpu::MoveBatch, gpu::move<ThreadView>>()},
                     {"convoy_run", {sizeof(gpu::RunParameters), true, start_run}},
                     {"convoy_stage",
                      {sizeof(gpu::StageParameters), true,
                       start_waiting<gpu::Stage<ThreadView>, gpu::StageParameters>}}});
    return kernels;
  }();
  const auto found = all->find(name);
  return found == all->end() ? nullptr : &found->second;
}

}  // namespace emulator
