#include "tests/emulator/kernels.h"

#include "gpu/kernels/move.h"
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

template <class Body>
Kernel waiting() {
  using Parameters = typename Body::Parameters;
  struct Block {
    explicit Block(const Parameters& parameters)
        : body(parameters,
               *static_cast<typename Body::Shared*>(std::memset(&shared, 0xcd, sizeof shared))) {}
    typename Body::Shared shared;
    Body body;
  };
  return {sizeof(Parameters), true, [](const void* parameter) -> Kernel::Turn {
            const auto block = std::make_shared<Block>(*static_cast<const Parameters*>(parameter));
            return [block] { return block->body.turn(); };
          }};
}

}  // namespace

const Kernel* find_kernel(const std::string& name) {
  static const auto* const all = [] {
    auto* kernels = new std::map(example_kernels());
    kernels->insert({{"convoy_combine", plain<gpu::CombineBatch, gpu::combine<ThreadView>>()},
                     {"convoy_move", plain<gpu::MoveBatch, gpu::move<ThreadView>>()},
                     {"convoy_run", waiting<gpu::Run<ThreadView>>()},
                     {"convoy_stage", waiting<gpu::Stage<ThreadView>>()}});
    return kernels;
  }();
  const auto found = all->find(name);
  return found == all->end() ? nullptr : &found->second;
}

}  // namespace emulator
