#include "gpu/ccl/communicator.h"

#include <cstring>
#include <utility>

namespace convoy::gpu::ccl {
namespace {

thread_local bool is_inside = false;

int enter(Device* device, FunctionRef<int()> call) {
  int result = 0;
  const bool outer = std::exchange(is_inside, true);
  const auto action = [&] { result = call(); };
  device != nullptr ? device->within_context(action) : action();
  is_inside = outer;
  return result;
}

}  // namespace

bool inside_ccl() { return is_inside; }

#define CONVOY_CCL(call, ...) \
  library_.check(#call, enter(device_, [&] { return library_.call(__VA_ARGS__); }))

Id Communicator::new_id(const Library& library, Device* device) {
  Id id{};
  library.check("GetUniqueId", enter(device, [&] { return library.GetUniqueId(id.data()); }));
  return id;
}

Communicator::Communicator(const Library& library, Device* device, const Id& id, int rank,
                           int ranks, std::unique_ptr<SyclQueue> queue)
    : library_(library), device_(device), queue_(std::move(queue)) {
  if (!library.has_streams()) {
    CONVOY_CCL(CommInitRank, &handle_, ranks, id, rank);
    return;
  }
  NcclId start;
  std::memcpy(start.data(), id.data(), start.size());
  NcclConfig config;
  CONVOY_CCL(CommInitRankConfig, &handle_, ranks, start, rank, &config);
}

// oneCCL cannot abort, and a reset has left nothing that could be freed.
Communicator::~Communicator() {
  if (handle_ == nullptr || !library_.has_streams() || !device_->alive()) return;
  enter(device_, [&] { return library_.CommAbort(handle_); });
}

bool Communicator::is_settled() {
  if (!library_.has_streams()) return !queue_ || queue_->is_idle();
  int state = 0;
  CONVOY_CCL(CommGetAsyncError, handle_, &state);
  return library_.check("CommGetAsyncError", state);
}

// The library does each call on a new thread, which inherits this one's cores.
void Communicator::settle(Waiter& waiter, FunctionRef<void()> check) {
  waiter.yield_until([&] {
    if (is_settled()) return true;
    check();
    return false;
  });
}

void Communicator::all_reduce(const void* from, void* to, size_t count, Reduction how,
                              Handle stream) {
  CONVOY_CCL(AllReduce, from, to, count, how.type, how.op, handle_, queue_or(stream));
}

void Communicator::reduce(const void* from, void* to, size_t count, Reduction how, int root,
                          Handle stream) {
  CONVOY_CCL(Reduce, from, to, count, how.type, how.op, root, handle_, queue_or(stream));
}

void Communicator::broadcast(void* data, size_t bytes, int root, Handle stream) {
  CONVOY_CCL(Broadcast, data, data, bytes, DataType::u8, root, handle_, queue_or(stream));
}

void Communicator::reduce_scatter(const void* from, void* to, size_t count, Reduction how,
                                  Handle stream) {
  CONVOY_CCL(ReduceScatter, from, to, count, how.type, how.op, handle_, queue_or(stream));
}

void Communicator::all_gather(const void* from, void* to, size_t bytes, Handle stream) {
  CONVOY_CCL(AllGather, from, to, bytes, DataType::u8, handle_, queue_or(stream));
}

void Communicator::group(FunctionRef<void()> messages) {
  CONVOY_CCL(GroupStart);
  try {
    messages();
  } catch (const Error&) {
    // The group belongs to the thread, whose later calls would never start.
    enter(device_, [&] { return library_.GroupEnd(); });
    throw;
  }
  CONVOY_CCL(GroupEnd);
}

void Communicator::send(const void* data, size_t bytes, int peer, Handle stream) {
  CONVOY_CCL(Send, data, bytes, DataType::u8, peer, handle_, queue_or(stream));
}

void Communicator::receive(void* data, size_t bytes, int peer, Handle stream) {
  CONVOY_CCL(Recv, data, bytes, DataType::u8, peer, handle_, queue_or(stream));
}

void Communicator::close(Waiter& waiter) {
  if (library_.has_streams()) {
    CONVOY_CCL(CommFinalize, handle_);
    settle(waiter);
  }
  CONVOY_CCL(CommDestroy, std::exchange(handle_, nullptr));
}

#undef CONVOY_CCL

}  // namespace convoy::gpu::ccl
