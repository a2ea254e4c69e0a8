#include "mpi/staging/mirror.h"

#include "mpi/pmpi/real.h"

namespace convoy::mpi {
namespace {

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

// The host's counterpart of one buffer.
class Mirror {
 public:
  // `whole` has all the blocks that the call uses there. The call `is_staged` if either buffer is.
  Mirror(BufferArguments& buffer, const BufferBlocks& whole, gpu::Device* device, bool is_staged,
         bool may_pack, Staging& staging)
      : buffer_(buffer), whole_(whole), staging_(staging) {
    if (buffer.types != nullptr && whole.blocks() > 0 && is_staged) keep_types();
    gpu::Span span = whole.span();
    if (span.empty()) buffer.address = without_device_pointer(buffer.address);
    if (span.empty() || device == nullptr) return;
    exists_ = true;
    const Datatype* type = whole.type();
    const bool mostly_gaps =
        static_cast<uint64_t>(span.end - span.begin) > 4 * whole.bytes() + kMiB;
    packed_ =
        may_pack && mostly_gaps && (type == nullptr || (!type->plain() && type->extent() != 0));
    whole.each_block([&](int, const Block& block) {
      packed_ = packed_ && (block.bytes() == 0 || block.type->may_be_sent_packed());
    });
    if (packed_) span = type == nullptr ? pack_each_block() : pack_elements(*type);

    // The same alignment as the original, which is what MPI's and the user's ops may expect.
    const auto original = reinterpret_cast<uintptr_t>(displace(buffer.address, span.begin));
    const auto skew = static_cast<int64_t>(packed_ ? 0 : original % kCacheLine);
    const uint64_t room = skew + span.end - span.begin;
    buffer.address =
        displace(staging.lease(*device, room, 2 * whole.bytes() > room), skew - span.begin);
  }

  bool exists() const { return exists_; }

  // Calls visit(host, user, bytes) for the chosen blocks, with those that follow each other joined.
  template <class Chosen, class Visit>
  void each_stretch(const BufferBlocks& side, const Chosen& chosen, const Visit& visit) const {
    Block stretch{0, 0, nullptr};
    int first = 0;
    const auto flush = [&] {
      if (stretch.count > 0)
        visit(host_end(first, stretch), stretch.operand(side.address()), stretch.bytes());
    };
    side.each_block([&](int index, const Block& block) {
      if (block.bytes() == 0 || !chosen(index)) return;
      if (block.type == stretch.type && starts_.empty() &&
          block.offset ==
              stretch.offset + static_cast<int64_t>(stretch.count) * block.type->extent()) {
        stretch.count += block.count;
        return;
      }
      flush();
      stretch = block;
      first = index;
    });
    flush();
  }

 private:
  static int64_t packed_offset(const Block& block) {
    return block.offset / block.type->extent() * static_cast<int64_t>(block.type->size());
  }

  gpu::Operand host_end(int index, const Block& block) const {
    if (!packed_) return block.operand(buffer_.address);
    return {displace(buffer_.address, starts_.empty() ? packed_offset(block) : starts_[index])};
  }

  // Open MPI's Fortran bindings free their arrays of types as soon as they see Convoy's request.
  void keep_types() {
    const auto copy =
        std::make_shared<std::vector<MPI_Datatype>>(buffer_.types, buffer_.types + whole_.blocks());
    buffer_.types = types_ = copy->data();
    staging_.keep(copy);
  }

  gpu::Span pack_elements(const Datatype& type) {
    buffer_.type = make_packed_type(type.size(), 0, staging_);
    gpu::Span span;
    whole_.each_block([&](int, const Block& block) {
      if (block.bytes() == 0) return;
      span.include(gpu::Span{0, static_cast<int64_t>(block.bytes())}.shifted(packed_offset(block)));
    });
    return span;
  }

  // The displacements stay the program's, so each type makes up for its own.
  gpu::Span pack_each_block() {
    int64_t end = 0;
    whole_.each_block([&](int index, const Block& block) {
      starts_.push_back(end);
      if (block.bytes() == 0) return;
      types_[index] = make_packed_type(block.type->size(), end - block.offset, staging_);
      end += static_cast<int64_t>(block.bytes());
    });
    return {0, end};
  }

  BufferArguments& buffer_;
  const BufferBlocks& whole_;
  Staging& staging_;
  bool exists_ = false;
  bool packed_ = false;
  MPI_Datatype* types_ = nullptr;
  std::vector<int64_t> starts_;  // of each block, if they are packed and have types of their own
};

}  // namespace

MPI_Datatype make_packed_type(uint64_t bytes, int64_t offset, Staging& staging) {
  MPI_Datatype gibibyte = MPI_DATATYPE_NULL;
  check(PMPI_Type_contiguous(kGiB, MPI_PACKED, &gibibyte), "MPI_Type_contiguous");
  const std::array lengths = {static_cast<int>(bytes % kGiB), static_cast<int>(bytes / kGiB)};
  const std::array<MPI_Aint, 2> places = {offset, offset + lengths[0]};
  const std::array<MPI_Datatype, 2> types = {MPI_PACKED, gibibyte};
  MPI_Datatype whole = MPI_DATATYPE_NULL;
  check(PMPI_Type_create_struct(bytes < kGiB ? 1 : 2, lengths.data(), places.data(), types.data(),
                                &whole),
        "MPI_Type_create_struct");
  real<shim::kType_free>(&gibibyte);
  PMPI_Type_commit(&whole);
  staging.keep({nullptr, [whole](const void*) mutable { real<shim::kType_free>(&whole); }});
  return whole;
}

void mirror(const BufferBlocks& side, const gpu::Place& place, Access access,
            BufferArguments& buffer, Staging& staging) {
  Mirror(buffer, side, place.device, true, access.may_pack, staging)
      .each_stretch(
          side, [](int) { return true; },
          [&](const gpu::Operand& host, const gpu::Operand& user, uint64_t bytes) {
            if (access.reads) staging.add_download(host, user, bytes, place);
            if (access.writes) staging.add_upload(host, user, bytes, place);
          });
}

void mirror(const Call& call, const Places& places, bool may_pack, BufferArguments& send,
            BufferArguments& receive, Staging& staging) {
  const BufferBlocks nothing;
  const bool is_staged = places.together().device != nullptr;
  const Mirror sent(send, call.aliased ? nothing : call.input, places.input.device, is_staged,
                    may_pack, staging);
  // In place, the larger buffer takes in the other.
  const bool input_is_whole = call.aliased && call.input.bytes() > call.output.bytes();
  const Mirror received(receive, input_is_whole ? call.input : call.output,
                        call.aliased ? places.together().device : places.output.device, is_staged,
                        may_pack, staging);

  const Mirror& source = call.aliased ? received : sent;
  if (source.exists()) {
    source.each_stretch(
        call.input, [&](int block) { return call.reads(block); },
        [&](const gpu::Operand& host, const gpu::Operand& user, uint64_t bytes) {
          staging.add_download(host, user, bytes, places.input);
        });
  }
  if (!received.exists()) return;
  received.each_stretch(
      call.output, [&](int block) { return call.writes(block); },
      [&](const gpu::Operand& host, const gpu::Operand& user, uint64_t bytes) {
        if (call.reads_output) staging.add_download(host, user, bytes, places.output);
        staging.add_upload(host, user, bytes, places.output);
      });
}

}  // namespace convoy::mpi
