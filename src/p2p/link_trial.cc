#include "p2p/link_trial.h"

#include <numeric>

#include "bootstrap/network_trial.h"

namespace convoy::p2p {
namespace {

constexpr uint64_t kTrialBytes = NetworkTrial::kBytes;

std::vector<uint64_t> trial_pattern(int sender, int receiver) {
  std::vector<uint64_t> words(kTrialBytes / sizeof(uint64_t));
  std::iota(words.begin(), words.end(), mix(mix(0, sender), receiver));
  return words;
}

}  // namespace

LinkTrial::LinkTrial(Connection& connection, SendBuffers& buffers, gpu::Device* device, uint32_t id)
    : connection_(connection),
      device_(device),
      id_(id),
      own_(buffers.peers.seat.world_rank),
      memory_(connection.network, buffers, device, true, 2 * kTrialBytes),
      words_(std::make_shared<std::vector<uint64_t>>(trial_pattern(own_, connection.world_rank))) {
  copier_.emplace().upload({memory_.address()}, host(), kTrialBytes);
}

LinkTrial::~LinkTrial() {
  copier_.reset();
  if (device_ != nullptr && device_->has_abandoned_work()) {
    device_->keep_for_abandoned_work(words_);
    memory_.withhold();
  }
  if (messages_.empty()) return;
  connection_.drop(messages_);
  memory_.withhold();
}

std::optional<bool> LinkTrial::advance() {
  if (device_ != nullptr && !device_->alive()) fail("the GPU has been reset");
  connection_.complete(messages_);
  if (!copier_->is_finished() || !messages_.empty()) return std::nullopt;
  if (stage_ == Stage::reading) return *words_ == trial_pattern(connection_.world_rank, own_);
  if (stage_ == Stage::writing) {
    messages_.push_back(connection_.receive(id_, memory_, kTrialBytes, kTrialBytes));
    messages_.push_back(connection_.send(id_, memory_, 0, kTrialBytes));
    stage_ = Stage::exchanging;
  } else {
    copier_->download(host(), {memory_.address() + kTrialBytes}, kTrialBytes);
    stage_ = Stage::reading;
  }
  return std::nullopt;
}

}  // namespace convoy::p2p
