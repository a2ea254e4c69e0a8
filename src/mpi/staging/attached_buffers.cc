#include "mpi/staging/attached_buffers.h"

#include <list>
#include <mutex>

#include "base/immortal.h"
#include "base/mapping.h"

namespace convoy::mpi::attached_buffers {
namespace {

struct StandIns {
  struct One {
    One(void* original, uint64_t bytes, uintptr_t handle)
        : buffer(original), memory(bytes), owner(handle) {}

    void* buffer;
    Mapping memory;
    uintptr_t owner;
  };

  std::mutex mutex;
  std::list<One> all;
};

}  // namespace

void* stand_in_for(void* buffer, uint64_t bytes, uintptr_t owner) {
  auto& stand_ins = immortal<StandIns>();
  const std::lock_guard lock(stand_ins.mutex);
  return stand_ins.all.emplace_back(buffer, bytes, owner).memory.address();
}

void* release(void* given) {
  auto& stand_ins = immortal<StandIns>();
  const std::lock_guard lock(stand_ins.mutex);
  void* buffer = given;
  stand_ins.all.remove_if([&](const StandIns::One& one) {
    if (one.memory.address() == given) buffer = one.buffer;
    return one.memory.address() == given;
  });
  return buffer;
}

void release_those_of(uintptr_t owner) {
  auto& stand_ins = immortal<StandIns>();
  const std::lock_guard lock(stand_ins.mutex);
  stand_ins.all.remove_if([&](const StandIns::One& one) { return one.owner == owner; });
}

}  // namespace convoy::mpi::attached_buffers
