// The contenders of the modes that time messages.
#pragma once

#include "tools/bench/contenders/contender.h"
#include "tools/bench/setup/edges.h"
#include "tools/bench/setup/underneath.h"

namespace convoy::bench {

// One way to exchange blocks along edges, on communicators of its own. Its calls are collective to
// make and to destroy, and must not outlive the edges or the buffers.
class Messenger {
 public:
  // Collective. Convoy, and those of the peers `against` that suit the buffers.
  static std::vector<Messenger> enter_all(const Site& site, const std::vector<std::string>& against,
                                          Buffers& buffers);

  const std::string& name() const { return name_; }

  // Along one edge between an even rank and an odd one, there and back.
  Call ping_pong(const Edges& edges) const;
  Call isend(const Edges& edges) const;
  Call startall(const Edges& edges) const;
  // As isend(), in a stream. These two are empty unless Convoy can queue them.
  Call queued(const Edges& edges) const { return isend_in_stream(Form::queued, edges); }
  Call replayed(const Edges& edges) const { return isend_in_stream(Form::graph, edges); }
  // On a Cartesian ring of all ranks, whose two edges these are.
  Call neighbor_alltoall(const Edges& edges) const;
  Call neighbor_alltoallv(const Edges& edges) const;

 private:
  using Comm = std::shared_ptr<MPI_Comm>;

  Messenger(const char* name, Buffers& buffers, gpu::Device* device = nullptr)
      : name_(name), buffers_(&buffers), device_(device) {}

  template <class Function>
  Function* own(const char* profiling_name, Function* served) const {
    return name_ == "convoy" ? served : underneath<Function>(profiling_name);
  }
  bool copies() const { return name_ == "copy"; }
  char* input() const { return copies() ? buffers_->input.on_host() : buffers_->input.address(); }
  char* output() const {
    return copies() ? buffers_->output.on_host() : buffers_->output.address();
  }
  Comm duplicate_world() const;
  Call isend_on(const Comm& comm, const Edges& edges) const;
  Call isend_in_stream(Form form, const Edges& edges) const;
  // Adds the copies or the route, for those who have them.
  Call complete(Call call, const Edges& edges) const;

  std::string name_;
  Buffers* buffers_;
  gpu::Device* device_;  // for Convoy
};

}  // namespace convoy::bench
