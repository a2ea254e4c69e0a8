#include "mpi/window/exposed_memory.h"

#include "gpu/copy/entry_order.h"

namespace convoy::mpi {
namespace {

void await_stream_at(const gpu::Place& place, Waiter& waiter) {
  gpu::EntryOrder entry;
  entry.capture(place, {});
  entry.wait(waiter);
}

}  // namespace

Region ExposedMemory::add(gpu::Device& device, char* memory, int64_t bytes, bool is_shadowed,
                          Waiter& waiter) {
  // A passive target follows no stream, and the program takes its cudaMemcpy for done.
  device.within_context([&] { device.context().make_copies_synchronous(memory); });
  await_stream_at({&device}, waiter);
  Part part{{reinterpret_cast<int64_t>(memory), bytes, 1, 0, true}, nullptr};
  if (is_shadowed) {
    part.shadow = std::make_unique<Shadow>(device, memory, bytes);
    part.shadow->publish(0, bytes, waiter);
    part.region.shadow = reinterpret_cast<int64_t>(part.shadow->address());
    has_shadows_ = true;
  }
  const Region region = part.region;
  const std::lock_guard lock(mutex_);
  place_.include({&device});
  parts_[region.begin] = std::move(part);
  return region;
}

std::optional<Region> ExposedMemory::find(const void* memory) {
  const std::lock_guard lock(mutex_);
  const auto found = parts_.find(reinterpret_cast<int64_t>(memory));
  return found != parts_.end() ? std::optional(found->second.region) : std::nullopt;
}

void ExposedMemory::remove(const void* memory, Waiter& waiter) {
  const std::lock_guard lock(mutex_);
  const auto part = parts_.extract(reinterpret_cast<int64_t>(memory));
  if (parts_.empty()) place_ = {};
  if (part && part.mapped().shadow) part.mapped().shadow->collect(waiter);
}

void ExposedMemory::publish(Waiter& waiter) {
  const std::lock_guard lock(mutex_);
  if (!has_shadows_) return await_stream_at(place_, waiter);
  for (const auto& [begin, part] : parts_) part.shadow->publish(0, part.region.bytes, waiter);
}

void ExposedMemory::collect(Waiter& waiter) {
  if (!has_shadows_) return;
  const std::lock_guard lock(mutex_);
  for (const auto& [begin, part] : parts_) part.shadow->collect(waiter);
}

std::optional<int64_t> ExposedMemory::publish_part(const gpu::Span& span, Waiter& waiter) {
  if (!has_shadows_) return std::nullopt;
  const std::lock_guard lock(mutex_);
  const auto after = parts_.upper_bound(span.begin);
  if (after == parts_.begin() || !std::prev(after)->second.region.holds(span)) return std::nullopt;
  const auto& [region, shadow] = std::prev(after)->second;
  shadow->publish(span.begin - region.begin, span.end - span.begin, waiter);
  return region.shadow - region.begin;
}

}  // namespace convoy::mpi
