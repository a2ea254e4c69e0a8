#pragma once

#include <string>

#include "base/error.h"
#include "transport/network/network.h"

namespace convoy::transport {

// Whether UCX's printout of a context has a transport between nodes other than TCP, such as
// "rc_mlx5/mlx5_0:1". Nothing if it has none that is known at all.
inline std::optional<bool> names_a_fabric(std::string_view printout) {
  const auto has = [&](const char* name) { return printout.find(name) != std::string_view::npos; };
  if (has(" rc_") || has(" dc_") || has(" ud_") || has(" srd/") || has(" ugni_")) return true;
  return has(" tcp/") || has(" self/") ? std::optional(false) : std::nullopt;
}

// One UCX worker for the whole process. It opens an endpoint when it first has to do with a peer.
class Ucx : public Network {
 public:
  struct Facts {
    std::string version;
    std::string address;  // the bytes that a peer needs
    gpu::Vendors device_memory;
    bool beyond_tcp;  // it has some other transport between nodes
  };

  // UCX chooses its transports by the size of the job.
  struct Job {
    int rank = 0;
    int ranks = 1;
    int ranks_on_node = 1;
  };

  // Loads the library. It keeps to `nic`, such as mlx5_0:1, if that is named and the user has named
  // none.
  static Attempt<std::unique_ptr<Ucx>> start(const Job& job, const std::string& nic);

  virtual const Facts& facts() const = 0;
  virtual bool knows(int peer) = 0;
  virtual void introduce(int peer, std::string address) = 0;
};

}  // namespace convoy::transport
