#pragma once

#include <ucp/api/ucp.h>

#include <string>
#include <vector>

#include "base/error.h"

// clang-format off
#define CONVOY_UCX_CALLS(X) \
  X(ucp_get_version) X(ucp_get_version_string) X(ucs_status_string) \
  X(ucp_config_read) X(ucp_config_modify) X(ucp_config_release) \
  X(ucp_init_version) X(ucp_context_query) X(ucp_context_print_info) X(ucp_cleanup) \
  X(ucp_mem_map) X(ucp_mem_unmap) \
  X(ucp_worker_create) X(ucp_worker_destroy) X(ucp_worker_progress) \
  X(ucp_worker_get_address) X(ucp_worker_release_address) X(ucp_ep_create) X(ucp_ep_close_nbx) \
  X(ucp_tag_send_nbx) X(ucp_tag_recv_nbx) X(ucp_tag_probe_nb) \
  X(ucp_request_check_status) X(ucp_request_cancel) X(ucp_request_free)
// clang-format on

namespace convoy::transport {

// The entry points of libucp, which is never unloaded.
struct UcxLibrary {
#define CONVOY_MEMBER(call) decltype(&::call) call = nullptr;  // NOLINT(bugprone-macro-parentheses)
  CONVOY_UCX_CALLS(CONVOY_MEMBER)
#undef CONVOY_MEMBER

  // These throw an Error.
  UcxLibrary();
  void check(const char* call, ucs_status_t status) const {
    if (status != UCS_OK) fail(call, ": ", ucs_status_string(status));
  }
  using Settings = std::vector<std::pair<const char*, const char*>>;
  ucp_context_h make_context(const Settings& settings, size_t ranks, size_t ranks_on_node) const;
  // Before there are endpoints, the API names a context's transports only in this printout.
  std::string describe(ucp_context_h context) const;
};

}  // namespace convoy::transport
