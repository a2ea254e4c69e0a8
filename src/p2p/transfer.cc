#include "p2p/transfer.h"

#include <utility>

namespace convoy::p2p {

gpu::CopyQueue* Transfer::queue(gpu::CopyQueue SendBuffers::Queues::* which) {
  if (!buffer_.place.on_one_device()) return nullptr;
  if (!queues_) queues_ = buffers_.queues_of(*buffer_.place.device);
  return &(*queues_.*which);
}

char* Transfer::open_host_copy(const SendDescriptor& descriptor, int sender) {
  auto [segment, refusal] =
      buffers_.peers.attach(table_.world_rank_of(sender), descriptor.host_copy);
  if (!segment) fail("cannot reach a message in the sender's shared memory (", refusal, ")");
  host_copy_ = std::move(segment);
  return host_copy_->data() + descriptor.host_copy.start;
}

uint64_t Transfer::retire() {
  uint64_t finished = 0;
  for (; !copies_.empty() && copies_.front().is_finished(); ++finished) copies_.pop_front();
  return finished;
}

bool Transfer::finish() {
  buffer_.entry.reset();
  queues_.reset();
  host_copy_.reset();
  return done_ = true;
}

bool Sending::shows_life() {
  const Clock::time_point now = Clock::now();
  if (next_sign_ && now < *next_sign_) return false;
  return std::exchange(next_sign_, now + std::chrono::milliseconds(20)).has_value();
}

}  // namespace convoy::p2p
