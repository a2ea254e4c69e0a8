#include "gpu/backend.h"

#include <atomic>

#include "base/immortal.h"
#include "base/library_watch.h"
#include "config.h"
#include "gpu/cuda/backend.h"

namespace convoy::gpu {
namespace {

struct Search {
  LibraryWatch watch;
  std::atomic<uint64_t> searched_at = 0;
  std::atomic<Backend*> found = nullptr;
};

Attempt<std::unique_ptr<Backend>> connect([[maybe_unused]] bool load) {
#if CONVOY_HAVE_CUDA
  return cuda::connect(load);
#else
  return {nullptr, "Convoy was built without a GPU back end"};
#endif
}

// Without a lock: dlopen takes the loader's, which a thread that calls MPI may hold already.
__attribute__((noinline)) std::string look(Search& search, bool load) {
  const uint64_t stamp = search.watch.stamp();
  auto [backend, refusal] = connect(load);
  Backend* none = nullptr;
  if (backend && search.found.compare_exchange_strong(none, backend.get())) {
    static_cast<void>(backend.release());  // NOLINT(bugprone-unused-return-value): `found` has it
  }
  search.searched_at = stamp;
  return refusal;
}

}  // namespace

Backend* loaded_backend() {
  auto& search = immortal<Search>();
  if (search.found == nullptr && search.searched_at != search.watch.stamp()) look(search, false);
  return search.found;
}

Attempt<Device*> start_gpu(int choice) {
  auto& search = immortal<Search>();
  std::string refusal = look(search, true);
  Backend* backend = search.found;
  return backend == nullptr ? Attempt<Device*>::refused(std::move(refusal))
                            : backend->start(choice);
}

}  // namespace convoy::gpu
