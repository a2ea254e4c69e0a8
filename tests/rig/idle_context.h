#pragma once

#include "gpu/context.h"

namespace convoy::rig {

using gpu::Handle;
using gpu::Status;

// A driver that does nothing, at once.
class IdleContext : public gpu::Context {
 public:
  std::string describe(const Status&) const override { return {}; }
  bool is_sticky(const Status&) const override { return false; }
  Status buffer_id(const void*, uint64_t& id) const override { return give(id, 1); }
  void as_current(FunctionRef<void()> action) const override { action(); }
  void within(FunctionRef<void()> action) const override { action(); }
  Status find_facts(Facts& facts) const override {
    facts.flags_show_completion = true;
    return give(facts.runs_processes_at_once, true);
  }
  Status allocate(void*& at, uint64_t, gpu::Use) const override { return give(at, nowhere()); }
  Status free(void*) const override { return {}; }
  Status allocate_pinned(void*& at, uint64_t) const override { return give(at, nowhere()); }
  Status free_pinned(void*) const override { return {}; }
  Status pin(void*, uint64_t) const override { return {}; }
  Status address_for_kernels(void* pinned, void*& at) const override { return give(at, pinned); }
  Status unpin(void*) const override { return {}; }
  Status range_of(const void*, void*&, uint64_t&) const override { return {}; }
  Status share(void*, gpu::IpcHandle&) const override { return {}; }
  Status open(const gpu::IpcHandle&, void*& at) const override { return give(at, nowhere()); }
  Status close(void*) const override { return {}; }
  Status create_stream(Handle& stream, bool) const override { return give(stream, nowhere()); }
  Status destroy_stream(Handle) const override { return {}; }
  Handle default_stream() const override { return nullptr; }
  Status query_stream(Handle, bool& idle) const override { return give(idle, true); }
  Status is_capturing(Handle, bool& capturing) const override { return give(capturing, false); }
  Status synchronize() const override { return {}; }
  Status capture(Handle&, Handle, FunctionRef<void()>) const override { return {}; }
  Status replay(Handle, Handle) const override { return {}; }
  Status destroy_graph(Handle) const override { return {}; }
  Status create_event(Handle& event) const override { return give(event, nowhere()); }
  Status destroy_event(Handle) const override { return {}; }
  Status record(Handle, Handle) const override { return {}; }
  Status query(Handle, bool& happened) const override { return give(happened, true); }
  Status wait(Handle, Handle) const override { return {}; }
  Status copy(void*, const void*, uint64_t, Handle) const override { return {}; }
  std::vector<gpu::Image> images(std::string&) const override { return {"image"}; }
  Status load_module(Handle& module, const gpu::Image&) const override {
    return give(module, nowhere());
  }
  Status unload_module(Handle) const override { return {}; }
  Status find_function(Handle& function, Handle, const char*) const override {
    return give(function, nowhere());
  }
  Status launch(const gpu::Launch&, Handle) const override { return {}; }

  static char* nowhere() {
    alignas(256) static char never_touched;
    return &never_touched;
  }

 protected:
  template <class Result, class Value>
  static Status give(Result& result, Value value) {
    result = value;
    return {};
  }
};

}  // namespace convoy::rig
