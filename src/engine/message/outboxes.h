#pragma once

#include <list>
#include <map>

#include "engine/agree/gpu_binding.h"
#include "engine/message/board.h"

namespace convoy::engine {

// Device scratch that a process keeps for the messages that it sends. It begins with a pattern, by
// which a receiver tries its mapping.
struct Outbox {
  static constexpr uint64_t kPatternBytes = 256;

  Outbox(gpu::Chunk taken, gpu::GpuQueue& queue);

  gpu::Chunk chunk;
  transport::ScratchExport exported;
  FreeRanges free;
  gpu::HostBuffer pattern;
};

// Another process's, as one GPU sees it.
class PeerOutbox {
 public:
  PeerOutbox(transport::PeerMemory& memory, gpu::Device& device,
             const transport::ScratchExport& theirs);

  // Once its owner has packed something. Never waits. Returns whether the trial is over.
  bool finish_trial(gpu::GpuQueue& queue);
  const Detour& detour() const { return detour_; }
  char* address() const { return slab_->memory->address() + theirs_.offset; }
  uint32_t resets() const { return theirs_.resets; }

 private:
  gpu::Device& device_;
  transport::ScratchExport theirs_;
  std::shared_ptr<transport::PeerSlab> slab_;
  Detour detour_;
  bool is_tried_ = false;
  std::optional<gpu::HostBuffer> found_;
  gpu::Ticket ticket_ = gpu::kAlreadyDone;
};

// The memory and queues that a process's messages go through. All is kept for later ones.
class Outboxes {
 public:
  struct Ring {
    std::shared_ptr<Outbox> outbox;  // null if there is no room
    uint64_t start = 0;
    uint64_t piece_bytes = 0;
    uint64_t pieces = 0;

    void give_back() const { outbox->free.give_back(start, pieces * piece_bytes); }
  };
  // Neither ever waits for the program's work.
  struct Queues {
    gpu::QueueLease packing;
    gpu::QueueLease pulling;
  };

  Outboxes(const Board& board, transport::PeerMemory& memory) : board_(board), memory_(memory) {}

  std::shared_ptr<Queues> queues_of(gpu::Device& device);
  Ring take_ring(gpu::Device& device, uint64_t bytes);
  std::shared_ptr<PeerOutbox> open(gpu::Device& device, const transport::ScratchExport& theirs);

  std::optional<uint64_t> take_spill_room(uint64_t bytes);
  void give_back_spill_room(uint64_t start, uint64_t bytes) {
    spill_room_.give_back(start, round_up(bytes, kCacheLine));
  }
  char* spill_room_of(int member);

 private:
  const Board& board_;
  transport::PeerMemory& memory_;
  std::list<std::shared_ptr<Outbox>> own_;
  // By owner, slab, offset, and the GPU that has it open.
  std::map<std::tuple<int, uint32_t, uint32_t, gpu::Device*>, std::shared_ptr<PeerOutbox>> opened_;
  // After those, so that work which is left is abandoned before its memory goes.
  std::map<gpu::Device*, std::shared_ptr<Queues>> queues_;
  std::map<int, std::unique_ptr<transport::SharedSegment>> spill_segments_;  // by member
  FreeRanges spill_room_{Desk::kSpillBytes};
};

}  // namespace convoy::engine
