#include "coll/builder.h"

#include <numeric>

#include "base/error.h"
#include "base/numbers.h"

namespace convoy::coll {
namespace {

template <class T>
Range empty_range_at_end(const std::vector<T>& all) {
  const auto size = static_cast<uint32_t>(all.size());
  return {size, size};
}

}  // namespace

uint64_t chunk_for(const Pipeline& pipeline, uint64_t lane_bytes, uint64_t block_bytes,
                   uint64_t slots, uint64_t depth) {
  uint64_t most = std::min(lane_bytes / slots, pipeline.largest_chunk);
  if (depth > 1) {
    // Enough rounds that filling the pipeline is a small share of the time.
    most = std::min(most, std::max(pipeline.smallest_chunk, block_bytes / (4 * depth)));
  }
  const uint64_t alignment = most < kChunkAlignment ? kSmallestChunk : kChunkAlignment;
  most = round_down(most, alignment);
  if (most == 0) return 0;
  // Rounds of equal size keep all ranks busy in the last one too.
  block_bytes = std::max<uint64_t>(block_bytes, 1);
  return round_up(divide_up(block_bytes, divide_up(block_bytes, most)), alignment);
}

Builder::Builder(const Problem& problem, Schedule& schedule)
    : problem_(problem), schedule_(schedule) {
  schedule.lag_from.fill(Schedule::kNoLag);
  schedule.steps.clear();
  schedule.pieces.clear();
  schedule.operands.clear();
  schedule.waits.clear();
  schedule.receives.clear();
  schedule.sends.clear();
  schedule.sharers.clear();
  schedule.borrowers.clear();
}

uint64_t Builder::require_chunk(uint64_t lane_bytes, uint64_t block_bytes, int slots,
                                int depth) const {
  const uint64_t chunk = chunk_for(problem_.pipeline, lane_bytes, block_bytes, slots, depth);
  if (chunk == 0) fail("a scratch lane of ", lane_bytes, " bytes lacks ", slots, " slots");
  return chunk;
}

void Builder::cut_blocks(int slots, int depth) { cut_vector(1, slots, depth); }

void Builder::cut(int parts, int slots, uint64_t part_bytes, uint64_t chunk) {
  schedule_.part_bytes = part_bytes_ = part_bytes;
  schedule_.pass_bytes = chunk_ = chunk;
  schedule_.passes = divide_up(part_bytes, chunk);
  schedule_.stride = parts * part_bytes;
  schedule_.rounds = divide_up(problem_.largest_block, schedule_.stride) * schedule_.passes;
  schedule_.lane_bytes = slots * chunk;
}

void Builder::cut_vector(int parts, int slots, int depth) {
  const uint64_t chunk = require_chunk(problem_.pipeline.lane_bytes,
                                       divide_up(problem_.largest_block, parts), slots, depth);
  cut(parts, slots, chunk, chunk);
}

void Builder::cut_vector_alike(int parts, int slots, int depth) {
  const Pipeline& pipeline = problem_.pipeline;
  const uint64_t part = require_chunk(std::max(pipeline.full_lane_bytes, pipeline.lane_bytes),
                                      divide_up(problem_.largest_block, parts), slots, depth);
  const bool fits = part * slots <= pipeline.lane_bytes;
  cut(parts, slots, part, fits ? part : require_chunk(pipeline.lane_bytes, part, slots, 1));
}

void Builder::cut_bundles(int slots, int depth) {
  uint64_t chunk =
      require_chunk(problem_.pipeline.lane_bytes, problem_.largest_block, slots, depth);
  // Padding crosses the network too.
  if (chunk < 16 * kChunkAlignment && problem_.largest_block > 0) {
    const uint64_t rounds = divide_up(problem_.largest_block, chunk);
    chunk = round_up(divide_up(problem_.largest_block, rounds), kSmallestChunk);
  }
  cut(1, slots, chunk, chunk);
}

// Slots count in units of the alignment here, and each block may waste one.
void Builder::cut_in_proportion(int blocks, uint64_t bytes, int depth) {
  const uint64_t lane_bytes = problem_.pipeline.lane_bytes;
  const uint64_t largest = problem_.largest_block;
  chunk_ = 4 * kChunkAlignment * blocks <= lane_bytes ? kChunkAlignment : kSmallestChunk;
  const uint64_t waste = chunk_ * blocks;
  if (waste >= lane_bytes)
    fail("a scratch lane of ", lane_bytes, " bytes lacks ", blocks, " slots");
  const uint64_t rounds =
      std::max(divide_up(bytes, lane_bytes - waste),
               divide_up(largest, require_chunk(lane_bytes, largest, 1, depth)));
  schedule_.rounds = rounds;
  schedule_.stride = 0;
  schedule_.passes = 1;
  schedule_.part_bytes = schedule_.pass_bytes = std::max(block(0, largest).chunk, chunk_);
  schedule_.lane_bytes = chunk_ * slot_after(blocks, bytes);
}

int Builder::slot_after(int blocks, uint64_t bytes) const {
  if (schedule_.stride != 0 || bytes == 0) return blocks;
  return blocks + static_cast<int>(bytes / schedule_.rounds / chunk_);
}

Part Builder::block(int index, uint64_t bytes) const {
  if (schedule_.stride != 0 || bytes == 0) return {index, 0, bytes, chunk_};
  return {index, 0, bytes, round_up(divide_up(bytes, schedule_.rounds), chunk_)};
}

Part Builder::bundle(int slots) const {
  if (slots == 0 || schedule_.rounds == 0) return {};
  return {0, 0, (schedule_.rounds - 1) * schedule_.stride + slots * chunk_, slots * chunk_};
}

void Builder::take_whole(int parts) {
  const uint64_t part = std::max<uint64_t>(divide_up(problem_.largest_block, parts), 1);
  cut(parts, 0, round_up(part, kChunkAlignment), round_up(part, kChunkAlignment));
}

Operand Builder::input_of(int rank, const Part& part) const {
  return rank == problem_.rank ? input(part) : Operand{Space::their_input, rank, part.offset};
}

Operand Builder::output_of(int rank, const Part& part) const {
  return rank == problem_.rank ? output(part) : Operand{Space::their_output, rank, part.offset};
}

Part Builder::segment_parts(int first, int count) const {
  const uint64_t offset = std::min(first * part_bytes_, problem_.largest_block);
  return {0, offset, problem_.largest_block - offset, count * chunk_};
}

Part Builder::part_of(int rank) const {
  switch (family(problem_.collective)) {
    case Collective::reduce_scatter:
      return block(rank, problem_.input[rank]);
    case Collective::allgather:
      return block(rank, problem_.output[rank]);
    default:
      return segment_parts(rank);
  }
}

Operand Builder::input(const Part& part) const {
  return {Space::input, problem_.input.size() > 1 ? part.block : 0, part.offset};
}

Operand Builder::output(const Part& part) const {
  return {Space::output, problem_.output.size() > 1 ? part.block : 0, part.offset};
}

void Builder::step(int id) {
  schedule_.steps.push_back(
      {static_cast<uint32_t>(id), empty_range_at_end(schedule_.pieces),
       empty_range_at_end(schedule_.waits), empty_range_at_end(schedule_.sharers),
       empty_range_at_end(schedule_.receives), empty_range_at_end(schedule_.sends)});
  message_ = Message::none;
}

void Builder::lag_from(int id) {
  schedule_.lag_from[schedule_.lag_from[0] == Schedule::kNoLag ? 0 : 1] = id;
}

void Builder::wait(int rank, int step) {
  if (rank == problem_.rank) return;
  schedule_.waits.push_back({rank, static_cast<uint32_t>(step)});
  ++schedule_.steps.back().waits.end;
}

void Builder::share(int rank) {
  Range& sharers = schedule_.steps.back().sharers;
  const bool just_added = sharers.end > sharers.begin && schedule_.sharers.back() == rank;
  if (rank == problem_.rank || just_added) return;
  schedule_.sharers.push_back(rank);
  ++sharers.end;
}

void Builder::lend(int rank) {
  share(rank);
  if (rank != problem_.rank) schedule_.borrowers.push_back(rank);
}

void Builder::transfer(std::vector<Transfer>& all, Range& range, int rank, const Part& part,
                       int slot) {
  if (part.bytes == 0) return;
  const uint64_t offset = slot * chunk_;
  const bool continues =
      message_ == Message::going && all.back().offset + all.back().chunk == offset;
  all.push_back({part.bytes, part.chunk, offset, rank, continues ? 1U : 0U});
  ++range.end;
  if (message_ == Message::begun) message_ = Message::going;
}

void Builder::send(int rank, const Part& part, int slot) {
  transfer(schedule_.sends, schedule_.steps.back().sends, rank, part, slot);
}

void Builder::receive(int rank, const Part& part, int slot) {
  transfer(schedule_.receives, schedule_.steps.back().receives, rank, part, slot);
}

Operand Builder::send_slot(int receiver, const Part& part, int slot, int spare_slot) {
  if (!is_remote(receiver)) return this->slot(receiver, slot);
  send(receiver, part, spare_slot);
  return net(spare_slot);
}

Operand Builder::inbox(int sender, int step, const Part& part, int slot) {
  if (is_remote(sender)) {
    receive(sender, part, slot);
    return net(slot);
  }
  wait(sender, step);
  return own_slot(slot);
}

Builder& Builder::piece(const Part& part) {
  skipping_ = part.bytes == 0;
  if (skipping_) return *this;
  schedule_.pieces.push_back(
      {part.bytes, part.chunk, static_cast<uint32_t>(schedule_.operands.size()), 0, 0});
  ++schedule_.steps.back().pieces.end;
  return *this;
}

Builder& Builder::from(const Operand& source) {
  if (skipping_) return *this;
  schedule_.operands.push_back(source);
  ++schedule_.pieces.back().sources;
  return *this;
}

Builder& Builder::to(const Operand& destination) {
  if (skipping_) return *this;
  schedule_.operands.push_back(destination);
  ++schedule_.pieces.back().destinations;
  if (destination.space == Space::scratch) share(destination.index);
  return *this;
}

Operand Builder::save_own_part(const Part& part, int spare_slot) {
  if (problem_.in_place && family(problem_.collective) == Collective::reduce_scatter) {
    const uint64_t start = std::accumulate(problem_.input.begin(),
                                           problem_.input.begin() + problem_.rank, uint64_t{0});
    if (start > 0 && start < part.bytes) {
      piece(part).from(input(part)).to(own_slot(spare_slot));
      return own_slot(spare_slot);
    }
  }
  return input(part);
}

}  // namespace convoy::coll
