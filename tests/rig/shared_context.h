#pragma once

#include <atomic>
#include <cstring>

#include "gpu/device.h"

namespace convoy::rig {

// One rank's view of a driver's context that all ranks of the process share. Their kernels run side
// by side as those of any two streams may, and each reaches the others' memory at its own address.
class SharedContext final : public gpu::Context {
 public:
  using Handle = gpu::Handle;
  using Status = gpu::Status;

  explicit SharedContext(const gpu::Context& real) : real_(real) {}

  Status find_facts(Facts& facts) const override {
    const Status status = real_.find_facts(facts);
    facts.runs_processes_at_once = true;
    return status;
  }
  Status share(void* base, gpu::IpcHandle& handle) const override {
    std::memcpy(handle.bytes.data(), static_cast<void*>(&base), sizeof base);
    return {};
  }
  Status open(const gpu::IpcHandle& handle, void*& address) const override {
    ++opens;
    std::memcpy(static_cast<void*>(&address), handle.bytes.data(), sizeof address);
    return {};
  }
  Status close(void* /*address*/) const override { return {}; }
  Status launch(const gpu::Launch& launch, Handle stream) const override {
    ++launches;
    return real_.launch(launch, stream);
  }

#define CONVOY_PASS(call, parameters, arguments) \
  Status call parameters const override { return real_.call arguments; }
  CONVOY_PASS(buffer_id, (const void* at, uint64_t& id), (at, id))
  CONVOY_PASS(is_capturing, (Handle stream, bool& yes), (stream, yes))
  CONVOY_PASS(allocate, (void*& at, uint64_t bytes, gpu::Use use), (at, bytes, use))
  CONVOY_PASS(free, (void* at), (at))
  CONVOY_PASS(allocate_pinned, (void*& at, uint64_t bytes), (at, bytes))
  CONVOY_PASS(free_pinned, (void* at), (at))
  CONVOY_PASS(pin, (void* at, uint64_t bytes), (at, bytes))
  CONVOY_PASS(address_for_kernels, (void* pinned, void*& at), (pinned, at))
  CONVOY_PASS(unpin, (void* at), (at))
  CONVOY_PASS(range_of, (const void* at, void*& base, uint64_t& bytes), (at, base, bytes))
  CONVOY_PASS(create_stream, (Handle & stream, bool urgent), (stream, urgent))
  CONVOY_PASS(destroy_stream, (Handle stream), (stream))
  CONVOY_PASS(query_stream, (Handle stream, bool& idle), (stream, idle))
  CONVOY_PASS(synchronize, (), ())
  CONVOY_PASS(capture, (Handle & graph, Handle stream, FunctionRef<void()> work),
              (graph, stream, work))
  CONVOY_PASS(replay, (Handle graph, Handle stream), (graph, stream))
  CONVOY_PASS(destroy_graph, (Handle graph), (graph))
  CONVOY_PASS(create_event, (Handle & event), (event))
  CONVOY_PASS(destroy_event, (Handle event), (event))
  CONVOY_PASS(record, (Handle event, Handle stream), (event, stream))
  CONVOY_PASS(query, (Handle event, bool& happened), (event, happened))
  CONVOY_PASS(wait, (Handle stream, Handle event), (stream, event))
  CONVOY_PASS(copy, (void* to, const void* from, uint64_t bytes, Handle stream),
              (to, from, bytes, stream))
  CONVOY_PASS(load_module, (Handle & module, const gpu::Image& image), (module, image))
  CONVOY_PASS(unload_module, (Handle module), (module))
  CONVOY_PASS(find_function, (Handle & found, Handle module, const char* name),
              (found, module, name))
#undef CONVOY_PASS
  std::string describe(const Status& status) const override { return real_.describe(status); }
  bool is_sticky(const Status& status) const override { return real_.is_sticky(status); }
  void as_current(FunctionRef<void()> action) const override { real_.as_current(action); }
  void within(FunctionRef<void()> action) const override { real_.within(action); }
  Handle default_stream() const override { return real_.default_stream(); }
  std::vector<gpu::Image> images(std::string& lack) const override { return real_.images(lack); }

  mutable std::atomic<int> launches = 0;
  mutable std::atomic<int> opens = 0;

 private:
  const gpu::Context& real_;
};

}  // namespace convoy::rig
