#include "transport/ucx_library.h"

#include <dlfcn.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace convoy::transport {
namespace {

// Loading UCX installs handlers of its own.
void* open_keeping_signal_handlers(const char* name) {
  constexpr std::array kSignals = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGHUP, SIGABRT};
  std::array<struct sigaction, kSignals.size()> before{};
  stack_t stack{};
  sigaltstack(nullptr, &stack);
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], nullptr, &before[i]);
  void* library = dlopen(name, RTLD_LAZY);
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &before[i], nullptr);
  sigaltstack(&stack, nullptr);
  return library;
}

}  // namespace

UcxLibrary::UcxLibrary() {
  void* library = open_keeping_signal_handlers("libucp.so.0");
  if (library == nullptr) fail(dlerror());
#define CONVOY_BIND(call)                                           \
  (call) = reinterpret_cast<decltype(call)>(dlsym(library, #call)); \
  if ((call) == nullptr) fail(dlerror());
  CONVOY_UCX_CALLS(CONVOY_BIND)
#undef CONVOY_BIND
}

ucp_context_h UcxLibrary::make_context(const std::string& nic, size_t ranks, size_t ranks_on_node,
                                       bool eager) const {
  ucp_config_t* config = nullptr;
  check("ucp_config_read", ucp_config_read("CONVOY", nullptr, &config));
  if (!nic.empty()) ucp_config_modify(config, "NET_DEVICES", nic.c_str());
  if (eager) ucp_config_modify(config, "RNDV_THRESH", "inf");
  ucp_params_t parameters{};
  parameters.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS |
                          UCP_PARAM_FIELD_ESTIMATED_NUM_PPN;
  parameters.estimated_num_eps = ranks;
  parameters.estimated_num_ppn = ranks_on_node;
  parameters.features = UCP_FEATURE_TAG;
  // Nothing later than this is used, and an older library warns about a newer number.
  constexpr unsigned kMinorVersion = 13;
  ucp_context_h context = nullptr;
  const ucs_status_t status = ucp_init_version(1, kMinorVersion, &parameters, config, &context);
  ucp_config_release(config);
  check("ucp_init", status);
  return context;
}

// The API names a context's transports only in this printout, as in "rc_mlx5/mlx5_0:1".
bool UcxLibrary::reaches_beyond_tcp(ucp_context_h context) const {
  char* printed = nullptr;
  size_t bytes = 0;
  FILE* stream = open_memstream(&printed, &bytes);
  if (stream == nullptr) return false;
  ucp_context_print_info(context, stream);
  std::fclose(stream);
  const std::string_view all(printed, bytes);
  bool found = false;
  for (const char* transport : {" rc_", " dc_", " ud_", " srd/", " ugni_"}) {
    found |= all.find(transport) != std::string_view::npos;
  }
  std::free(printed);
  return found;
}

}  // namespace convoy::transport
