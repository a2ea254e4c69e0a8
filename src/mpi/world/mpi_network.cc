#include "mpi/world/mpi_network.h"

#include "mpi/pmpi/awareness.h"
#include "mpi/pmpi/real.h"

namespace convoy::mpi {
namespace {

using transport::Registration;

class MpiNetwork final : public transport::Network {
 public:
  explicit MpiNetwork(MPI_Comm own) : own_(own) {}

  bool works_without_mpi() const override { return false; }
  bool takes_memory_of(gpu::Vendor vendor) const override { return mpi_is_aware_of(vendor); }
  // The MPI does that by itself.
  std::shared_ptr<Registration> register_memory(gpu::Device& device, void*, uint64_t) override {
    return std::make_shared<Registration>(Registration{&device, nullptr});
  }

  transport::Message send(int peer, int tag, const void* data, uint64_t bytes,
                          const Registration* memory) override {
    return post<shim::kIsend>(peer, tag, data, bytes, memory);
  }
  transport::Message receive(int peer, int tag, void* data, uint64_t bytes,
                             const Registration* memory) override {
    return post<shim::kIrecv>(peer, tag, data, bytes, memory);
  }

  // Testing a request does that.
  void progress() override {}

  bool is_complete(transport::Message& message) override {
    if (message.request == 0) return true;
    MPI_Request request = request_of(message);
    int done = 0;
    int result = MPI_SUCCESS;
    in_context_of(message.device,
                  [&] { result = real<shim::kTest>(&request, &done, MPI_STATUS_IGNORE); });
    if (done != 0 || result != MPI_SUCCESS) message.request = 0;
    check(result, "a message to another node");
    return done != 0;
  }

  void drop(transport::Message& message) override {
    if (message.request == 0) return;
    MPI_Request request = request_of(message);
    message.request = 0;
    real<shim::kCancel>(&request);
    real<shim::kRequest_free>(&request);
  }

  std::optional<int> probe(int tag) override {
    int found = 0;
    MPI_Status status{};
    check(real<shim::kIprobe>(MPI_ANY_SOURCE, tag, own_, &found, &status), "MPI_Iprobe");
    return found != 0 ? std::optional(status.MPI_SOURCE) : std::nullopt;
  }

 private:
  // C casts, because a handle is a pointer in one MPI and an int in another.
  static MPI_Request request_of(const transport::Message& message) {
    return (MPI_Request)message.request;  // NOLINT(google-readability-casting)
  }

  // A GPU-aware MPI expects the buffer's GPU to be the current one.
  static void in_context_of(const gpu::Device* device, FunctionRef<void()> action) {
    device != nullptr ? device->within_context(action) : action();
  }

  // A message fits a lane, and so an int.
  template <Function function>
  transport::Message post(int peer, int tag, const void* data, uint64_t bytes,
                          const Registration* memory) {
    gpu::Device* device = memory != nullptr ? memory->device : nullptr;
    MPI_Request request = MPI_REQUEST_NULL;
    int result = MPI_SUCCESS;
    in_context_of(device, [&] {
      result = real<function>(data, static_cast<int>(bytes), MPI_BYTE, peer, tag, own_, &request);
    });
    check(result, name_of(function));
    return {(uintptr_t)request, peer, device};  // NOLINT(google-readability-casting)
  }

  MPI_Comm own_;
};

}  // namespace

std::unique_ptr<transport::Network> network_over(MPI_Comm own) {
  return std::make_unique<MpiNetwork>(own);
}

}  // namespace convoy::mpi
