#include "engine/agree/exposure.h"

#include <unistd.h>

#include <chrono>
#include <cstring>

#include "gpu/host/other_process.h"

namespace convoy::engine {

// After it comes an address for each rank and side: of the block that is for that rank.
struct Exposure::Board {
  int process;  // in the world
  int pid;
  const uint64_t* probe;
  uint64_t nonce;
  std::array<BufferCard, 2> cards;

  char*& address(int side, int rank) { return reinterpret_cast<char**>(this + 1)[2 * rank + side]; }
};

Exposure::Board& Exposure::board_of(int rank) const {
  static_assert(sizeof(Board) <= transport::Node::board_bytes(0));
  return *reinterpret_cast<Board*>(node_.board(cluster_.index_of(rank)));
}

Exposure::Exposure(const coll::Cluster& cluster, transport::Node& node, BufferCache& cache,
                   int process)
    : cluster_(cluster),
      node_(node),
      cache_(cache),
      rank_(cluster.member(0, node.rank())),
      probe_{mix(getpid(), std::chrono::steady_clock::now().time_since_epoch().count()), 0} {
  board_of(rank_) = {process, getpid(), probe_.data(), probe_[0], {}};
}

bool Exposure::offer_side(const std::vector<gpu::Operand>& operands,
                          const std::vector<uint64_t>& sizes, gpu::Device* device, int side) {
  Board& board = board_of(rank_);
  BufferCard card;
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
    if (card.bytes == 0 && !cache_.describe(*device, operands[i].address, card)) return false;
    if (address < card.base || address + sizes[i] > card.base + card.bytes) return false;
  }
  // A line that is left as it was stays in the others' caches.
  if (device != nullptr && std::memcmp(&board.cards[side], &card, sizeof card) != 0)
    board.cards[side] = card;
  for (int rank = 0; rank < cluster_.ranks() && !operands.empty(); ++rank) {
    char* address = operands[operands.size() > 1 ? rank : 0].address;
    if (board.address(side, rank) != address) board.address(side, rank) = address;
  }
  return true;
}

bool Exposure::offer(const Task& task, gpu::Device* device) {
  // The kernel would copy the padding too.
  return coll::can_work_directly(task.problem) &&
         !(device == nullptr && traits(task.kernel).padded) &&
         offer_side(task.input, task.problem.input, device, 0) &&
         offer_side(task.output, task.problem.output, device, 1);
}

std::string Exposure::reach(const coll::Schedule& schedule, gpu::Device* device) {
  for (auto& side : blocks_) side.resize(cluster_.ranks());
  for (const coll::Operand& operand : schedule.operands) {
    if (operand.space != coll::Space::their_input && operand.space != coll::Space::their_output)
      continue;
    const int side = operand.space == coll::Space::their_input ? 0 : 1;
    Board& board = board_of(operand.index);
    gpu::Operand& block = blocks_[side][operand.index] = {board.address(side, rank_)};
    if (device == nullptr) {
      block.process = board.pid;
      continue;
    }
    const BufferCard& card = board.cards[side];
    auto [memory, refusal] = cache_.open(*device, board.process, card);
    if (!memory) {
      return text("cannot open another rank's buffer (", refusal,
                  "), so CONVOY_ZERO_COPY has no effect");
    }
    block.address = memory->address() + (reinterpret_cast<uintptr_t>(block.address) - card.base);
    held_.push_back(std::move(memory));
  }
  return {};
}

std::string Exposure::try_host_copies() const {
  for (int rank = 0; rank < cluster_.ranks(); ++rank) {
    const Board& board = board_of(rank);
    uint64_t word = 0;
    int error = gpu::read_from_process(board.pid, &word, board.probe, sizeof word);
    // In another pid namespace, the number may be a stranger's.
    if (error == 0 && word != board.nonce) error = ESRCH;
    if (error == 0) {
      error = gpu::write_to_process(board.pid, const_cast<uint64_t*>(board.probe + 1), &word,
                                    sizeof word);
    }
    if (error != 0) return std::strerror(error);
  }
  return {};
}

void Exposure::leave() {
  if (held_.empty()) return;
  held_.clear();
  cache_.trim();
}

}  // namespace convoy::engine
