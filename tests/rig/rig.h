// The ranks of a job in one process, without MPI.
#pragma once

#include <deque>
#include <functional>

#include "engine/engine.h"

namespace convoy::rig {

// The rig's GPUs run no kernel that waits.
std::shared_ptr<const engine::Options> host_driven();

struct Rank {
  Rank(int number, std::unique_ptr<gpu::Context> context);

  // Either of these, once.
  engine::TeamSetup take_setup() { return std::move(*setup); }
  transport::Team take_team();

  const int rank;
  gpu::Device device;
  engine::Resources resources;
  std::unique_ptr<transport::Network> network;
  std::optional<engine::TeamSetup> setup;
};

class Rig {
 public:
  using MakeContext = std::function<std::unique_ptr<gpu::Context>(int rank)>;

  // With so many ranks on each node. Between nodes, messages go through memory.
  Rig(const std::vector<int>& nodes, const MakeContext& make_context);

  // Runs `work` for every rank, each on a thread of its own. Returns what each threw, or nothing.
  std::vector<std::string> run(const std::function<void(Rank&)>& work);

  std::deque<Rank> ranks;
};

}  // namespace convoy::rig
