#include "gpu/vendor_runtime.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/log.h"

namespace convoy::gpu {
namespace {
std::atomic<bool> a_communicator_has_no_stream = false;
}

void let_calls_follow_no_stream() { a_communicator_has_no_stream = true; }

bool some_calls_follow_no_stream() {
  return a_communicator_has_no_stream || ProgramStream().is_none();
}

Connection Connection::too_old(const char* library, const char* lacking, const char* needed) {
  std::string refusal =
      text(library, " lacks ", lacking, ", so GPU buffers go to MPI unchanged; Convoy needs ",
           needed, " or later");
  say_once(refusal);
  return {nullptr, std::move(refusal), true};
}

std::vector<Device*> VendorRuntime::devices() {
  const std::lock_guard lock(mutex_);
  std::vector<Device*> alive;
  for (const std::unique_ptr<Device>& device : devices_) {
    if (device->alive()) alive.push_back(device.get());
  }
  return alive;
}

Device& VendorRuntime::renew(Device*& known, FunctionRef<std::unique_ptr<Context>()> make_context) {
  if (known != nullptr && known->alive()) return *known;
  for (const std::unique_ptr<Device>& device : devices_) {
    if (!device->alive()) device->drop_idle_resources();
  }
  known = devices_.emplace_back(std::make_unique<Device>(make_context())).get();
  return *known;
}

bool host_can_read(const void* address) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return false;
  const bool readable = ::write(ends[1], address, 1) == 1;
  for (const int end : ends) close(end);
  return readable;
}

}  // namespace convoy::gpu
