#pragma once

#include <deque>
#include <functional>
#include <map>
#include <unordered_map>

#include "rma/byte_ring.h"
#include "rma/message.h"
#include "transport/team.h"

namespace convoy::rma {

// Carries a window's messages: through rings in the team's shared scratch within a node, and over
// its channel between nodes. Those from one rank to another arrive in order. No function waits, and
// a failure throws.
class ActiveMessages {
 public:
  using OnReply = std::function<void(const Payload&)>;

  // No rank may use its own until all have been made.
  explicit ActiveMessages(transport::Team& team);
  ~ActiveMessages();
  ActiveMessages(const ActiveMessages&) = delete;
  ActiveMessages& operator=(const ActiveMessages&) = delete;

  void send(int rank, Header header, Payload payload = {});
  // The reply's payload is for the device, which may be null.
  void request(int rank, Header header, Payload payload, gpu::Device* device, OnReply on_reply);
  void reply(const Message& request, Payload payload = {});
  // For a rank that is being waited for. The network tells of a failure only where it has a
  // receive.
  void listen_to(int rank);

  // Returns whether anything happened.
  bool advance(FunctionRef<void(const Message&)> serve);
  // Whether all has been sent, and every request has had its reply.
  bool is_quiet() const;

 private:
  // A message of which so many bytes have gone or come.
  struct Partial {
    Message message;
    uint64_t done = 0;
  };
  struct Local {
    ByteRing out;
    ByteRing in;
    std::deque<Partial> outgoing{};
    Partial incoming{};
  };
  struct Remote {
    struct Outgoing {
      Message message;
      std::vector<transport::Message> parts;
    };

    std::deque<Outgoing> outgoing;
    Partial incoming;
    std::vector<transport::Message> receiving;  // its header or its payload
    uint64_t awaited = 0;                       // replies
  };
  struct Awaited {
    gpu::Device* device;
    OnReply on_reply;
  };

  bool is_remote(int rank) const { return !team_.cluster().share_a_node(rank, team_.rank()); }
  static bool write(Local& peer);
  bool read(Local& peer, FunctionRef<void(const Message&)> serve);
  bool advance(int rank, Remote& peer, FunctionRef<void(const Message&)> serve);
  void make_room_for_payload(Message& message) const;
  void deliver(const Message& message, FunctionRef<void(const Message&)> serve);

  transport::Team& team_;
  std::deque<Message> to_self_;
  std::map<int, Local> locals_;  // by rank
  // Those with something under way. The network may outlast this, and keep their memory.
  std::unique_ptr<std::map<int, Remote>> remotes_ = std::make_unique<std::map<int, Remote>>();
  uint64_t last_id_ = 0;
  std::unordered_map<uint64_t, Awaited> awaited_;
};

}  // namespace convoy::rma
