#pragma once

#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "transport/network/network.h"

namespace convoy::transport {

// A number that tells one of a process's channels from its others.
class Port {
 public:
  // Every MPI allows tags up to 32767.
  static constexpr int kMax = 2047;

  // Numbers are taken in turn, so that late messages for one have come before it is used again.
  Port();
  ~Port();
  Port(Port&& other) noexcept : number_(std::exchange(other.number_, 0)) {}
  Port& operator=(Port&&) = delete;

  // 0 if all are taken.
  int number() const { return number_; }
  // Messages for it may still come, so nobody else may have it.
  void retire() { number_ = 0; }

 private:
  int number_ = 0;
};

// What the ranks of one communicator say to each other between nodes.
class Channel {
 public:
  // After those of the lanes.
  static constexpr int kVoteTopic = 8;

  // For queued calls. Their tags lie above those of links, and only UCX has such.
  static constexpr int queue_topic(unsigned number) {
    return (3 << 29) + static_cast<int>(number) * 16 * (Port::kMax + 1);
  }

  struct Address {
    int world_rank;
    int port;
    bool remote;  // on another node
  };

  Channel(Network& network, Port port, std::vector<Address> ranks, gpu::Vendors device_memory);

  // For trying a network out before there is a channel.
  static int trial_tag(int port, bool on_gpus) {
    return tag(port, kFailureTopic + (on_gpus ? 2 : 1));
  }

  // Whether a channel that once had the port has left messages, as after another rank's failure.
  static bool has_stale_messages(Network& network, int port);

  Network& network() const { return network_; }
  bool moves_memory_of(gpu::Vendor vendor) const { return (device_memory_ & only(vendor)) != 0; }

  Message send(int rank, int topic, const void* data, uint64_t bytes,
               const Registration* memory = nullptr);
  Message receive(int rank, int topic, void* data, uint64_t bytes,
                  const Registration* memory = nullptr);

  // A rank that has sent a message on this topic, which nothing has received.
  std::optional<int> probe(int topic);

  // Completes them from the back, and returns whether none is left.
  bool complete(std::vector<Message>& messages);
  void drop(std::vector<Message>& messages);

  // Tells the ranks on other nodes that this one will never do its part, unless they know already.
  void abandon(bool they_know);
  std::optional<int> abandoned_by() { return probe(kFailureTopic); }

 private:
  static constexpr int kFailureTopic = 9;
  static int tag(int port, int topic) { return port * 16 + topic; }

  Network& network_;
  Port port_;
  int own_port_;
  std::vector<Address> ranks_;
  gpu::Vendors device_memory_;
};

}  // namespace convoy::transport
