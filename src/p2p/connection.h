#pragma once

#include <deque>

#include "p2p/send_buffers.h"

namespace convoy::p2p {

// What the two ends of a link tell each other. It travels as plain bytes.
struct Control {
  enum class Kind : uint32_t {
    verdict,   // of a trial: `number` is 1 if it has passed
    accept,    // headers from now on
    sent,      // so many empty messages, `number`, in the slot `id`
    received,  // likewise
    describe,  // the message `id`. `number` is the tally of the full ones in its slot.
    grant,     // room for its first `number` pieces
    press,     // the program is waiting for room for more pieces than that
    fail,      // the message `id`
    close,     // the link has failed
  };

  Kind kind;
  uint32_t id;
  uint64_t number = 0;
  uint64_t comm = 0;
  int64_t tag = 0;
  uint64_t bytes = 0;
  uint64_t piece_bytes = 0;
  uint64_t is_from_gpu = 0;
};

// Memory that the network can reach.
class NetworkBuffer {
 public:
  // On the device if that is `wanted_on_gpu` and there is room, and else on the host. The device
  // may be null.
  NetworkBuffer(transport::Network& network, SendBuffers& buffers, gpu::Device* device,
                bool wanted_on_gpu, uint64_t bytes);
  ~NetworkBuffer() { buffers_.give_back(std::move(on_gpu_)); }
  NetworkBuffer(const NetworkBuffer&) = delete;
  NetworkBuffer& operator=(const NetworkBuffer&) = delete;

  char* address() const { return address_; }
  bool is_on_gpu() const { return registration_ != nullptr; }
  const transport::Registration* registration() const { return registration_; }
  // After a failure, the network or a GPU may yet touch it.
  void withhold();

 private:
  SendBuffers& buffers_;
  gpu::Lease on_gpu_;
  const transport::Registration* registration_ = nullptr;
  std::shared_ptr<void> on_host_;
  char* address_ = nullptr;
};

// The way to one process on another node. Its functions never wait, and throw if it has failed.
class Connection {
 public:
  Connection(transport::Network& over, int peer) : network(over), world_rank(peer) {}
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  // Those of one direction arrive in order.
  void tell(const Control& control);
  // Of a failure. If this cannot be sent, the peer sees the connection fail by itself.
  void tell_if_possible(const Control& control);
  std::optional<Control> listen();

  // The pieces of one message likewise.
  transport::Message send(uint32_t id, const NetworkBuffer& from, uint64_t place, uint64_t bytes);
  transport::Message receive(uint32_t id, const NetworkBuffer& into, uint64_t place,
                             uint64_t bytes);
  // Completes them from the front, and returns how many.
  uint64_t complete(std::deque<transport::Message>& messages);
  void drop(std::deque<transport::Message>& messages);

  transport::Network& network;
  const int world_rank;
  bool takes_device_memory = false;  // at this end

 private:
  struct Controls {
    std::deque<Control> told;
    Control heard{};
  };

  std::unique_ptr<Controls> controls_ = std::make_unique<Controls>();
  std::deque<transport::Message> telling_;
  std::deque<transport::Message> listening_;
};

}  // namespace convoy::p2p
