#include "gpu/backend.h"

#include "config.h"
#include "gpu/cuda/backend.h"

namespace convoy::gpu {
namespace {

Attempt<std::unique_ptr<Backend>> connect([[maybe_unused]] bool load) {
#if CONVOY_HAVE_CUDA
  return cuda::connect(load);
#else
  return {nullptr, "Convoy was built without a GPU back end"};
#endif
}

}  // namespace

const LibraryWatch BackendSearch::watch_;

void BackendSearch::look_again() { look(false); }

// Without a lock: dlopen takes the loader's, which a thread that calls MPI may hold already.
std::string BackendSearch::look(bool load) {
  const uint64_t stamp = watch_.stamp();
  auto [backend, refusal] = connect(load);
  Backend* made = backend.release();
  Backend* none = nullptr;
  if (!found_.compare_exchange_strong(none, made)) delete made;
  searched_at_ = stamp;
  return refusal;
}

bool can_serve_gpus() {
#if CONVOY_HAVE_CUDA
  return loaded_backend() != nullptr || !cuda::driver_is_loaded();
#else
  return false;
#endif
}

std::string start_driver() {
  std::string refusal = BackendSearch::look(true);
  return loaded_backend() == nullptr ? refusal : loaded_backend()->initialise();
}

Attempt<Device*> start_gpu(int choice) {
  std::string refusal = start_driver();
  if (!refusal.empty()) return {nullptr, std::move(refusal)};
  return {&loaded_backend()->start(choice), {}};
}

}  // namespace convoy::gpu
