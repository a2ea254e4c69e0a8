#include "engine/run/ccl_runner.h"

#include <algorithm>
#include <cstring>

#include "gpu/host/host_queue.h"

namespace convoy::engine {
namespace {

using coll::Collective;

constexpr uint64_t kRoomBytes = 32 * kMiB;

// The libraries round halves after every addition, so they get floats instead.
std::optional<gpu::ccl::Reduction> reduction_of(gpu::Kernel kernel) {
  const gpu::KernelTraits& own = traits(kernel);
  const gpu::Type wide = own.wide_size == sizeof(float) ? gpu::Type::f32 : gpu::Type::f64;
  return gpu::ccl::reduction_for(own.op, own.wide_size > 0 ? wide : own.type);
}

// Whether the blocks are equal, and lie one after another.
bool is_one_array(const std::vector<gpu::Operand>& operands, const std::vector<uint64_t>& blocks) {
  for (size_t i = 1; i < blocks.size(); ++i) {
    if (blocks[i] != blocks[0] || operands[i].address != operands[0].address + i * blocks[0]) {
      return false;
    }
  }
  return true;
}

// In place, a library would put a reduce-scatter's result over the rank's own block of the input.
bool needs_room(const Task& task) {
  const coll::Problem& problem = task.problem;
  return family(problem.collective) == Collective::reduce_scatter && problem.rank > 0 &&
         task.input[0].address == task.output[0].address && traits(task.kernel).wide_size == 0;
}

bool has_the_call(const Task& task, gpu::ccl::Kind kind) {
  const coll::Problem& problem = task.problem;
  const auto has_gaps = [](const std::vector<gpu::Operand>& operands) {
    return std::any_of(operands.begin(), operands.end(), [](const auto& o) { return o.layout; });
  };
  if (has_gaps(task.input) || has_gaps(task.output)) return false;
  const bool has_messages = kind != gpu::ccl::Kind::oneccl;
  switch (problem.collective) {
    case Collective::bcast:
    case Collective::reduce:
    case Collective::allreduce:
      return true;
    case Collective::reduce_scatter:
    case Collective::reduce_scatter_block:
      return is_one_array(task.input, problem.input) &&
             (!needs_room(task) || problem.input[0] <= kRoomBytes);
    case Collective::allgather:
      return is_one_array(task.output, problem.output);
    case Collective::scan:
    case Collective::exscan:
      return false;
    default:
      return has_messages &&
             !(family(problem.collective) == Collective::alltoall && problem.in_place);
  }
}

}  // namespace

Reason CclRunner::obstacle(const Task& task, gpu::ccl::Kind kind) {
  if (!has_the_call(task, kind)) return Reason::ccl_lacks_call;
  if (traits(task.problem.collective).reduces && !reduction_of(task.kernel)) {
    return Reason::ccl_lacks_op;
  }
  const gpu::Place& place = task.place;
  if (place.device == nullptr) {
    return !takes_host_memory(kind) && place.on_host ? Reason::ccl_memory : Reason::none;
  }
  if (!place.on_one_device() || traits(place.device->vendor()).ccl != kind) {
    return Reason::ccl_memory;
  }
  if (!is_aligned(task)) return Reason::misaligned;
  const bool converts = traits(task.kernel).wide_size > 0;
  const Reason obstacle = obstacle_to_kernel(*place.device, task.kernel);
  return converts || obstacle == Reason::no_fp64 ? obstacle : Reason::none;
}

CclRunner::CclRunner(gpu::Device* device, bool urgent) : device_(device) {
  if (device == nullptr) {
    host_room_.emplace(kRoomBytes);
    return;
  }
  // Loading them later could wait for one of the library's, which waits for another rank.
  device->kernel_trouble();
  queue_ = device->lease_queue(urgent);
  gpu::RegionAttempt room = device->allocate(kRoomBytes);
  if (!room.value) fail(room.refusal);
  device_room_ = std::move(room.value);
}

// One call.
class CclRunner::Run {
 public:
  Run(CclRunner& owner, const Task& task, Waiter& waiter, FunctionRef<void()> check_peers)
      : owner_(owner),
        library_(*owner.communicator),
        task_(task),
        problem_(task.problem),
        waiter_(waiter),
        check_peers_(check_peers),
        queue_(owner.queue_ ? static_cast<gpu::Queue&>(*owner.queue_) : host_queue_),
        stream_(owner.queue_ ? owner.queue_->stream() : nullptr) {}

  void run() {
    if (owner_.queue_) owner_.queue_->follow(task_.stream);
    if (traits(problem_.collective).reduces) {
      traits(task_.kernel).wide_size > 0 ? reduce_widely() : reduce_directly();
    } else if (problem_.collective == Collective::bcast) {
      const bool is_root = problem_.rank == problem_.root;
      library_.broadcast(is_root ? input() : output(), task_.bytes, problem_.root, stream_);
    } else if (problem_.collective == Collective::allgather) {
      library_.all_gather(input(), output(), problem_.output[0], stream_);
    } else {
      exchange();
    }
    settle();
    const gpu::Ticket end = queue_.mark();
    waiter_.drive_until([&] { return library_.is_settled() && queue_.reached(end); },
                        [&] {
                          check_peers_();
                          return false;
                        },
                        [&] { return queue_.is_behind_program_stream(); });
  }

 private:
  char* input() const { return task_.input[0].address; }
  char* output() const { return task_.output.empty() ? nullptr : task_.output[0].address; }

  char* room() const {
    return owner_.device_room_ ? owner_.device_room_->address() : owner_.host_room_->address();
  }

  void settle() { library_.settle(waiter_, check_peers_); }

  void copy(char* to, char* from, uint64_t bytes) {
    if (to == from || bytes == 0) return;
    if (owner_.queue_) return owner_.queue_->copy(to, from, bytes);
    std::memcpy(to, from, bytes);
  }

  // Returns where the result is. In place, a library wants a reduce-scatter's in the rank's block.
  char* reduce(char* from, char* to, uint64_t count, uint64_t element_bytes) {
    if (library_.has_own_queue()) queue_.drain(waiter_);
    const gpu::ccl::Reduction how = *reduction_of(task_.kernel);
    if (problem_.collective == Collective::allreduce) {
      library_.all_reduce(from, to, count, how, stream_);
    } else if (problem_.collective == Collective::reduce) {
      library_.reduce(from, to, count, how, problem_.root, stream_);
    } else {
      if (to == from) to += problem_.rank * count * element_bytes;
      library_.reduce_scatter(from, to, count, how, stream_);
    }
    settle();
    return to;
  }

  void reduce_directly() {
    const uint64_t size = traits(task_.kernel).size;
    char* to = needs_room(task_) ? room() : output();
    copy(output(), reduce(input(), to, problem_.input[0] / size, size), problem_.input[0]);
  }

  void reduce_widely() {
    const gpu::KernelTraits& kernel = traits(task_.kernel);
    const uint64_t blocks = problem_.input.size();
    const uint64_t most =
        round_down(kRoomBytes / blocks, gpu::kWidestAccess * 2) / kernel.wide_size;
    const uint64_t total = problem_.input[0] / kernel.size;
    gpu::Work work{task_.kernel, {}, {}, task_.scaling};
    for (uint64_t done = 0; done < total; done += most) {
      const uint64_t count = std::min(most, total - done);
      work.clear();
      for (uint64_t block = 0; block < blocks; ++block) {
        work.add_copy({room() + block * count * kernel.wide_size, nullptr, 0, gpu::Format::wide},
                      task_.input[block].after(done * kernel.size), count * kernel.size);
      }
      queue_.run(work);
      char* result = reduce(room(), room(), count, kernel.wide_size);
      if (task_.output.empty()) continue;
      work.clear();
      work.add_copy({output() + done * kernel.size, nullptr, 0, gpu::Format::finished},
                    {result, nullptr, 0, gpu::Format::wide}, count * kernel.size);
      queue_.run(work);
    }
  }

  // Gather, scatter, alltoall and allgatherv, as a message for each block.
  void exchange() {
    const Collective kind = family(problem_.collective);
    const int rank = problem_.rank;
    // The index of the block that goes to or comes from a peer, or -1.
    const auto block_for = [&](const std::vector<uint64_t>& blocks, int peer, bool to_all) {
      const int index = blocks.size() > 1 ? peer : 0;
      const bool exists =
          blocks.size() > 1 || (!blocks.empty() && (to_all || peer == problem_.root));
      return exists && blocks[index] > 0 ? index : -1;
    };
    const auto sent = [&](int peer) {
      return block_for(problem_.input, peer, kind == Collective::allgather);
    };
    const auto received = [&](int peer) { return block_for(problem_.output, peer, false); };

    if (sent(rank) >= 0 && received(rank) >= 0) {
      copy(task_.output[received(rank)].address, task_.input[sent(rank)].address,
           problem_.input[sent(rank)]);
    }
    library_.group([&] {
      for (int peer = 0; peer < problem_.ranks; ++peer) {
        if (peer == rank) continue;
        if (const int i = sent(peer); i >= 0) {
          library_.send(task_.input[i].address, problem_.input[i], peer, stream_);
        }
        if (const int i = received(peer); i >= 0) {
          library_.receive(task_.output[i].address, problem_.output[i], peer, stream_);
        }
      }
    });
  }

  CclRunner& owner_;
  gpu::ccl::Communicator& library_;
  const Task& task_;
  const coll::Problem& problem_;
  Waiter& waiter_;
  FunctionRef<void()> check_peers_;
  gpu::HostQueue host_queue_;
  gpu::Queue& queue_;
  gpu::Handle stream_;
};

void CclRunner::run(const Task& task, Waiter& waiter, FunctionRef<void()> check_peers) {
  Run(*this, task, waiter, check_peers).run();
}

void CclRunner::abort(Waiter& waiter) {
  communicator.reset();
  try {
    if (queue_ && device_->alive()) queue_->drain(waiter);
  } catch (const Error&) {
    queue_ = {};
    device_->keep_for_abandoned_work(device_room_);
  }
}

}  // namespace convoy::engine
