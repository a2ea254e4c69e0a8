#include "p2p/connection.h"

#include "base/immortal.h"
#include "base/mapping.h"

namespace convoy::p2p {
namespace {

// Channels have the tags from 16 to 32767.
constexpr int kControlTag = 1;
int data_tag(uint32_t id) { return static_cast<int>(32768 + id % (1U << 30U)); }

}  // namespace

NetworkBuffer::NetworkBuffer(transport::Network& network, SendBuffers& buffers, gpu::Device* device,
                             bool wanted_on_gpu, uint64_t bytes)
    : buffers_(buffers) {
  if (device != nullptr && wanted_on_gpu && network.takes_memory_of(device->vendor()))
    on_gpu_ = buffers.take_on_gpu(*device, bytes).memory;
  if (on_gpu_) registration_ = on_gpu_.slab<transport::DeviceSlab>().registration_with(network);
  if (is_on_gpu()) {
    address_ = transport::address_of(on_gpu_);
    return;
  }
  buffers.give_back(std::move(on_gpu_));
  const auto keep = [&](auto memory) {
    address_ = memory->address();
    on_host_ = std::move(memory);
  };
  device != nullptr ? keep(std::make_shared<gpu::HostBuffer>(*device, bytes))
                    : keep(std::make_shared<Mapping>(bytes));
}

void NetworkBuffer::withhold() {
  on_gpu_.withhold();
  leave_allocated(std::make_unique<std::shared_ptr<void>>(std::move(on_host_)));
}

Connection::~Connection() {
  if (telling_.empty() && listening_.empty()) return;
  drop(telling_);
  drop(listening_);
  leave_allocated(std::move(controls_));
}

void Connection::tell(const Control& control) {
  const Control& kept = controls_->told.emplace_back(control);
  telling_.push_back(network.send(world_rank, kControlTag, &kept, sizeof kept, nullptr));
}

void Connection::tell_if_possible(const Control& control) try {
  tell(control);
} catch (const Error&) {  // NOLINT(bugprone-empty-catch)
}

std::optional<Control> Connection::listen() {
  for (uint64_t left = complete(telling_); left > 0; --left) controls_->told.pop_front();
  if (listening_.empty()) {
    listening_.push_back(
        network.receive(world_rank, kControlTag, &controls_->heard, sizeof(Control), nullptr));
  }
  return complete(listening_) > 0 ? std::optional(controls_->heard) : std::nullopt;
}

transport::Message Connection::send(uint32_t id, const NetworkBuffer& from, uint64_t place,
                                    uint64_t bytes) {
  return network.send(world_rank, data_tag(id), from.address() + place, bytes, from.registration());
}

transport::Message Connection::receive(uint32_t id, const NetworkBuffer& into, uint64_t place,
                                       uint64_t bytes) {
  return network.receive(world_rank, data_tag(id), into.address() + place, bytes,
                         into.registration());
}

uint64_t Connection::complete(std::deque<transport::Message>& messages) {
  uint64_t count = 0;
  for (; !messages.empty() && network.is_complete(messages.front()); ++count) messages.pop_front();
  return count;
}

void Connection::drop(std::deque<transport::Message>& messages) {
  for (transport::Message& message : messages) network.drop(message);
  messages.clear();
}

}  // namespace convoy::p2p
