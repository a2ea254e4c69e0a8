#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "engine/budget.h"
#include "gpu/device.h"

namespace convoy::engine {

// What a peer needs to open a block of device scratch.
struct ScratchCard {
  gpu::IpcHandle handle{};
  gpu::Uuid gpu{};
  uint64_t bytes = 0;  // 0 if there is no block
  int owner = 0;       // the process, by its rank in the world
  uint32_t serial = 0;
  uint32_t resets = 0;  // how often the owner has lost blocks to a reset
  gpu::Vendor vendor{};
};

// The process's device scratch, and its mappings of other processes'. Both are kept for the next
// communicator: opening costs a millisecond, and a block must not be freed while a peer has it
// open.
class DeviceScratch {
 public:
  struct Block {
    gpu::Device* device;
    Budget::Grant grant;
    std::unique_ptr<gpu::Region> memory;
    ScratchCard card;
    bool taken = true;
  };

  DeviceScratch(int owner, uint64_t cap);

  // Refused without a reason if the cap is reached.
  Attempt<Block*> take(gpu::Device& device, uint64_t enough);
  // No peer may still be using the block.
  void give_back(Block& block);

  Attempt<std::shared_ptr<gpu::Region>> open(gpu::Device& device, const ScratchCard& card);

  // Every process must have done this before any is destroyed. It fails on a GPU that has faulted.
  bool close_all();
  // If it failed anywhere: leaves the blocks for the end of the process to free.
  void leave_allocated();

 private:
  struct Opened {
    std::shared_ptr<gpu::Region> memory;
    uint32_t resets;
  };

  void forget_dead_blocks();
  Block* best_free_block(const gpu::Device& device, uint64_t enough);
  Attempt<Block*> make_block(gpu::Device& device, Budget::Grant grant);

  int owner_;
  Budget budget_;
  std::mutex mutex_;
  std::list<Block> blocks_;
  uint32_t serials_ = 0;
  uint32_t resets_ = 0;
  std::map<std::tuple<int, uint32_t, gpu::Device*>, Opened> opened_;  // by owner and serial
};

}  // namespace convoy::engine
