#pragma once

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <map>

#include "gpu/host/host_queue.h"
#include "tests/rig/idle_context.h"

namespace convoy::rig {

// A GPU whose memory is the host's, and that does all work at once.
class MemoryContext final : public IdleContext {
 public:
  enum class Ipc : uint8_t { works, by_descriptor, refused, opens_other_memory };

  explicit MemoryContext(int number, Ipc ipc = Ipc::works) : number_(number), ipc_(ipc) {}

  std::string describe(const Status& status) const override { return status.call; }
  Status find_facts(Facts& facts) const override {
    facts.uuid[0] = static_cast<unsigned char>(number_);
    facts.bus = gpu::kNoBus;
    return IdleContext::find_facts(facts);
  }
  Status allocate(void*& at, uint64_t bytes, gpu::Use) const override {
    const int file = memfd_create("rig", MFD_CLOEXEC);
    if (ftruncate(file, static_cast<off_t>(bytes)) != 0) return {"ftruncate", 1};
    return give(at, map(file));
  }
  Status free(void* at) const override {
    const auto [file, bytes] = mapped_.extract(at).mapped();
    munmap(at, bytes);
    ::close(file);
    return {};
  }
  Status share(void* base, gpu::IpcHandle& handle) const override {
    const int file = mapped_.at(base).first;
    if (ipc_ == Ipc::by_descriptor) return give(handle.descriptor, dup(file));
    std::memcpy(handle.bytes.data(), &file, sizeof file);
    return {};
  }
  Status open(const gpu::IpcHandle& handle, void*& at) const override {
    int file = handle.descriptor;
    if (file < 0) std::memcpy(&file, handle.bytes.data(), sizeof file);
    if (ipc_ == Ipc::refused) return {"the rig refuses", 1};
    if (ipc_ == Ipc::opens_other_memory) return allocate(at, size_of(file), {});
    return give(at, map(dup(file)));
  }
  Status close(void* at) const override { return free(at); }
  Status copy(void* to, const void* from, uint64_t bytes, Handle) const override {
    std::memcpy(to, from, bytes);
    return {};
  }
  // It runs only convoy_combine.
  Status launch(const gpu::Launch& launch, Handle) const override {
    const auto& batch = *static_cast<const gpu::CombineBatch*>(launch.parameter);
    gpu::Work work{batch.kernel, {batch.pieces, batch.pieces + batch.count}, {}, batch.scaling};
    for (unsigned i = 0; i < gpu::CombineBatch::kOperands; ++i) {
      work.operands.push_back({batch.operands[i], nullptr, 0, batch.formats[i]});
    }
    gpu::HostQueue().run(work);
    ++launches;
    return {};
  }

  mutable int launches = 0;

 private:
  static uint64_t size_of(int file) {
    struct stat status{};
    fstat(file, &status);
    return status.st_size;
  }
  void* map(int file) const {
    void* at = mmap(nullptr, size_of(file), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    mapped_[at] = {file, size_of(file)};
    return at;
  }

  int number_;
  Ipc ipc_;
  mutable std::map<void*, std::pair<int, uint64_t>> mapped_;  // its file and size
};

}  // namespace convoy::rig
