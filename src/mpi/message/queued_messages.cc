#include "mpi/message/queued_messages.h"

#include "mpi/comm/call_waiter.h"
#include "mpi/comm/refusals.h"
#include "mpi/message/edge_order.h"

namespace convoy::mpi {
namespace {

constexpr engine::Outcome kQueued{engine::Route::engine,  Reason::none,  {}, {}, false, {},
                                  engine::Protocol::none, Reason::queued};

void require_on_gpu(const BufferBlocks& side, const engine::Enqueuer& enqueuer) {
  if (side.bytes() == 0) return;
  require_committed(side);
  if (!enqueuer.holds(side.survey()))
    throw broken_rule(MPI_ERR_BUFFER,
                      "the data of a message must be in the memory of the stream's GPU");
}

void add_message(Queueable& queueable, const BufferBlocks& side, const Block& block, int peer,
                 uint32_t tag, bool is_send) {
  const gpu::Operand data = block.bytes() == 0 ? gpu::Operand{} : block.operand(side.address());
  queueable.call->messages.push_back({data, block.bytes(), peer, tag, is_send});
  if (data.layout != nullptr) queueable.call->layouts.push_back(data.layout->shared_from_this());
  if (is_send) queueable.bytes += block.bytes();
}

// The send or the receive of a call, by the places of its buffer and its peer.
void add_half(Queueable& queueable, const GenericCall& call, size_t buffer_at, size_t peer_at,
              bool is_send, const Communicator& comm, const engine::Enqueuer& enqueuer) {
  const int peer = call.at<int>(peer_at);
  const int tag = call.at<int>(peer_at + 1);
  if (!is_send) {
    MPI_Status& status = queueable.status.emplace();
    status.MPI_SOURCE = peer;
    status.MPI_TAG = peer == MPI_PROC_NULL ? MPI_ANY_TAG : tag;
  }
  if (peer == MPI_PROC_NULL) return;
  if (!is_send && (peer == MPI_ANY_SOURCE || tag == MPI_ANY_TAG))
    throw broken_rule(peer == MPI_ANY_SOURCE ? MPI_ERR_RANK : MPI_ERR_TAG,
                      "a receive must name its source and its tag, without a wildcard");
  if (peer < 0 || peer >= comm.membership().size)
    throw MpiError(MPI_ERR_RANK, text("the communicator has no rank ", peer));
  if (tag < 0) throw MpiError(MPI_ERR_TAG, "the tag is negative");
  const int64_t count = call.count_at(buffer_at + 1);
  BufferBlocks side;
  if (!side.describe_equal(call.at<const void*>(buffer_at), count,
                           call.at<MPI_Datatype>(buffer_at + 2)))
    throw count < 0 ? MpiError(MPI_ERR_COUNT, "the count is negative")
                    : MpiError(MPI_ERR_TYPE, "the datatype is null");
  require_on_gpu(side, enqueuer);
  side.each_block(
      [&](int, const Block& block) { add_message(queueable, side, block, peer, tag, is_send); });
  if (!is_send) set_bytes(*queueable.status, side.bytes());
}

void replace_now(const Queueable& queueable, engine::Enqueuer& enqueuer, Waiter& waiter) {
  if (queueable.bytes > enqueuer.most_replaced())
    throw broken_rule(MPI_ERR_COUNT, text("MPI_Sendrecv_replace takes at most ",
                                          enqueuer.most_replaced(), " bytes here"));
  require_room(enqueuer, *queueable.call);
  enqueuer.run_replacing(queueable.call, waiter);
}

}  // namespace

int queue_message(const GenericCall& call) {
  const Site site = call.site();
  return guarded(call, [&] {
    if (site.form != Form::blocking && site.request == nullptr) return call.pass();
    const Function narrow = narrow_form(call.function);
    if (narrow == shim::kBsend || narrow == shim::kIbsend || narrow == shim::kBsend_init ||
        narrow == shim::kIsendrecv_replace)
      throw broken_rule(MPI_ERR_UNSUPPORTED_OPERATION,
                        "a send cannot be buffered, as this function needs");
    Communicator& comm = *Communicator::of(site.comm);
    CallWaiter waiter = CallWaiter::for_own_gpu(site.function, &comm);
    engine::Enqueuer& enqueuer = *comm.queueing(waiter).enqueuer();
    const Record record(site);
    Queueable queueable{std::make_shared<engine::QueuedCall>(), kQueued};
    const bool replaces = call.has('x');
    if (call.letter(0) != 'd') add_half(queueable, call, 0, 3, true, comm, enqueuer);
    if (replaces || call.has('d')) {
      const size_t buffer_at = replaces ? 0 : call.find('d');
      add_half(queueable, call, buffer_at, replaces ? 5 : buffer_at + 3, false, comm, enqueuer);
    }
    if (call.has('u') && call.get<MPI_Status*>('u') != MPI_STATUS_IGNORE)
      copy_status(*queueable.status, *call.get<MPI_Status*>('u'));
    if (replaces && queueable.bytes > 0 && queueable.call->messages.size() == 2) {
      replace_now(queueable, enqueuer, waiter);
      record.close(kQueued, queueable.bytes);
    } else {
      queue(site, comm, record, std::move(queueable), waiter);
    }
    return MPI_SUCCESS;
  });
}

bool can_go_as_messages(const Arguments& arguments, const Call& call,
                        const Membership& membership) {
  const bool is_rooted = arguments.collective == coll::Collective::gatherv ||
                         arguments.collective == coll::Collective::scatterv;
  // Half of the room is left for the program's own.
  return membership.size <= static_cast<int>(engine::PendingMessages::kMost / 4) &&
         (is_rooted || !call.in_place);
}

Queueable as_messages(const Site& site, const Arguments& arguments, const Call& call,
                      Communicator& comm, Queueing& queueing) {
  Queueable queueable{queueing.new_collective(site.form), kQueued};
  const uint32_t tag =
      site.form == Form::persistent ? queueing.new_tag() : gpu::QueuedMessage::kFirstOwnTag;
  require_on_gpu(call.input, *queueing.enqueuer());
  require_on_gpu(call.output, *queueing.enqueuer());
  const std::vector<Block> inputs = call.input.all();
  const std::vector<Block> outputs = call.output.all();
  // Both ends know that a block is empty.
  const auto add = [&](const std::vector<Block>& blocks, size_t index, int peer, bool is_send) {
    const Block& block = blocks[blocks.size() > 1 ? index : 0];
    if (peer != MPI_PROC_NULL && block.bytes() > 0)
      add_message(queueable, is_send ? call.input : call.output, block, peer, tag, is_send);
  };
  if (const Neighbours* neighbours = call.neighbours) {
    for (const size_t i : order_of_receives(site.function, *neighbours))
      add(outputs, i, neighbours->sources[i], false);
    for (size_t i = 0; i < neighbours->destinations.size(); ++i)
      add(inputs, i, neighbours->destinations[i], true);
    return queueable;
  }
  const int own = comm.membership().rank;
  const auto carries = [&](int from, int to) {
    return !(from == to && call.in_place) &&
           (arguments.collective != coll::Collective::gatherv || to == arguments.root) &&
           (arguments.collective != coll::Collective::scatterv || from == arguments.root);
  };
  for (int peer = 0; peer < comm.membership().size; ++peer) {
    if (carries(peer, own)) add(outputs, peer, peer, false);
    if (carries(own, peer)) add(inputs, peer, peer, true);
  }
  return queueable;
}

}  // namespace convoy::mpi
