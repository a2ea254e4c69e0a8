#include "gpu/level_zero/api.h"

#include "base/error.h"
#include "base/library.h"

namespace convoy::gpu::ze {

const char* Api::bind(void* library) {
#define CONVOY_BIND(call, ...) find_symbol(library, #call, call);
  CONVOY_ZE_OPTIONAL_CALLS(CONVOY_BIND)
  CONVOY_BIND(zeMemGetFileDescriptorFromIpcHandleExp)
#undef CONVOY_BIND
#define CONVOY_BIND(call, ...) \
  if (!find_symbol(library, #call, call)) return #call;
  CONVOY_ZE_CALLS(CONVOY_BIND)
#undef CONVOY_BIND
  return nullptr;
}

// Only recent loaders can name a result.
std::string describe(const Status& status) {
  constexpr std::array<std::pair<int, const char*>, 7> kNames = {
      {{kDeviceLost, "DEVICE_LOST"},
       {0x70000002, "OUT_OF_HOST_MEMORY"},
       {0x70000003, "OUT_OF_DEVICE_MEMORY"},
       {0x70000004, "MODULE_BUILD_FAILURE"},
       {0x78000001, "UNINITIALIZED"},
       {kUnsupported, "UNSUPPORTED_FEATURE"},
       {kInvalidArgument, "INVALID_ARGUMENT"}}};
  for (const auto& [code, words] : kNames) {
    if (code == status.code)
      return text(status.call, " gave ZE_RESULT_ERROR_", words,
                  code == kDeviceLost ? kFaultHint : "");
  }
  return text(status.call, " gave 0x", std::hex, status.code);
}

}  // namespace convoy::gpu::ze
