#include "mpi/decode/call.h"

namespace convoy::mpi {
namespace {

using coll::Collective;

class Decoder {
 public:
  Decoder(const Arguments& arguments, const Membership& membership, Call& call)
      : a_(arguments), m_(membership), call_(call) {}

  bool decode() {
    switch (family(a_.collective)) {
      case Collective::reduce_scatter:
        return reduce_scatter();
      case Collective::allgather:
        return allgather();
      case Collective::alltoall:
        return alltoall();
      case Collective::allreduce:
      case Collective::scan:
      case Collective::exscan:
        call_.output_undefined = a_.collective == Collective::exscan && m_.rank == 0;
        return take_send_buffer() && one(call_.output, a_.receive) && reduction_input();
      default:
        return rooted();
    }
  }

 private:
  static bool one(BufferBlocks& side, const BufferArguments& buffer) {
    return buffer.address != MPI_IN_PLACE &&
           side.describe_equal(buffer.address, buffer.count, buffer.type);
  }

  bool each(BufferBlocks& side, const BufferArguments& buffer) const {
    return buffer.address != MPI_IN_PLACE && side.describe_each(buffer, m_.peers);
  }

  bool take_send_buffer() {
    call_.in_place = call_.aliased = a_.send.address == MPI_IN_PLACE;
    return !(call_.in_place && m_.inter);
  }

  bool reduction_input() {
    const bool valid = one(call_.input, call_.in_place ? a_.receive : a_.send);
    call_.bytes = call_.input.bytes();
    return valid;
  }

  bool reduce_scatter() {
    if (!take_send_buffer() || a_.receive.address == MPI_IN_PLACE) return false;
    BufferArguments input = a_.receive;
    if (!call_.in_place) input.address = a_.send.address;
    if (a_.slices != MPI_Datatype{}) input = {input.address, 1, a_.slices};
    // The counts are those of the rank's own group, on an intercommunicator too.
    if (!call_.input.describe_each(input, m_.size)) return false;
    call_.bytes = call_.input.bytes();
    const BufferArguments& own = a_.receive;
    return call_.output.describe_equal(own.address, own.counts ? own.counts[m_.rank] : own.count,
                                       own.type);
  }

  bool allgather() {
    if (!take_send_buffer() || !each(call_.output, a_.receive)) return false;
    call_.bytes = call_.output.bytes();
    if (!call_.in_place) return one(call_.input, a_.send);
    call_.input.describe_part(call_.output, m_.rank);
    call_.kept_block = m_.rank;
    return true;
  }

  bool alltoall() {
    const bool valid = take_send_buffer() && each(call_.output, a_.receive) &&
                       each(call_.input, call_.in_place ? a_.receive : a_.send);
    call_.bytes = std::max(call_.input.bytes(), call_.output.bytes());
    return valid;
  }

  bool rooted() {
    if (m_.inter && a_.root == MPI_PROC_NULL) return true;
    const bool is_root = a_.root == (m_.inter ? MPI_ROOT : m_.rank);
    if (!is_root && (a_.root < 0 || a_.root >= m_.peers)) return false;
    const bool valid = is_root ? as_root() : as_leaf();
    call_.bytes = std::max(call_.input.bytes(), call_.output.bytes());
    const bool has_one_block_of_many =
        !is_root && (a_.collective == Collective::gather || a_.collective == Collective::scatter);
    if (has_one_block_of_many) call_.bytes *= m_.size;
    return valid;
  }

  bool as_leaf() {
    const Collective kind = family(a_.collective);
    return kind == Collective::bcast || kind == Collective::scatter ? one(call_.output, a_.receive)
                                                                    : one(call_.input, a_.send);
  }

  // The root of an intercommunicator call has no block of its own.
  bool as_root() {
    switch (family(a_.collective)) {
      case Collective::bcast:
        call_.aliased = true;
        return one(call_.input, a_.receive);
      case Collective::reduce:
        return one(call_.output, a_.receive) &&
               (m_.inter || (take_send_buffer() && reduction_input()));
      case Collective::gather:
        if (!each(call_.output, a_.receive)) return false;
        if (m_.inter) return true;
        take_send_buffer();
        if (call_.in_place) call_.kept_block = m_.rank;
        return call_.in_place || one(call_.input, a_.send);
      default:
        if (!each(call_.input, a_.send)) return false;
        call_.in_place = !m_.inter && a_.receive.address == MPI_IN_PLACE;
        return m_.inter || call_.in_place || one(call_.output, a_.receive);
    }
  }

  const Arguments& a_;
  const Membership& m_;
  Call& call_;
};

}  // namespace

bool decode(const Arguments& arguments, const Membership& membership, Call& call) {
  return Decoder(arguments, membership, call).decode();
}

bool decode(const Arguments& arguments, const Neighbours& neighbours, Call& call) {
  const auto sources = static_cast<int>(neighbours.sources.size());
  auto inputs = static_cast<int>(neighbours.destinations.size());
  if (family(arguments.collective) == Collective::allgather) inputs = std::min(inputs, 1);
  const auto describe = [](BufferBlocks& side, const BufferArguments& buffer, int blocks) {
    return blocks == 0 || (buffer.address != MPI_IN_PLACE && side.describe_each(buffer, blocks));
  };
  call.neighbours = &neighbours;
  const bool valid = describe(call.input, arguments.send, inputs) &&
                     describe(call.output, arguments.receive, sources);
  call.bytes = std::max(call.input.bytes(), call.output.bytes());
  return valid;
}

}  // namespace convoy::mpi
