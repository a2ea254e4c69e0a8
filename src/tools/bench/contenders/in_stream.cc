#include "tools/bench/contenders/in_stream.h"

namespace convoy::bench {

Call in_stream(Form form, const gpu::GpuQueue& queue, const std::function<void()>& enqueue,
               std::function<void()> wait) {
  // So many in a row that the host's one wait hardly counts.
  constexpr int kRepeats = 20;
  Call call{[enqueue] {
              for (int i = 0; i < kRepeats; ++i) enqueue();
            },
            std::move(wait)};
  call.repeats = kRepeats;
  if (form == Form::queued) return call;

  gpu::Device& device = queue.device();
  gpu::Handle captured = nullptr;
  device.require(&gpu::Context::capture, captured, queue.stream(), call.start);
  const std::shared_ptr<void> graph(
      captured, [&device](gpu::Handle own) { device.attempt(&gpu::Context::destroy_graph, own); });
  call.start = [&device, graph, stream = queue.stream()] {
    device.require(&gpu::Context::replay, graph.get(), stream);
  };
  return call;
}

}  // namespace convoy::bench
