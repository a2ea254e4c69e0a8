#include "tools/bench/contenders/through_ccl.h"

#include <cstdlib>
#include <cstring>
#include <set>

#include "base/library.h"
#include "base/settings.h"
#include "base/waiter.h"
#include "gpu/ccl/communicator.h"
#include "tools/bench/contenders/in_stream.h"

namespace convoy::bench {
namespace {

namespace ccl = gpu::ccl;

std::optional<ccl::Reduction> ccl_sum(Type type) {
  using T = gpu::Type;
  constexpr std::array kTypes = {T::f32, T::f64, T::f16, T::bf16, T::i8, T::u8, T::i32, T::i64};
  static_assert(kTypes.size() == kTypeNames.size());
  return ccl::reduction_for(gpu::Op::sum, kTypes[static_cast<size_t>(type)]);
}

class ThroughCcl : public Contender {
 public:
  // Throws a SharedError.
  ThroughCcl(const Site& site, const ccl::Library& library)
      : Contender(ccl::name(library.kind)), queue_(site.device->lease_queue()) {
    const Team& team = site.team;
    ccl::Id id{};
    std::unique_ptr<ccl::SyclQueue> own_queue;
    team.together([&] {
      own_queue = ccl::SyclQueue::open_for(library, site.device, false);
      if (team.rank() == 0) id = ccl::Communicator::new_id(library, site.device);
    });
    std::memcpy(id.data(), team.gather({id.begin(), id.end()})[0].data(), id.size());
    team.together([&] {
      comm_.emplace(library, site.device, id, team.rank(), team.ranks(), std::move(own_queue));
      settle();
    });
  }
  ~ThroughCcl() override {
    try {
      comm_->close(waiter_);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it is aborted instead
    }
  }

  Call prepare(const Workload& workload, Buffers& buffers) override {
    const coll::Collective kind = family(workload.what().collective);
    const std::optional<ccl::Reduction> sum = ccl_sum(workload.what().type);
    if (workload.what().form == Form::graph && queue_->device().facts().capture_obstacle != nullptr)
      return {};
    if (kind == coll::Collective::scan || kind == coll::Collective::exscan) return {};
    if (traits(kind).reduces && !sum) return {};
    // Several others would need messages, which oneCCL is not given.
    if (comm_->has_own_queue() && workload.what().collective != coll::Collective::allreduce)
      return {};
    const auto start = [&, sum] {
      enqueue(workload, sum, buffers.input.address(), buffers.output.address());
      settle();
    };
    const auto finish = [this] {
      const gpu::Ticket end = queue_->mark();
      // A failure of the network would stop the stream, and throws only from the communicator.
      waiter_.wait_until([&] { return comm_->is_settled() && queue_->reached(end); });
    };
    const Form form = workload.what().form;
    if (!is_in_stream(form)) return {start, finish};
    // The library connects at its first call.
    start();
    finish();
    return in_stream(form, *queue_, start, finish);
  }

 private:
  void settle() {
    waiter_.wait_until([&] { return comm_->is_settled(); });
  }

  void enqueue(const Workload& workload, const std::optional<ccl::Reduction>& sum, char* in,
               char* out) {
    using C = coll::Collective;
    const size_t count = workload.block();
    const uint64_t bytes = workload.block_bytes();
    const gpu::Handle stream = queue_->stream();
    switch (family(workload.what().collective)) {
      case C::bcast:
        return comm_->broadcast(workload.rank() == 0 ? in : out, bytes, 0, stream);
      case C::reduce:
        return comm_->reduce(in, out, count, *sum, 0, stream);
      case C::allreduce:
        return comm_->all_reduce(in, out, count, *sum, stream);
      case C::reduce_scatter:
        return comm_->reduce_scatter(in, out, count, *sum, stream);
      case C::allgather:
        return comm_->all_gather(in, out, bytes, stream);
      default:
        // A gather, a scatter or an alltoall: block i of a buffer goes to or comes from rank i.
        return comm_->group([&] {
          for (int peer = 0; peer < workload.ranks(); ++peer) {
            const uint64_t at = peer * bytes;
            if (at < workload.input_bytes()) comm_->send(in + at, bytes, peer, stream);
            if (at < workload.output_bytes()) comm_->receive(out + at, bytes, peer, stream);
          }
        });
    }
  }

  Waiter waiter_;
  gpu::QueueLease queue_;
  std::optional<ccl::Communicator> comm_;
};

}  // namespace

std::string enter_ccl(const Site& site, Memory /*memory*/, Contenders& contenders) {
  const gpu::Uuid uuid = site.device->uuid();
  const std::vector<std::string> gpus = site.team.gather({uuid.begin(), uuid.end()});
  // From NCCL 2.30 on. An older one says no by itself.
  const char* may_share = std::getenv("NCCL_MULTI_RANK_GPU_ENABLE");
  if (std::set(gpus.begin(), gpus.end()).size() < gpus.size() &&
      site.team.anyone(may_share == nullptr || std::atoi(may_share) == 0)) {
    return "some ranks share a GPU, which NCCL and RCCL do not allow";
  }
  // As most programs have it; the library may otherwise hand each launch to another thread. But
  // this holds for the whole process, and Convoy's own use of the library must not block.
  if (settings().backend == BackendChoice::convoy) add_to_environment("NCCL_COMM_BLOCKING=1");
  const auto [library, refusal] = ccl::Library::load(traits(site.device->vendor()).ccl);
  std::string error_text = site.team.first_error_text(refusal);
  if (!error_text.empty()) return error_text;
  try {
    contenders.push_back(std::make_unique<ThroughCcl>(site, *library));
  } catch (const SharedError& error) {
    return error.what();
  }
  return {};
}

}  // namespace convoy::bench
