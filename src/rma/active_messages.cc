#include "rma/active_messages.h"

#include <utility>

#include "base/immortal.h"
#include "coll/pipeline.h"
#include "gpu/discovery/runtimes.h"

namespace convoy::rma {
namespace {

constexpr int kHeaderTopic = 0;
constexpr int kPayloadTopic = 1;

}  // namespace

ActiveMessages::ActiveMessages(transport::Team& team) : team_(team) {
  transport::Node& node = team.node();
  if (node.ranks() == 1) return;
  node.use_scratch(team.numa_domain());
  const uint64_t bytes = round_down(coll::kMinScratch / node.ranks(), transport::kApart);
  for (int member = 0; member < node.ranks(); ++member) {
    if (member == node.rank()) continue;
    char* out = node.scratch(node.rank()) + member * bytes;
    std::memset(out, 0, sizeof(ByteRing::Cursors));
    locals_.emplace(team.cluster().member(team.cluster().node_of(team.rank()), member),
                    Local{{out, bytes}, {node.scratch(member) + node.rank() * bytes, bytes}});
  }
}

ActiveMessages::~ActiveMessages() {
  bool is_in_use = false;
  for (auto& [rank, peer] : *remotes_) {
    is_in_use |= !peer.outgoing.empty() || peer.awaited > 0 || peer.incoming.done > 0;
    for (Remote::Outgoing& sent : peer.outgoing) team_.channel()->drop(sent.parts);
    team_.channel()->drop(peer.receiving);
  }
  if (is_in_use) leave_allocated(std::move(remotes_));
}

void ActiveMessages::send(int rank, Header header, Payload payload) {
  header.payload_bytes = payload.bytes();
  Message message{rank, header, std::move(payload)};
  if (rank == team_.rank()) return to_self_.push_back(std::move(message));
  if (!is_remote(rank)) {
    Local& peer = locals_.at(rank);
    peer.outgoing.push_back({std::move(message)});
    write(peer);
    return;
  }
  transport::Channel& channel = *team_.channel();
  auto& [kept, parts] = (*remotes_)[rank].outgoing.emplace_back();
  kept = std::move(message);
  parts.push_back(channel.send(rank, kHeaderTopic, &kept.header, sizeof(Header)));
  if (header.payload_bytes > 0)
    parts.push_back(channel.send(rank, kPayloadTopic, kept.payload.data(), header.payload_bytes));
}

void ActiveMessages::request(int rank, Header header, Payload payload, gpu::Device* device,
                             OnReply on_reply) {
  header.id = ++last_id_;
  awaited_.emplace(header.id, Awaited{device, std::move(on_reply)});
  if (is_remote(rank)) ++(*remotes_)[rank].awaited;
  send(rank, header, std::move(payload));
}

void ActiveMessages::reply(const Message& request, Payload payload) {
  Header header;
  header.id = request.header.id;
  send(request.rank, header, std::move(payload));
}

void ActiveMessages::listen_to(int rank) {
  if (!is_remote(rank)) return;
  Remote& peer = (*remotes_)[rank];
  if (!peer.receiving.empty()) return;
  peer.receiving.push_back(
      team_.channel()->receive(rank, kHeaderTopic, &peer.incoming.message.header, sizeof(Header)));
}

void ActiveMessages::make_room_for_payload(Message& message) const {
  const Header& header = message.header;
  if (header.payload_bytes == 0) return;
  message.payload = {header.kind == Header::Kind::reply    ? awaited_.at(header.id).device
                     : header.kind == Header::Kind::access ? gpu::locate(header.address).device
                                                           : nullptr,
                     header.payload_bytes};
}

void ActiveMessages::deliver(const Message& message, FunctionRef<void(const Message&)> serve) {
  if (message.header.kind != Header::Kind::reply) return serve(message);
  if (is_remote(message.rank)) --remotes_->at(message.rank).awaited;
  awaited_.extract(message.header.id).mapped().on_reply(message.payload);
}

bool ActiveMessages::write(Local& peer) {
  bool moved = false;
  for (; !peer.outgoing.empty(); peer.outgoing.pop_front()) {
    auto& [message, done] = peer.outgoing.front();
    const uint64_t before = done;
    const uint64_t end = sizeof(Header) + message.payload.bytes();
    if (done < sizeof(Header))
      done +=
          peer.out.write(reinterpret_cast<char*>(&message.header) + done, sizeof(Header) - done);
    if (sizeof(Header) <= done && done < end)
      done += peer.out.write(message.payload.data() + (done - sizeof(Header)), end - done);
    moved |= done > before;
    if (done < end) break;
  }
  return moved;
}

bool ActiveMessages::read(Local& peer, FunctionRef<void(const Message&)> serve) {
  auto& [message, done] = peer.incoming;
  for (bool moved = false;; moved = true) {
    const uint64_t before = done;
    if (done < sizeof(Header)) {
      done += peer.in.read(reinterpret_cast<char*>(&message.header) + done, sizeof(Header) - done);
      if (done < sizeof(Header)) return moved || done > before;
      make_room_for_payload(message);
    }
    const uint64_t end = sizeof(Header) + message.payload.bytes();
    done += peer.in.read(message.payload.data() + (done - sizeof(Header)), end - done);
    if (done < end) return moved || done > before;
    deliver(message, serve);
    message.payload = {};
    done = 0;
  }
}

bool ActiveMessages::advance(int rank, Remote& peer, FunctionRef<void(const Message&)> serve) {
  transport::Channel& channel = *team_.channel();
  bool moved = false;
  for (; !peer.outgoing.empty() && channel.complete(peer.outgoing.front().parts); moved = true)
    peer.outgoing.pop_front();
  auto& [message, done] = peer.incoming;
  message.rank = rank;
  for (;; moved = true) {
    if (peer.awaited > 0) listen_to(rank);
    if (peer.receiving.empty() || !channel.complete(peer.receiving)) return moved;
    if (done == 0 && message.header.payload_bytes > 0) {
      done = sizeof(Header);
      make_room_for_payload(message);
      peer.receiving.push_back(
          channel.receive(rank, kPayloadTopic, message.payload.data(), message.payload.bytes()));
      continue;
    }
    done = 0;
    const Message whole{rank, message.header, std::exchange(message.payload, {})};
    deliver(whole, serve);
    // More are likely to follow, and a probe finds only one at a time.
    if (channel.probe(kHeaderTopic) == rank) listen_to(rank);
  }
}

bool ActiveMessages::advance(FunctionRef<void(const Message&)> serve) {
  bool moved = !to_self_.empty();
  for (; !to_self_.empty(); to_self_.pop_front()) deliver(to_self_.front(), serve);
  for (auto& [rank, peer] : locals_) {
    peer.incoming.message.rank = rank;
    moved |= write(peer);
    moved |= read(peer, serve);
  }
  transport::Channel* channel = team_.channel();
  if (channel == nullptr) return moved;
  channel->network().progress();
  if (const std::optional<int> sender = channel->probe(kHeaderTopic)) listen_to(*sender);
  for (auto entry = remotes_->begin(); entry != remotes_->end();) {
    moved |= advance(entry->first, entry->second, serve);
    const bool is_idle = entry->second.outgoing.empty() && entry->second.receiving.empty();
    entry = is_idle ? remotes_->erase(entry) : std::next(entry);
  }
  return moved;
}

bool ActiveMessages::is_quiet() const {
  const auto has_sent_all = [](const auto& entry) { return entry.second.outgoing.empty(); };
  return awaited_.empty() && to_self_.empty() &&
         std::all_of(locals_.begin(), locals_.end(), has_sent_all) &&
         std::all_of(remotes_->begin(), remotes_->end(), has_sent_all);
}

}  // namespace convoy::rma
