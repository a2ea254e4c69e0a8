#include "transport/network/ucx_library.h"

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

ucp_context_h UcxLibrary::make_context(const Settings& settings, size_t ranks,
                                       size_t ranks_on_node) const {
  ucp_config_t* config = nullptr;
  check("ucp_config_read", ucp_config_read("CONVOY", nullptr, &config));
  for (const auto& [name, value] : settings) ucp_config_modify(config, name, value);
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

std::string UcxLibrary::describe(ucp_context_h context) const {
  std::string printed(size_t{1} << 16U, '\0');
  if (FILE* stream = fmemopen(printed.data(), printed.size(), "w")) {
    ucp_context_print_info(context, stream);
    std::fclose(stream);
  }
  return printed;
}

}  // namespace convoy::transport
