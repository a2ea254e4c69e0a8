#pragma once

#include "p2p/connection.h"

namespace convoy::p2p {

// A network may start well and yet reach nobody, or spoil what is in a GPU. Once a header has gone
// it is too late to step down, so each end of a new link first sends the other a pattern.
class LinkTrial {
 public:
  // Both ends use the same `id`. Without a device, this one uses host memory.
  LinkTrial(Connection& connection, SendBuffers& buffers, gpu::Device* device, uint32_t id);
  ~LinkTrial();
  LinkTrial(const LinkTrial&) = delete;
  LinkTrial& operator=(const LinkTrial&) = delete;

  // Never waits. Whether the pattern has come whole, once that is known.
  std::optional<bool> advance();
  bool is_on_gpu() const { return memory_.is_on_gpu(); }

 private:
  enum class Stage : uint8_t { writing, exchanging, reading };

  gpu::Operand host() const { return {reinterpret_cast<char*>(words_->data())}; }

  Connection& connection_;
  gpu::Device* device_;
  uint32_t id_;
  int own_;               // world rank
  NetworkBuffer memory_;  // what is sent, and then what is received
  std::shared_ptr<std::vector<uint64_t>> words_;
  std::optional<gpu::Copier> copier_;
  std::deque<transport::Message> messages_;
  Stage stage_ = Stage::writing;
};

}  // namespace convoy::p2p
