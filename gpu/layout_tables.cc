#include "gpu/layout_tables.h"

#include <cstring>

#include "base/settings.h"
#include "gpu/device.h"

namespace convoy::gpu {
namespace {

constexpr uint64_t kSmallestTableSlab = 256 * kKiB;

struct TableSlab final : Slab {
  TableSlab(Device& owner, std::unique_ptr<Region> region)
      : Slab(owner, region->bytes()), memory(std::move(region)) {}

  std::unique_ptr<Region> memory;
};

uint64_t node_bytes(const Layout& layout) { return layout.table().size() * sizeof(LayoutNode); }
uint64_t list_bytes(const Layout& layout) { return layout.lists().size() * sizeof(uint32_t); }

template <class Copy>
void write_table(const Layout& layout, char* to, const Copy& copy) {
  copy(to, layout.table().data(), node_bytes(layout));
  if (!layout.lists().empty())
    copy(to + node_bytes(layout), layout.lists().data(), list_bytes(layout));
}

}  // namespace

struct LayoutTables::Copy {
  bool has_arrived() {
    if (upload && upload->reached()) upload.reset();
    if (!upload) source.reset();
    return !upload;
  }

  // It also keeps the layout's address from being used again.
  std::weak_ptr<const Layout> layout;
  char* address = nullptr;
  Lease on_device;
  std::optional<HostBuffer> on_host;
  Pool<Fence>::Lease upload;
  std::shared_ptr<const Layout> source;  // of the upload
};

LayoutTables::LayoutTables(Device& device)
    : device_(device),
      memory_(settings().scratch / 4, {kSmallestTableSlab, kSmallestTableSlab, 4 * kMiB}) {}

LayoutTables::~LayoutTables() = default;

void LayoutTables::clear() {
  const std::lock_guard lock(mutex_);
  // No kernel has waited for the table of a call that went to the CPU after all.
  try {
    Waiter waiter;
    for (const auto& entry : copies_)
      waiter.wait_until([&] { return !device_.alive() || entry.second->has_arrived(); });
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a GPU that has faulted copies no more
  }
  copies_.clear();
  memory_.drop([](Slab&) { return true; });
}

void LayoutTables::forget_dead_layouts() {
  if (device_.has_abandoned_work()) return;
  for (auto entry = copies_.begin(); entry != copies_.end();) {
    const bool dead = entry->second->has_arrived() && entry->second->layout.expired();
    entry = dead ? copies_.erase(entry) : std::next(entry);
  }
  copies_after_sweep_ = copies_.size();
  bytes_since_sweep_ = 0;
}

Lease LayoutTables::take_device_memory(uint64_t bytes) {
  // The sweep is paid for by as many new copies as it looks at, or by their size.
  bytes_since_sweep_ += bytes;
  if (bytes_since_sweep_ >= copies_after_sweep_ * 2 * sizeof(LayoutNode)) forget_dead_layouts();
  const auto make = [&](uint64_t size) -> Attempt<std::shared_ptr<Slab>> {
    auto [region, refusal] = device_.allocate(size);
    if (!region) return {nullptr, refusal};
    return {std::make_shared<TableSlab>(device_, std::move(region)), {}};
  };
  Lease lease = memory_.take(device_, bytes, make).value;
  // Only as a last resort, since freeing waits for the whole GPU.
  const auto is_idle = [](Slab& slab) { return slab.free.total() == slab.bytes; };
  if (!lease && memory_.drop(is_idle)) lease = memory_.take(device_, bytes, make).value;
  return lease;
}

std::unique_ptr<LayoutTables::Copy> LayoutTables::make_copy(const Layout& layout) {
  auto copy = std::make_unique<Copy>();
  copy->layout = layout.weak_from_this();
  const uint64_t bytes = node_bytes(layout) + list_bytes(layout);
  copy->on_device = take_device_memory(bytes);
  if (!copy->on_device) {
    char* host = copy->on_host.emplace(device_, bytes).address();
    copy->address = address_for_kernels(device_, host);
    if (copy->address == nullptr) return nullptr;
    write_table(layout, host, std::memcpy);
    return copy;
  }
  copy->address = copy->on_device.slab<TableSlab>().memory->address() + copy->on_device.offset();
  copy->source = layout.shared_from_this();
  // Not in the caller's stream, which may be behind work that the table's next user is not.
  QueueLease queue = device_.lease_queue();
  write_table(layout, copy->address,
              [&](void* to, const void* from, uint64_t size) { queue->copy(to, from, size); });
  copy->upload = queue.hand_over();
  return copy;
}

std::optional<MoveEnd> LayoutTables::end_for(const Operand& operand, Handle stream) {
  if (operand.layout == nullptr) return MoveEnd{operand.address, nullptr, nullptr, operand.packed};
  const std::lock_guard lock(mutex_);
  auto found = copies_.find(operand.layout);
  if (found == copies_.end()) {
    std::unique_ptr<Copy> made = make_copy(*operand.layout);
    if (!made) return std::nullopt;
    found = copies_.emplace(operand.layout, std::move(made)).first;
  }
  Copy& copy = *found->second;
  if (!copy.has_arrived()) copy.upload->hold_up(stream);
  return end_with(operand, copy.address);
}

std::optional<MoveEnd> LayoutTables::resident_end_for(const Operand& operand) {
  if (operand.layout == nullptr) return end_for(operand, nullptr);
  const std::lock_guard lock(mutex_);
  const auto found = copies_.find(operand.layout);
  if (found == copies_.end() || !found->second->has_arrived()) return std::nullopt;
  return end_with(operand, found->second->address);
}

std::vector<char> LayoutTables::bytes_of(const Layout& layout) {
  std::vector<char> bytes(node_bytes(layout) + list_bytes(layout));
  write_table(layout, bytes.data(), std::memcpy);
  return bytes;
}

MoveEnd LayoutTables::end_with(const Operand& operand, const char* copy) {
  return {operand.address, reinterpret_cast<const LayoutNode*>(copy),
          reinterpret_cast<const uint32_t*>(copy + node_bytes(*operand.layout)), operand.packed};
}

}  // namespace convoy::gpu
