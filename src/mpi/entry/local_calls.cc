// MPI_Reduce_local, MPI_Pack and MPI_Unpack.
#include "base/settings.h"
#include "gpu/copy/relay_queue.h"
#include "mpi/comm/communicator.h"
#include "mpi/comm/refusals.h"
#include "mpi/datatype/faulty_ops.h"
#include "mpi/decode/make_task.h"
#include "mpi/entry/generic_entries.h"
#include "mpi/entry/serve.h"
#include "mpi/pmpi/awareness.h"
#include "mpi/pmpi/errors.h"
#include "mpi/request/staged_call.h"
#include "mpi/staging/mirror.h"

namespace convoy::mpi {
namespace {

void run_on(gpu::Device& device, const gpu::Work& work, Waiter& waiter,
            const gpu::ProgramStream& stream = {}) {
  const auto queue = device.lease_queue();
  queue->follow(stream);
  queue->run(work);
  queue->drain(waiter);
}

void relay(const gpu::Place& place, const gpu::Work& work, Waiter& waiter) {
  gpu::RelayQueue queue(place, {});
  queue.run(work);
  queue.drain(waiter);
}

Reason obstacle_to_kernel(const gpu::Place& place, gpu::Kernel kernel, Word address_bits) {
  if (!place.on_one_device()) return Reason::mixed_memory;
  if (address_bits % traits(kernel).alignment != 0) return Reason::misaligned;
  return engine::obstacle_to_kernel(*place.device, kernel);
}

int reduce_local(GenericCall& words) {
  BufferArguments in{words.at<void*>(0), words.count_at(2), words.get<MPI_Datatype>('t')};
  BufferArguments out{words.at<void*>(1), in.count, in.type};
  Call call;
  call.reads_output = true;
  if (in.address == MPI_IN_PLACE || out.address == MPI_IN_PLACE || in.count == 0 ||
      !call.input.describe_each(in, 1) || !call.output.describe_each(out, 1)) {
    return words.pass();
  }
  const Datatype& type = *call.input.type();
  const ReductionPlan reduction = plan_reduction(words.get<MPI_Op>('a'), type, 2);
  if (settings().disable && !reduction.beyond_mpi) return words.pass();
  const Places places = Places::survey(call);
  const gpu::Place place = places.together();
  if (place.device == nullptr && !reduction.beyond_mpi) return words.pass();

  require_committed(call.input);
  if (in.address == out.address) {
    // MPI raises its own error, if it has one for this.
    std::array<int, 2> both{};
    const int count = in.count > 1 ? 2 : 1;
    const int result = real<shim::kReduce_local>(both.data(), both.data(), count, MPI_INT, MPI_SUM);
    if (result != MPI_SUCCESS) return result;
  }
  CallWaiter waiter(words.function);
  const Record record(words.site());
  const Reason reason =
      reduction.obstacle != Reason::none
          ? reduction.obstacle
          : obstacle_to_kernel(place, reduction.kernel, words.words[0] | words.words[1]);
  if (reason == Reason::none || reduction.beyond_mpi) {
    char* result = words.at<char*>(1);
    const gpu::Work work{
        reduction.kernel,
        {{static_cast<uint64_t>(in.count * type.extent()), 0, 2, 1}},
        {{words.at<char*>(0)}, {result}, {result, nullptr, 0, gpu::Format::finished}},
        reduction.scaling};
    reason == Reason::none ? run_on(*place.device, work, waiter) : relay(place, work, waiter);
    record.close({engine::Route::engine}, call.input.bytes());
    return MPI_SUCCESS;
  }
  StagedCall staged{{}, record, reason, call.input.bytes()};
  mirror(call, places, false, in, out, staged.staging);
  words.set(0, in.address);
  words.set(1, out.address);
  words.set(words.find('a'), sound_op(words.get<MPI_Op>('a'), in.type));
  return run_staged(words.site(), std::move(staged), [&] { return words.pass(); });
}

// Both MPIs pack the bare bytes, so either may unpack what Convoy has packed.
int pack_or_unpack(GenericCall& words) {
  const bool packing = narrow_form(words.function) == shim::kPack;
  const size_t data_at = packing ? 0 : 3;
  const size_t packed_at = packing ? 3 : 0;
  const int64_t count = words.count_at(data_at + 1);
  void* position = words.get<void*>('p');
  BufferBlocks side;
  if (device_pointers_pass() || position == nullptr ||
      !side.describe_equal(words.at<void*>(data_at), count, words.get<MPI_Datatype>('t')) ||
      side.bytes() == 0) {
    return words.pass();
  }
  const bool wide = is_wide(words.function);
  const int64_t start = wide ? *static_cast<MPI_Count*>(position) : *static_cast<int*>(position);
  gpu::Place place = side.survey();
  place.include(gpu::Place::of(gpu::locate(words.at<void*>(packed_at))));
  if (place.device == nullptr) return words.pass();

  require_committed(side);
  CallWaiter waiter = CallWaiter::for_own_gpu(words.function, Communicator::of(words.site().comm));
  const Record record(words.site());
  const uint64_t bytes = side.bytes();
  const int64_t end = start + static_cast<int64_t>(bytes);
  if (start < 0 || end > words.count_at(packed_at + 1)) {
    throw MpiError(MPI_ERR_TRUNCATE,
                   text(bytes, " bytes at position ", start, " do not fit a buffer of ",
                        words.count_at(packed_at + 1)));
  }
  gpu::Operand from = side.type()->operand(side.address(), count);
  gpu::Operand to{displace(words.at<void*>(packed_at), start)};
  if (!packing) std::swap(from, to);
  const gpu::ProgramStream stream = stream_to_wait_for(Communicator::of(words.site().comm));
  if (place.on_one_device()) {
    gpu::Work work;
    work.add_copy(to, from, bytes);
    run_on(*place.device, work, waiter, stream);
    record.close({engine::Route::engine}, bytes);
  } else {
    Staging staging;
    staging.follow(stream);
    const gpu::Operand host{staging.lease(*place.device, bytes)};
    staging.add_download(host, from, bytes, place);
    staging.add_upload(host, to, bytes, place);
    staging.download(waiter);
    staging.start_write_back();
    staging.await_write_back(waiter);
    record.close({engine::Route::stage, Reason::mixed_memory}, bytes);
  }
  if (wide) {
    *static_cast<MPI_Count*>(position) = end;
  } else {
    *static_cast<int*>(position) = static_cast<int>(end);
  }
  return MPI_SUCCESS;
}

int handle(GenericCall& words) {
  return guarded(words.function, words.site().comm,
                 [&] { return words.has('p') ? pack_or_unpack(words) : reduce_local(words); });
}

}  // namespace

void serve_local_calls() {
#define CONVOY_SERVE(id, ...) serve<shim::id>(GenericEntries<shim::id, handle>::unless_on_host);
  CONVOY_LOCAL(CONVOY_SERVE)
#undef CONVOY_SERVE
  // On the host too, it may have a type or op that MPI lacks.
  serve<shim::kReduce_local>(GenericEntries<shim::kReduce_local, handle>::always);
  serve<shim::kReduce_local_c>(GenericEntries<shim::kReduce_local_c, handle>::always);
}

}  // namespace convoy::mpi
