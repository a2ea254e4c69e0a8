#include "gpu/host/host_queue.h"

#include <cstring>

#include "base/error.h"
#include "gpu/host/other_process.h"

namespace convoy::gpu {

std::vector<const HostLoop*> usable_host_loops() {
  std::vector<const HostLoop*> loops = {kBaselineLoops};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) loops.push_back(kAvx2Loops);
#endif
  return loops;
}

void copy_on_host(const Operand& to, const Operand& from, uint64_t bytes) {
  if (bytes == 0) return;
  each_common_run(to, from, bytes, [](char* target, const char* source, uint64_t length) {
    std::memcpy(target, source, length);
  });
}

void HostQueue::run_here(const Work& work, const Piece& piece, const Operand* operands) {
  addresses_.clear();
  formats_.clear();
  uint64_t streamed = 0;
  for (unsigned i = 0; i < unsigned{piece.sources} + piece.destinations; ++i) {
    const Operand& operand = operands[i];
    addresses_.push_back(operand.address);
    formats_.push_back(operand.format);
    if (i >= piece.sources && operand.reuse == Reuse::late && i - piece.sources < 64 &&
        reinterpret_cast<uintptr_t>(operand.address) % 16 == 0) {
      streamed |= uint64_t{1} << (i - piece.sources);
    }
  }
  if (work.kernel != Kernel::copy_u8 || streamed != 0) {
    return loops_[static_cast<size_t>(work.kernel)](
        {addresses_.data(), formats_.data(), piece, work.scaling, streamed});
  }
  // A CPU's own instruction for this overwrites another core's lines without fetching them.
  for (size_t i = piece.sources; i < addresses_.size(); ++i)
    std::memmove(addresses_[i], addresses_[0], piece.bytes);
}

// In chunks that stay in the cache between being fetched, combined and delivered. At most one of
// the destinations is in this process.
void HostQueue::run_across_processes(const Work& work, const Piece& piece,
                                     const Operand* operands) {
  const auto require = [](int error) {
    if (error != 0) fail("cannot reach another rank's buffer: ", std::strerror(error));
  };
  const Operand* destinations = operands + piece.sources;
  const Operand* end = destinations + piece.destinations;
  const Operand* own = std::find_if(destinations, end, [](const Operand& o) { return o.pid == 0; });
  const bool copies = piece.sources == 1;
  const uint64_t most = copies && piece.destinations == 1 && (own != end || operands[0].pid == 0)
                            ? piece.bytes
                            : round_down(256 * kKiB / piece.sources, kCacheLine);
  bounce_.resize(256 * kKiB);
  for (uint64_t at = 0; at < piece.bytes; at += most) {
    const uint64_t bytes = std::min(most, piece.bytes - at);
    Operand result =
        own != end ? own->after(at) : Operand{bounce_.data(), nullptr, 0, destinations->format};
    chunk_.clear();
    for (unsigned s = 0; s < piece.sources; ++s) {
      const Operand& source = chunk_.emplace_back(operands[s].after(at));
      if (source.pid == 0) continue;
      char* here = copies ? result.address : &bounce_[s * most];
      require(read_from_process(source.pid, here, source.address, bytes));
      chunk_.back() = {here};
    }
    if (copies && own == end) result = chunk_[0];
    if (!copies || result.address != chunk_[0].address) {
      chunk_.push_back(result);
      run_here(work, {bytes, 0, piece.sources, 1}, chunk_.data());
    }
    for (const Operand* to = destinations; to != end; ++to) {
      if (to->pid == 0) continue;
      require(write_to_process(to->pid, to->address + at,
                               copies ? chunk_[0].address : result.address, bytes));
    }
  }
}

void HostQueue::run(const Work& work) {
  for (const Piece& piece : work.pieces) {
    const Operand* first = &work.operands[piece.first];
    const Operand* end = first + piece.sources + piece.destinations;
    if (std::any_of(first, end, [](const Operand& operand) { return operand.layout; })) {
      for (const Operand* to = first + 1; to != end; ++to) copy_on_host(*to, *first, piece.bytes);
    } else if (std::any_of(first, end, [](const Operand& operand) { return operand.pid; })) {
      run_across_processes(work, piece, first);
    } else {
      run_here(work, piece, first);
    }
  }
}

}  // namespace convoy::gpu
