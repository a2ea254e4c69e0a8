#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/settings.h"
#include "coll/selection.h"
#include "gpu/ccl/library.h"
#include "gpu/program_stream.h"

namespace convoy::engine {

// What may differ from one communicator to the next.
struct Options {
  BackendChoice backend = BackendChoice::convoy;
  std::string algorithm;  // its own rules, which `selection` begins with
  coll::Selection selection{""};
  int timeout = 0;  // in seconds
  bool has_own_timeout = false;
  bool urgent = false;
  bool device_flags = false;
  gpu::ProgramStream stream;  // which may differ between ranks
  std::string stream_name;    // empty unless the communicator has its own
  std::string memory_kinds;   // that the program has asserted
  bool enqueues = false;
  bool enqueues_all = false;  // and not only its blocking collectives

  bool gives_all_to_ccl() const { return backend >= BackendChoice::nccl; }
  // The back end, or else the library that a rule names.
  std::optional<gpu::ccl::Kind> ccl() const {
    using gpu::ccl::Kind;
    if (gives_all_to_ccl())
      return gpu::ccl::kKinds[static_cast<size_t>(backend) -
                              static_cast<size_t>(BackendChoice::nccl)];
    if (!selection.library()) return std::nullopt;
    if (selection.library() == coll::Algorithm::oneccl) return Kind::oneccl;
    return selection.library() == coll::Algorithm::nccl ? Kind::nccl : Kind::rccl;
  }
  bool takes_host_memory() const { return settings().host || backend == BackendChoice::oneccl; }
};

// As the settings have them. Throws an Error that names a bad rule or tuning file.
const std::shared_ptr<const Options>& default_options();

}  // namespace convoy::engine
