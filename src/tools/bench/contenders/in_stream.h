#pragma once

#include "tools/bench/contenders/contender.h"

namespace convoy::bench {

// A call that `enqueue` puts into the queue's stream, in the form queued or graph. The latter is
// captured here. `wait` is for the stream.
Call in_stream(Form form, const gpu::GpuQueue& queue, const std::function<void()>& enqueue,
               std::function<void()> wait);

}  // namespace convoy::bench
