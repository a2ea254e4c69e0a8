#pragma once

#include <memory>
#include <string>

#include "tools/bench/setup/buffer.h"
#include "tools/bench/setup/team.h"

namespace convoy::bench {

// What the job runs on.
struct Site {
  // Collective.
  Site(const Team& team, bool wants_gpu);

  // Collective. For cases of up to `bytes`. Throws a SharedError if any rank is refused.
  std::unique_ptr<Buffers> allocate(Memory memory, uint64_t bytes) const;
  // Such as "2 ranks on 1 node, over Open MPI v4.1.4, with NVIDIA H100".
  std::string describe() const;

  const Team& team;
  std::string mpi;
  std::string not_served;         // why calls do not reach Convoy's routes, or nothing
  gpu::Device* device = nullptr;  // on all ranks or none
  std::string no_gpu;             // why not
};

}  // namespace convoy::bench
