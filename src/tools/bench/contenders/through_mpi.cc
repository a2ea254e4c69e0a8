#include "tools/bench/contenders/through_mpi.h"

#include <algorithm>
#include <cstring>

#include "base/numbers.h"
#include "base/settings.h"
#include "convoy.h"
#include "tools/bench/contenders/in_stream.h"
#include "tools/bench/contenders/mpi_call.h"
#include "tools/bench/setup/underneath.h"

namespace convoy::bench {
namespace {

class ThroughConvoy : public Contender {
 public:
  ThroughConvoy(const std::string& algorithm, gpu::Device* device)
      : Contender(algorithm.empty() ? "convoy" : algorithm), device_(device) {
    if (!algorithm.empty()) hints_["convoy_algorithm"] = algorithm;
    comm_ = duplicate_world_with(hints_);
  }
  ~ThroughConvoy() override {
    MPI_Comm_free(&comm_);
    if (queue_) MPI_Comm_free(&queueing_);
  }

  // Ranks agree to use the engine in a large blocking call, which a run may not have, or only late.
  void arm(const Site& site, Memory memory) {
    const uint64_t bytes = std::clamp(settings().threshold, kMiB, kGiB);
    MPI_Bcast(site.allocate(memory, bytes)->input.address(), static_cast<int>(bytes), MPI_BYTE, 0,
              comm_);
  }

  Call prepare(const Workload& workload, Buffers& buffers) override {
    const Form form = workload.what().form;
    if (form == Form::graph && device_->facts().capture_obstacle != nullptr) return {};
    Call call = mpi_call(Through::convoy, workload,
                         {buffers.input.address(), buffers.output.address(),
                          workload.element().handle, is_in_stream(form) ? queueing() : comm_});
    if (is_in_stream(form)) {
      const auto wait = [this] {
        Waiter waiter;
        queue_->drain(waiter);
      };
      call.start();
      wait();
      // The reasons are those that all ranks share.
      if (form == Form::graph && std::strstr(convoy_last_route(), ": queued") == nullptr) return {};
      call = in_stream(form, *queue_, call.start, wait);
    }
    call.route = convoy_last_route;
    if (form == Form::graph) call.route = [route = call.route()] { return route; };
    return call;
  }

 private:
  MPI_Comm queueing() {
    if (queue_) return queueing_;
    queue_ = device_->lease_queue();
    hints_["convoy_stream"] = text(queue_->stream());
    hints_["convoy_enqueue"] = "true";
    return queueing_ = duplicate_world_with(hints_);
  }

  gpu::Device* device_;
  std::map<std::string, std::string> hints_;
  MPI_Comm comm_ = MPI_COMM_NULL;
  gpu::QueueLease queue_;
  MPI_Comm queueing_ = MPI_COMM_NULL;
};

// On a communicator of its own, like Convoy, which the barriers between the calls do not keep warm.
class Underneath : public Contender {
 public:
  explicit Underneath(const char* name) : Contender(name) {
    underneath<decltype(MPI_Comm_dup)>("PMPI_Comm_dup")(MPI_COMM_WORLD, &comm_);
  }
  ~Underneath() override { MPI_Comm_free(&comm_); }

 protected:
  Call call_on(const Workload& workload, char* input, char* output) const {
    const Case& what = workload.what();
    if (is_in_stream(what.form) || (is_half(what.type) && traits(what.collective).reduces))
      return {};
    MPI_Datatype type = is_half(what.type) ? MPI_UINT16_T : workload.element().handle;
    return mpi_call(Through::underneath, workload, {input, output, type, comm_});
  }

 private:
  MPI_Comm comm_ = MPI_COMM_NULL;
};

// Even where it is GPU-aware, Open MPI reduces these on the CPU, straight from the given pointers.
bool would_crash_on_gpu([[maybe_unused]] const Case& what) {
#ifdef OPEN_MPI
  return traits(what.collective).reduces &&
         (what.form != Form::blocking || what.collective == coll::Collective::reduce_scatter);
#else
  return false;
#endif
}

class ThroughMpi : public Underneath {
 public:
  ThroughMpi() : Underneath("mpi") {}

  Call prepare(const Workload& workload, Buffers& buffers) override {
    if (on_gpu(buffers.memory) && would_crash_on_gpu(workload.what())) return {};
    return call_on(workload, buffers.input.address(), buffers.output.address());
  }
};

class ThroughCopies : public Underneath {
 public:
  ThroughCopies() : Underneath("copy") {}

  Call prepare(const Workload& workload, Buffers& buffers) override {
    const Call call = call_on(workload, buffers.input.on_host(), buffers.output.on_host());
    return call.start ? between_copies(call, workload, buffers) : call;
  }
};

bool mpi_knows(gpu::Vendor vendor) {
  // MPICH's other queries call this one by a name that Convoy answers to.
  if (void* query = find_underneath("PMPIX_GPU_query_support")) {
    int supported = 0;
    reinterpret_cast<int (*)(int, int*)>(query)(traits(vendor).mpix_kind, &supported);
    return supported != 0;
  }
  const auto& names = traits(vendor).mpix_queries;
  return std::any_of(names.begin(), names.end(), [](std::string_view name) {
    void* query = name.empty() ? nullptr : find_underneath(std::string(name).c_str());
    return query != nullptr && reinterpret_cast<int (*)()>(query)() == 1;
  });
}

}  // namespace

MPI_Comm duplicate_world_with(const std::map<std::string, std::string>& hints) {
  MPI_Info info = MPI_INFO_NULL;
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Info_create(&info);
  for (const auto& [key, value] : hints) MPI_Info_set(info, key.c_str(), value.c_str());
  MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &made);
  MPI_Info_free(&info);
  return made;
}

std::unique_ptr<Contender> make_convoy(const Site& site, Memory memory,
                                       const std::string& algorithm) {
  auto convoy = std::make_unique<ThroughConvoy>(algorithm, site.device);
  convoy->arm(site, memory);
  return convoy;
}

bool mpi_takes(const Site& site, Memory memory) {
  return !on_gpu(memory) || !site.team.anyone(!mpi_knows(site.device->vendor()));
}

std::string enter_mpi(const Site& site, Memory memory, Contenders& contenders) {
  if (!mpi_takes(site, memory)) return "the MPI underneath is not GPU-aware";
  contenders.push_back(std::make_unique<ThroughMpi>());
  return {};
}

Call between_copies(Call call, const Payload& payload, Buffers& buffers) {
  call.start = [&, start = call.start] {
    buffers.input.download(payload.input_bytes());
    start();
  };
  call.finish = [&, finish = call.finish] {
    finish();
    buffers.output.upload(payload.output_bytes());
  };
  return call;
}

std::string enter_copy(const Site& /*site*/, Memory /*memory*/, Contenders& contenders) {
  contenders.push_back(std::make_unique<ThroughCopies>());
  return {};
}

}  // namespace convoy::bench
