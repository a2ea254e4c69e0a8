#pragma once

#include "engine/agree/gpu_binding.h"
#include "engine/agree/vote_exchange.h"
#include "gpu/host_buffer.h"
#include "transport/peer_memory/buffer_cache.h"

namespace convoy::engine {

// Lets the ranks of each node reach each other's device scratch, and has all agree on whether that
// worked. A mapping that opens may still lose or corrupt data, as over PCIe with the IOMMU on. So
// each rank first writes a pattern through every new one, and reads the owner's back.
class Linker {
 public:
  Linker(int rank, transport::Node& node, VoteExchange& poll, BufferCache& buffers)
      : rank_(rank), node_(node), votes_(poll), buffers_(buffers) {}

  // On all ranks together. The binding is null if the rank has never had data on a GPU.
  void start(GpuBinding* binding);
  // Never waits. Returns whether anything happened.
  bool advance();
  bool done() const { return phase_ == Phase::done; }
  // The same on all ranks. One of them has told the user.
  Reason failure() const { return failure_; }

 private:
  enum class Phase : uint8_t { trading, opened, writing, written, reading, judged, done };

  bool has_scratch() const { return exports_[node_.rank()].slab_bytes > 0; }
  void open();
  void write_patterns();
  void read_patterns();
  void judge();
  void post(Phase next, bool wants_trial = false);
  void go_on(const Tally& all);

  int rank_;
  transport::Node& node_;
  VoteExchange& votes_;
  BufferCache& buffers_;

  GpuBinding* binding_ = nullptr;
  Phase phase_ = Phase::done;
  std::vector<ScratchExport> exports_;
  std::optional<gpu::HostBuffer> patterns_;
  gpu::Ticket ticket_ = gpu::kAlreadyDone;
  Detour own_failure_;
  Reason failure_ = Reason::none;
};

}  // namespace convoy::engine
