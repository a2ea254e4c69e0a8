#include "mpi/mirror.h"

namespace convoy::mpi {
namespace {

// Calls visit(block) for the chosen blocks, with those that follow each other joined.
template <class Chosen, class Visit>
void each_stretch(const Side& side, const Chosen& chosen, const Visit& visit) {
  Block stretch{0, 0, nullptr};
  side.each_block([&](int index, const Block& block) {
    if (block.bytes() == 0 || !chosen(index)) return;
    if (block.type == stretch.type &&
        block.offset ==
            stretch.offset + static_cast<int64_t>(stretch.count) * block.type->extent()) {
      stretch.count += block.count;
      return;
    }
    if (stretch.count > 0) visit(stretch);
    stretch = block;
  });
  if (stretch.count > 0) visit(stretch);
}

// For a buffer that the call does not touch. A GPU-aware MPI may still choose its way by the
// pointer, and so part company with the other ranks.
const void* without_device_pointer(const void* address) {
  if (address == nullptr || address == MPI_IN_PLACE || gpu::locate(address).device == nullptr) {
    return address;
  }
  // Never accessed. Distinct pointers stay distinct, because MPIs check for aliasing.
  static char stand_ins[2];
  static thread_local unsigned turn = 0;
  return &stand_ins[turn++ % 2];
}

// Returns whether the buffer now has a mirror.
bool stand_in(const void*& address, gpu::Device* device, const gpu::Span& span, uint64_t bytes,
              Staging& staging) {
  if (span.empty()) address = without_device_pointer(address);
  if (span.empty() || device == nullptr) return false;
  // The same alignment as the original, which is what MPI's and the user's ops may expect.
  const auto skew =
      static_cast<int64_t>(reinterpret_cast<uintptr_t>(displace(address, span.begin)) % kCacheLine);
  const uint64_t room = skew + span.end - span.begin;
  address = displace(staging.lease(*device, room, 2 * bytes > room), skew - span.begin);
  return true;
}

// Open MPI's Fortran bindings free their arrays of types as soon as they see Convoy's request.
void keep_types(BufferArguments& buffer, const Side& side, Staging& staging) {
  if (buffer.types == nullptr || side.blocks() == 0) return;
  const auto copy =
      std::make_shared<std::vector<MPI_Datatype>>(buffer.types, buffer.types + side.blocks());
  buffer.types = copy->data();
  staging.keep(copy);
}

}  // namespace

void mirror(const Call& call, const Places& places, BufferArguments& send, BufferArguments& receive,
            Staging& staging) {
  gpu::Span receive_span = call.output.span();
  if (call.aliased) receive_span.include(call.input.span());
  const gpu::Place receive_place = call.aliased ? places.together() : places.output;
  const bool sends =
      stand_in(send.address, places.input.device, call.aliased ? gpu::Span{} : call.input.span(),
               call.input.bytes(), staging);
  const bool receives =
      stand_in(receive.address, receive_place.device, receive_span, call.output.bytes(), staging);
  if (!sends && !receives) return;
  if (!call.aliased) keep_types(send, call.input, staging);
  keep_types(receive, call.output, staging);

  if (call.aliased ? receives : sends) {
    const void* source = call.aliased ? receive.address : send.address;
    each_stretch(
        call.input, [&](int block) { return call.reads(block); },
        [&](const Block& block) {
          staging.add_download(block.operand(source), block.operand(call.input.address()),
                               block.bytes(), places.input);
        });
  }
  if (!receives) return;
  each_stretch(
      call.output, [&](int block) { return call.writes(block); },
      [&](const Block& block) {
        const gpu::Operand host = block.operand(receive.address);
        const gpu::Operand user = block.operand(call.output.address());
        if (call.reads_output) staging.add_download(host, user, block.bytes(), places.output);
        staging.add_upload(host, user, block.bytes(), places.output);
      });
}

}  // namespace convoy::mpi
