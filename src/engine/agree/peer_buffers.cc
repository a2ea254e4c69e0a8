#include "engine/agree/peer_buffers.h"

#include <unistd.h>

#include <chrono>
#include <cstring>
#include <utility>

#include "base/log.h"
#include "gpu/discovery/runtimes.h"
#include "gpu/host/other_process.h"

namespace convoy::engine {

// After it comes an address for each rank and side: of the block that is for that rank.
struct PeerBuffers::BufferTable {
  int world_rank;
  int pid;
  const uint64_t* probe;
  uint64_t nonce;
  std::array<transport::BufferExport, 2> exports;

  char*& address(int side, int rank) { return reinterpret_cast<char**>(this + 1)[2 * rank + side]; }
};

PeerBuffers::BufferTable& PeerBuffers::table_of(int rank) const {
  static_assert(sizeof(BufferTable) <= transport::Node::table_bytes(0));
  return *reinterpret_cast<BufferTable*>(node_.table(cluster_.index_of(rank)));
}

PeerBuffers::PeerBuffers(transport::Team& team, VoteExchange& votes)
    : cluster_(team.cluster()),
      node_(team.node()),
      votes_(votes),
      cache_(team.peers().buffers),
      rank_(team.rank()),
      probe_{mix(getpid(), std::chrono::steady_clock::now().time_since_epoch().count()), 0} {
  table_of(rank_) = {team.peers().seat.world_rank, getpid(), probe_.data(), probe_[0], {}};
}

bool PeerBuffers::offer_side(const std::vector<gpu::Operand>& operands,
                             const std::vector<uint64_t>& sizes, gpu::Device* device, int side) {
  BufferTable& table = table_of(rank_);
  transport::BufferExport exported;
  bool first = true;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] == 0) continue;
    if (operands[i].layout != nullptr) return false;
    const auto address = reinterpret_cast<uintptr_t>(operands[i].address);
    if (device == nullptr) {
      // The kernel cannot copy memory that a GPU driver has mapped, as pinned memory may be.
      if (std::exchange(first, false) && gpu::locate(operands[i].address).pinned) return false;
      continue;
    }
    if (exported.bytes == 0 && !cache_.describe(*device, operands[i].address, exported))
      return false;
    if (address < exported.base || address + sizes[i] > exported.base + exported.bytes)
      return false;
  }
  // A line that is left as it was stays in the others' caches.
  if (device != nullptr && std::memcmp(&table.exports[side], &exported, sizeof exported) != 0)
    table.exports[side] = exported;
  for (int rank = 0; rank < cluster_.ranks() && !operands.empty(); ++rank) {
    char* address = operands[operands.size() > 1 ? rank : 0].address;
    if (table.address(side, rank) != address) table.address(side, rank) = address;
  }
  return true;
}

bool PeerBuffers::offer(const Task& task, gpu::Device* device) {
  // The kernel would copy the padding too.
  return coll::can_work_directly(task.problem) &&
         !(device == nullptr && traits(task.kernel).padded) &&
         offer_side(task.input, task.problem.input, device, 0) &&
         offer_side(task.output, task.problem.output, device, 1);
}

std::string PeerBuffers::find_blocks(const coll::Schedule& schedule, gpu::Device* device) {
  for (auto& side : blocks_) side.resize(cluster_.ranks());
  for (const coll::Operand& operand : schedule.operands) {
    if (operand.space != coll::Space::their_input && operand.space != coll::Space::their_output)
      continue;
    const int side = operand.space == coll::Space::their_input ? 0 : 1;
    BufferTable& table = table_of(operand.index);
    gpu::Operand& block = blocks_[side][operand.index] = {table.address(side, rank_)};
    if (device == nullptr) {
      block.pid = table.pid;
      continue;
    }
    const transport::BufferExport& exported = table.exports[side];
    auto [memory, refusal] = cache_.open(*device, table.world_rank, exported);
    if (!memory) {
      return text("cannot open another rank's buffer (", refusal,
                  "), so CONVOY_ZERO_COPY has no effect");
    }
    block.address =
        memory->address() + (reinterpret_cast<uintptr_t>(block.address) - exported.base);
    held_.push_back(std::move(memory));
  }
  return {};
}

std::string PeerBuffers::try_host_copies() const {
  for (int rank = 0; rank < cluster_.ranks(); ++rank) {
    const BufferTable& table = table_of(rank);
    uint64_t word = 0;
    int error = gpu::read_from_process(table.pid, &word, table.probe, sizeof word);
    // In another pid namespace, the number may be a stranger's.
    if (error == 0 && word != table.nonce) error = ESRCH;
    if (error == 0) {
      error = gpu::write_to_process(table.pid, const_cast<uint64_t*>(table.probe + 1), &word,
                                    sizeof word);
    }
    if (error != 0) return std::strerror(error);
  }
  return {};
}

// On GPUs any call may have a buffer that cannot be opened, so the ranks agree each time. That
// also shows that all are past their default streams.
void PeerBuffers::map_peers(const Task& task, const coll::Schedule& schedule, coll::Link link,
                            GpuBinding* binding) {
  link_ = link;
  error_text_ = find_blocks(schedule, binding != nullptr ? &binding->device() : nullptr);
  if (link == coll::Link::host) {
    if (works_[static_cast<size_t>(link)]) return;
    error_text_ = try_host_copies();
  }
  if (binding == nullptr || task.stream.is_none()) return post_verdict();
  queue_ = &binding->queue();
  queue_->follow(task.stream);
  entry_ = queue_->mark();
  phase_ = Phase::entering;
}

void PeerBuffers::post_verdict() {
  votes_.post(Tally::of_trouble(error_text_.empty() ? Reason::none : Reason::ipc_refused, rank_));
  phase_ = Phase::confirming;
}

bool PeerBuffers::advance() {
  if (phase_ == Phase::entering) {
    if (!queue_->reached(entry_)) return false;
    post_verdict();
    return true;
  }
  const std::optional<Tally> all = votes_.collect();
  if (!all) return false;
  works_[static_cast<size_t>(link_)] = all->trouble == Reason::none;
  // On the host, nobody has asked for it, and it is often forbidden.
  if (all->troubled_rank == rank_ && link_ == coll::Link::gpu) say_once(error_text_);
  phase_ = Phase::done;
  return true;
}

void PeerBuffers::leave() {
  if (held_.empty()) return;
  held_.clear();
  cache_.trim();
}

}  // namespace convoy::engine
