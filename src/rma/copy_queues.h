#pragma once

#include <map>

#include "gpu/copy/copy_queue.h"

namespace convoy::rma {

// Some data of this process, which keeps its layout alive.
struct Data {
  static Data at(const gpu::Operand& operand, const gpu::Place& place) {
    return {operand, place,
            operand.layout != nullptr ? operand.layout->shared_from_this() : nullptr};
  }

  gpu::Operand operand;
  gpu::Place place;
  std::shared_ptr<const gpu::Layout> layout;
};

// One for each GPU that has had a copy.
class CopyQueues {
 public:
  gpu::CopyQueue& of(gpu::Device& device) {
    return all_.try_emplace(&device, device).first->second;
  }
  gpu::Copy download(char* host, const Data& from, uint64_t skipped, uint64_t bytes) {
    return gpu::Copy::to_host(queue_for(from), host, from.operand.after(skipped), bytes);
  }
  gpu::Copy upload(const Data& to, uint64_t skipped, char* host, uint64_t bytes) {
    return gpu::Copy::from_host(queue_for(to), to.operand.after(skipped), host, bytes);
  }

  // Returns whether anything happened.
  bool advance(gpu::CopyQueue::Hold hold) {
    bool moved = false;
    for (auto& [device, queue] : all_) {
      moved |= queue.launch(hold);
      moved |= queue.poll();
    }
    return moved;
  }

 private:
  gpu::CopyQueue* queue_for(const Data& data) {
    return data.place.on_one_device() ? &of(*data.place.device) : nullptr;
  }

  std::map<gpu::Device*, gpu::CopyQueue> all_;
};

}  // namespace convoy::rma
