#include "rma/origin.h"

namespace convoy::rma {
namespace {

constexpr uint64_t kLargestPiece = 512 * kKiB;
// This bounds the host memory at both ends.
constexpr uint64_t kMostInFlight = 8 * kMiB;

uint64_t weight_of(uint64_t bytes) { return std::max(bytes, 2 * kKiB); }

}  // namespace

bool Origin::Piece::is_copied() {
  while (!copies.empty() && copies.front().is_finished()) copies.pop_front();
  return copies.empty();
}

void Origin::add(std::shared_ptr<Access> access) {
  pending_.push_back(access);
  unbegun_.push_back(std::move(access));
}

void Origin::begin_piece(const std::shared_ptr<Access>& access) {
  const uint64_t start = access->begun;
  if (access->reached) {
    const Data& own = access->sent ? *access->sent : *access->result;
    finishing_.emplace_back(Piece{access, 0, access->bytes})
        .copies.emplace_back(queues_.of(*own.place.device),
                             access->sent ? *access->reached : own.operand,
                             access->sent ? own.operand : *access->reached, access->bytes);
    access->begun = access->bytes;
    return;
  }
  const uint64_t bytes =
      std::min(access->bytes - start, round_down(kLargestPiece, access->update.element_bytes));
  const uint64_t sent = std::min(bytes, access->sent_bytes - std::min(start, access->sent_bytes));
  Piece& piece = downloading_.emplace_back(Piece{access, start, bytes});
  access->begun += bytes;
  in_flight_ += weight_of(bytes);
  if (sent == 0) return;
  piece.payload = {access->sent->place.device, access->compared ? 2 * sent : sent};
  piece.copies.push_back(queues_.download(piece.payload.data(), *access->sent, start, sent));
  if (access->compared)
    piece.copies.push_back(
        queues_.download(piece.payload.data() + sent, *access->compared, 0, sent));
}

bool Origin::begin_pieces() {
  bool moved = false;
  for (; !unbegun_.empty() && in_flight_ < kMostInFlight; moved = true) {
    Access& next = *unbegun_.front();
    if (!next.entry.passed()) break;
    next.entry = {};
    begin_piece(unbegun_.front());
    if (next.begun == next.bytes) unbegun_.pop_front();
  }
  return moved;
}

void Origin::send(const Piece& piece) {
  const Access& access = *piece.access;
  const gpu::Operand window = access.window.operand.after(piece.start);
  if (window.layout != nullptr && layouts_[access.target] != access.window.layout) {
    layouts_[access.target] = access.window.layout;
    const std::string bytes = window.layout->serialise();
    messages_.send(access.target, {Header::Kind::layout},
                   Payload::copy_of(bytes.data(), bytes.size()));
  }
  Header header{Header::Kind::access, window.layout != nullptr, access.result.has_value()};
  header.update = access.update;
  header.address = window.address;
  header.packed = window.packed;
  header.bytes = piece.bytes;
  messages_.request(
      access.target, header, piece.payload, access.result ? access.result->place.device : nullptr,
      [this, owner = piece.access, start = piece.start, bytes = piece.bytes](const Payload& reply) {
        Piece fetched{owner, start, bytes, reply};
        if (!owner->result) return finish(fetched);
        fetched.copies.push_back(queues_.upload(*owner->result, start, reply.data(), bytes));
        finishing_.push_back(std::move(fetched));
      });
}

void Origin::finish(const Piece& piece) {
  Access& access = *piece.access;
  if (!access.reached) in_flight_ -= weight_of(piece.bytes);
  access.finished += piece.bytes;
  if (access.finished < access.bytes) return;
  access.mapping.reset();
  access.is_complete = true;
}

bool Origin::advance(bool is_awaited) {
  using Hold = gpu::CopyQueue::Hold;
  bool moved = begin_pieces();
  const bool more_are_coming = !unbegun_.empty() && in_flight_ < kMostInFlight;
  moved |= queues_.advance(!is_awaited       ? Hold::while_it_grows
                           : more_are_coming ? Hold::for_more
                                             : Hold::no);
  for (; !downloading_.empty() && downloading_.front().is_copied(); moved = true) {
    send(downloading_.front());
    downloading_.pop_front();
  }
  for (; !finishing_.empty() && finishing_.front().is_copied(); moved = true) {
    finish(finishing_.front());
    finishing_.pop_front();
  }
  while (!pending_.empty() && pending_.front()->is_complete) pending_.pop_front();
  return moved;
}

}  // namespace convoy::rma
