#include "engine/message/outboxes.h"

#include <cstring>

#include "base/settings.h"
#include "coll/pipeline.h"

namespace convoy::engine {
namespace {

// Each piece costs both hosts a wait for their GPU, which is worth about half of this on NVLink.
constexpr uint64_t kLeastPiece = kMiB;
constexpr uint64_t kLargestPiece = 4 * kMiB;
constexpr uint64_t kRingPieces = 4;

std::array<uint64_t, Outbox::kPatternBytes / sizeof(uint64_t)> pattern_for(
    const transport::ScratchExport& outbox) {
  decltype(pattern_for(outbox)) pattern{};
  for (size_t i = 0; i < pattern.size(); ++i)
    pattern[i] = mix(mix(mix(1, outbox.owner), outbox.serial), i);
  return pattern;
}

template <class Map, class Chosen>
void erase_where(Map& map, const Chosen& chosen) {
  for (auto entry = map.begin(); entry != map.end();)
    entry = chosen(*entry) ? map.erase(entry) : std::next(entry);
}

}  // namespace

Outbox::Outbox(gpu::Chunk taken, gpu::GpuQueue& queue)
    : chunk(std::move(taken)),
      exported(chunk.slab<transport::ScratchSlab>().exported),
      free(chunk.bytes()),
      pattern(queue.device(), kPatternBytes) {
  exported.offset = static_cast<uint32_t>(chunk.offset());
  free.take(kPatternBytes);
  std::memcpy(pattern.address(), pattern_for(exported).data(), kPatternBytes);
  queue.copy(transport::address_of(chunk), pattern.address(), kPatternBytes);
}

PeerOutbox::PeerOutbox(transport::PeerMemory& memory, gpu::Device& device,
                       const transport::ScratchExport& theirs)
    : device_(device), theirs_(theirs) {
  const bool same_gpu = theirs.gpu == device.uuid();
  if (!same_gpu) detour_ = Detour::because(transport::check_peer_access(device.bus(), theirs.bus));
  if (detour_.reason == Reason::none)
    detour_ = Detour::because(open_peer_slab(memory, device, theirs, slab_));
  is_tried_ = !slab_ || same_gpu || slab_->proven;
}

bool PeerOutbox::finish_trial(gpu::GpuQueue& queue) {
  if (is_tried_) return true;
  if (!found_) {
    found_.emplace(device_, Outbox::kPatternBytes, gpu::HostBuffer::Use::bounce);
    std::memset(found_->address(), 0, Outbox::kPatternBytes);
    // By a kernel, as messages will go.
    char* for_kernels = address_for_kernels(device_, found_->address());
    if (for_kernels == nullptr) {
      detour_.reason = Reason::no_pinning;
      return is_tried_ = true;
    }
    gpu::Work work;
    work.add_copy({for_kernels}, {address()}, Outbox::kPatternBytes);
    queue.run(work);
    ticket_ = queue.mark();
  }
  if (!queue.reached(ticket_)) return false;
  if (std::memcmp(found_->address(), pattern_for(theirs_).data(), Outbox::kPatternBytes) != 0)
    detour_ = Detour::because(transport::wrong_bytes_between(device_.bus(), theirs_.bus));
  found_.reset();
  return is_tried_ = true;
}

std::shared_ptr<Outboxes::Queues> Outboxes::queues_of(gpu::Device& device) {
  if (const auto found = queues_.find(&device); found != queues_.end()) return found->second;
  // It may have taken the place of one that the program has reset.
  erase_where(queues_, [](const auto& entry) { return !entry.first->alive(); });
  erase_where(opened_,
              [](const auto& entry) { return !std::get<gpu::Device*>(entry.first)->alive(); });
  own_.remove_if([](const std::shared_ptr<Outbox>& outbox) {
    return !outbox->chunk.slab<gpu::Slab>().device.alive();
  });
  memory_.scratch.forget_dead_slabs();
  return queues_[&device] =
             std::make_shared<Queues>(Queues{device.lease_queue(), device.lease_queue()});
}

Outboxes::Ring Outboxes::take_ring(gpu::Device& device, uint64_t bytes) {
  constexpr uint64_t kAlignment = 256;
  Ring ring;
  const uint64_t whole = round_up(bytes, kAlignment);
  ring.piece_bytes = std::min(
      whole, std::clamp(round_up(whole / kRingPieces, kAlignment), kLeastPiece, kLargestPiece));
  const auto take_from = [&](const std::shared_ptr<Outbox>& outbox) {
    if (&outbox->chunk.slab<gpu::Slab>().device != &device) return false;
    ring.pieces = std::min(divide_up(bytes, ring.piece_bytes), kRingPieces);
    const std::optional<uint64_t> start = outbox->free.take(ring.pieces * ring.piece_bytes);
    if (start) ring = {outbox, *start, ring.piece_bytes, ring.pieces};
    return start.has_value();
  };
  if (std::any_of(own_.begin(), own_.end(), take_from)) return ring;

  // The rest of the scratch is for collectives.
  uint64_t left = settings().scratch / 4;
  for (const auto& outbox : own_) left -= outbox->chunk.bytes();
  if (left >= kLeastPiece) {
    const uint64_t wanted = std::min(coll::kAmpleScratch, power_of_two_from(left + 1) / 2);
    if (gpu::Chunk chunk = memory_.scratch.take(device, wanted, kLeastPiece).value)
      own_.push_back(std::make_shared<Outbox>(std::move(chunk), *queues_of(device)->packing));
  }
  for (; ring.piece_bytes >= kLeastPulled;
       ring.piece_bytes = round_up(ring.piece_bytes / 2, kAlignment)) {
    if (std::any_of(own_.begin(), own_.end(), take_from)) break;
  }
  return ring;
}

std::shared_ptr<PeerOutbox> Outboxes::open(gpu::Device& device,
                                           const transport::ScratchExport& theirs) {
  const std::tuple key{theirs.owner, theirs.serial, theirs.offset, &device};
  if (const auto found = opened_.find(key); found != opened_.end()) return found->second;
  erase_where(opened_, [&](const auto& entry) {
    return std::get<0>(entry.first) == theirs.owner && entry.second->resets() < theirs.resets;
  });
  return opened_[key] = std::make_shared<PeerOutbox>(memory_, device, theirs);
}

std::optional<uint64_t> Outboxes::take_spill_room(uint64_t bytes) {
  const auto [own, is_new] = spill_segments_.try_emplace(board_.own());
  if (is_new) own->second = transport::SharedSegment::create(Desk::kSpillBytes).value;
  if (!own->second) return std::nullopt;
  if (is_new) board_.own_desk().spill = own->second->address();
  return spill_room_.take(round_up(bytes, kCacheLine));
}

char* Outboxes::spill_room_of(int member) {
  std::unique_ptr<transport::SharedSegment>& segment = spill_segments_[member];
  if (segment) return segment->data();
  auto [attached, refusal] =
      transport::SharedSegment::attach(board_.desk(member).spill, Desk::kSpillBytes);
  if (!attached) fail("cannot reach a message in the sender's shared memory (", refusal, ")");
  segment = std::move(attached);
  return segment->data();
}

}  // namespace convoy::engine
