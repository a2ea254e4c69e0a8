// Gloo as a peer, over TCP. Only convoy-bench-gloo, which scripts/compare builds, has this file.
#include "tools/bench/launch/entry.h"

#if __has_include(<gloo/allreduce.h>)

#include <gloo/allgather.h>
#include <gloo/allreduce.h>
#include <gloo/alltoall.h>
#include <gloo/broadcast.h>
#include <gloo/math.h>
#include <gloo/rendezvous/context.h>
#include <gloo/transport/tcp/device.h>

#include <cstdlib>
#include <map>

#include "tools/bench/contenders/contender.h"

namespace convoy::bench {
namespace {

using GlooContext = std::shared_ptr<gloo::Context>;

// While they connect, all ranks set their keys in step, and only then get the others'.
class TeamStore : public gloo::rendezvous::Store {
 public:
  explicit TeamStore(const Team& team) : team_(team) {}

  void set(const std::string& key, const std::vector<char>& data) override {
    const std::vector<std::string> keys = team_.gather(key);
    const std::vector<std::string> values = team_.gather({data.begin(), data.end()});
    for (size_t i = 0; i < keys.size(); ++i) all_[keys[i]] = {values[i].begin(), values[i].end()};
  }
  std::vector<char> get(const std::string& key) override { return all_.at(key); }
  using Store::wait;
  void wait(const std::vector<std::string>& /*keys*/) override {}

 private:
  const Team& team_;
  std::map<std::string, std::vector<char>> all_;
};

bool gloo_takes(const Case& what) {
  return what.form == Form::blocking && what.type == Type::float32;
}

float* floats(const Buffer& buffer) { return reinterpret_cast<float*>(buffer.address()); }

template <class Options>
std::shared_ptr<Options> options_for(const GlooContext& context, const Workload& workload,
                                     const Buffers& buffers) {
  auto options = std::make_shared<Options>(context);
  options->setInput(floats(buffers.input), workload.input_bytes() / sizeof(float));
  options->setOutput(floats(buffers.output), workload.output_bytes() / sizeof(float));
  return options;
}

class GlooAllreduce : public Contender {
 public:
  using Algorithm = gloo::AllreduceOptions::Algorithm;

  GlooAllreduce(const char* name, GlooContext context, Algorithm algorithm)
      : Contender(name), context_(std::move(context)), algorithm_(algorithm) {}

  Call prepare(const Workload& workload, Buffers& buffers) override {
    const Case& what = workload.what();
    if (!gloo_takes(what) || what.collective != coll::Collective::allreduce) return {};
    const auto options = options_for<gloo::AllreduceOptions>(context_, workload, buffers);
    options->setAlgorithm(algorithm_);
    void (*sum)(void*, const void*, const void*, size_t) = gloo::sum<float>;
    options->setReduceFunction(sum);
    return {[options] { gloo::allreduce(*options); }};
  }

 private:
  GlooContext context_;
  Algorithm algorithm_;
};

// The collectives for which Gloo has one algorithm.
class GlooOthers : public Contender {
 public:
  explicit GlooOthers(GlooContext context) : Contender("gloo"), context_(std::move(context)) {}

  Call prepare(const Workload& workload, Buffers& buffers) override {
    using C = coll::Collective;
    if (!gloo_takes(workload.what())) return {};
    switch (workload.what().collective) {
      case C::bcast: {
        const auto options = std::make_shared<gloo::BroadcastOptions>(context_);
        options->setRoot(0);
        options->setOutput(floats(workload.rank() == 0 ? buffers.input : buffers.output),
                           workload.block());
        return {[options] { gloo::broadcast(*options); }};
      }
      case C::allgather: {
        const auto options = options_for<gloo::AllgatherOptions>(context_, workload, buffers);
        return {[options] { gloo::allgather(*options); }};
      }
      case C::alltoall: {
        const auto options = options_for<gloo::AlltoallOptions>(context_, workload, buffers);
        return {[options] { gloo::alltoall(*options); }};
      }
      default:
        return {};
    }
  }

 private:
  GlooContext context_;
};

std::string enter_gloo(const Site& site, Memory /*memory*/, Contenders& contenders) {
  gloo::transport::tcp::attr address;
  const char* interface = std::getenv("GLOO_SOCKET_IFNAME");
  address.iface = interface != nullptr ? interface : "lo";
  auto device = gloo::transport::tcp::CreateDevice(address);
  auto context = std::make_shared<gloo::rendezvous::Context>(site.team.rank(), site.team.ranks());
  TeamStore store(site.team);
  context->connectFullMesh(store, device);
  using Algorithm = GlooAllreduce::Algorithm;
  contenders.push_back(std::make_unique<GlooAllreduce>("gloo-ring", context, Algorithm::RING));
  contenders.push_back(std::make_unique<GlooAllreduce>("gloo-bcube", context, Algorithm::BCUBE));
  contenders.push_back(std::make_unique<GlooOthers>(context));
  return {};
}

[[maybe_unused]] const Peer& kGloo =
    peers().emplace_back(Peer{"gloo", [](Memory memory) { return !on_gpu(memory); }, enter_gloo});

}  // namespace
}  // namespace convoy::bench

#endif

int main(int argc, char** argv) { return convoy_bench_main(argc, argv); }
