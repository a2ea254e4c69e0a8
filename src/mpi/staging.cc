#include "mpi/staging.h"

namespace convoy::mpi {
namespace {

// Calls visit(block) for the blocks but one, with those that follow each other joined.
template <class Visit>
void each_stretch(const Side& side, int skipped, const Visit& visit) {
  Block stretch{0, 0, nullptr};
  side.each_block([&](int index, const Block& block) {
    if (index == skipped || block.bytes() == 0) return;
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

}  // namespace

const void* without_device_pointer(const void* address) {
  if (address == nullptr || address == MPI_IN_PLACE || gpu::locate(address).device == nullptr) {
    return address;
  }
  // Never accessed. Distinct pointers stay distinct, because MPIs check for aliasing.
  static char stand_ins[2];
  static thread_local unsigned turn = 0;
  return &stand_ins[turn++ % 2];
}

void Staging::Mirror::stand_in(gpu::Device* device, const gpu::Span& span) {
  if (span.empty()) {
    address = without_device_pointer(address);
  } else if (device != nullptr) {
    // The same alignment as the original, which is what MPI's and the user's ops may expect.
    const auto skew = static_cast<int64_t>(
        reinterpret_cast<uintptr_t>(displace(address, span.begin)) % kCacheLine);
    buffer = device->lease_host_buffer(skew + span.end - span.begin);
    address = displace(buffer->memory.address(), skew - span.begin);
  }
}

Staging::Staging(const Arguments& arguments, const Call& call, const Places& places)
    : call_(call), send_{arguments.send.address, {}}, receive_{arguments.receive.address, {}} {
  gpu::Span receive_span = call.output.span();
  if (call.aliased) receive_span.include(call.input.span());
  send_.stand_in(places.input.device, call.aliased ? gpu::Span{} : call.input.span());
  receive_.stand_in(call.aliased ? places.together().device : places.output.device, receive_span);

  const Mirror& source = call.aliased ? receive_ : send_;
  if (!source.buffer) return;
  each_stretch(call.input, -1, [&](const Block& block) {
    copier_.download(block.operand(source.address), block.operand(call.input.address()),
                     block.bytes());
  });
  copier_.finish();
}

void Staging::write_back() {
  if (!receive_.buffer || call_.output_undefined) return;
  each_stretch(call_.output, call_.kept_block, [&](const Block& block) {
    copier_.upload(block.operand(call_.output.address()), block.operand(receive_.address),
                   block.bytes());
  });
  copier_.finish();
}

}  // namespace convoy::mpi
