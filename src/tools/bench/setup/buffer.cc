#include "tools/bench/setup/buffer.h"

#include "base/numbers.h"
#include "base/words.h"

namespace convoy::bench {

Buffer::Buffer(Memory memory, uint64_t bytes, gpu::Device* device)
    : host_(round_up(bytes, 64 * kKiB)) {
  if (memory == Memory::host) return;
  const auto granted = [&](gpu::RegionAttempt attempt) {
    if (!attempt.value) {
      fail("cannot get ", format_bytes(host_.bytes()), " of ", name(memory),
           " memory: ", attempt.refusal);
    }
    return std::move(attempt.value);
  };
  if (memory == Memory::pinned) {
    pinned_ = granted(device->pin(host_.address(), host_.bytes()));
    return;
  }
  const gpu::Use use = memory == Memory::managed ? gpu::Use::managed : gpu::Use::plain;
  on_gpu_ = granted(device->allocate(host_.bytes(), use));
  pinned_ = device->pin(host_.address(), host_.bytes()).value;  // pageable will do
  queue_ = device->lease_queue();
}

void Buffer::copy(char* to, const char* from, uint64_t bytes) {
  if (!on_gpu_ || bytes == 0) return;
  queue_->copy(to, from, bytes);
  Waiter waiter;
  queue_->drain(waiter);
}

}  // namespace convoy::bench
