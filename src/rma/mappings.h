// Within a node, an origin's GPU reaches the target's device memory through a mapping. The origin
// asks for one at its first access to an allocation. The target has it closed before the program
// may free that.
#pragma once

#include <list>
#include <set>
#include <utility>

#include "rma/active_messages.h"

namespace convoy::rma {

// A target's answer. It travels as plain bytes.
struct Share {
  uintptr_t begin = 0;  // of the allocation
  uintptr_t end = 0;
  transport::BufferExport buffer;
  transport::RemoteLease slab;  // of the same GPU, on which peer access can be tried
};

// One allocation of a target's, as one GPU sees it.
struct Mapping {
  // Unless there is an obstacle.
  char* translate(char* theirs) const {
    return displace(theirs, reinterpret_cast<intptr_t>(memory->address()) -
                                static_cast<intptr_t>(share.buffer.base));
  }
  // It may wait for the GPU.
  void open(transport::Peers& peers, Waiter& waiter);

  gpu::Device* device;
  Share share;
  std::shared_ptr<gpu::Region> memory{};
  Reason obstacle = Reason::ipc_refused;
};

// The origin's side.
class Mappings {
 public:
  Mappings(ActiveMessages& messages, transport::BufferCache& cache)
      : messages_(messages), cache_(cache) {}

  // Null if it has yet to be asked for.
  std::shared_ptr<Mapping> find(int target, const char* address, const gpu::Device& device) const;
  std::shared_ptr<Mapping> add(int target, const Share& share, gpu::Device& device);
  // It replies once no access uses that rank's mappings.
  void take_unmap(const Message& request);
  bool advance();
  // Once no access is left.
  void close_all();

 private:
  using Key = std::tuple<const gpu::Device*, uintptr_t>;  // and the allocation's end
  using OfTarget = std::map<Key, std::shared_ptr<Mapping>>;

  ActiveMessages& messages_;
  transport::BufferCache& cache_;
  std::map<int, OfTarget> open_;
  std::list<std::pair<Message, OfTarget>> closing_;
};

// The target's side.
class Shares {
 public:
  // What has been handed out.
  struct Given {
    Given() = default;
    Given(const Given&) = delete;
    Given& operator=(const Given&) = delete;
    ~Given() {
      for (auto& [begin, buffer] : buffers) buffer.memory.withdraw();
    }

    std::set<int> origins;
    std::map<uintptr_t, transport::BufferExport> buffers;
  };

  // It waits for the GPU. The lease is empty if there is no room.
  static transport::RemoteLease make_slab(transport::Peers& peers, gpu::Device& device,
                                          Waiter& waiter);
  void add_slab(const gpu::Device& device, const transport::RemoteLease& slab) {
    slabs_[&device] = slab;
  }
  Share share(int origin, const char* address);
  std::unique_ptr<Given> take_back() { return std::exchange(given_, std::make_unique<Given>()); }

 private:
  std::map<const gpu::Device*, transport::RemoteLease> slabs_;
  std::unique_ptr<Given> given_ = std::make_unique<Given>();
};

}  // namespace convoy::rma
