// Memory that a program has from the HSA runtime, as under OpenMP offload, and not from HIP.
#include <dlfcn.h>

#include "tests/mpi/harness.h"

namespace test {
namespace {

template <class... Arguments>
void hsa(const char* name, Arguments... arguments) {
  static void* const library = dlopen("libhsa-runtime64.so.1", RTLD_NOW);
  require_success(reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...),
                  name);
}

using Offload = MpiTest;

// The launcher may have HIP loaded first. On the emulator, a pool is a GPU's ordinal plus 1.
TEST_F(Offload, MemoryIsServedOnItsOwnGpu) {
  if (env_number("TEST_WITH_HIP", 0) != 0) use_gpu(0);
  hsa("hsa_init");
  std::vector values(size_t{1} << 20U, rank + 1);
  const auto hip_is_loaded = [] {
    return dlopen("libamdhip64.so", RTLD_LAZY | RTLD_NOLOAD) != nullptr;
  };
  MPI_Bcast(values.data(), 1, MPI_INT, 0, MPI_COMM_SELF);
  EXPECT_EQ(hip_is_loaded(), env_number("TEST_WITH_HIP", 0) != 0);

  int* buffer = nullptr;
  hsa("hsa_amd_memory_pool_allocate", uint64_t{3}, kLarge * sizeof(int), 0U, &buffer);
  hsa("hsa_memory_copy", buffer, values.data(), kLarge * sizeof(int));
  MPI_Allreduce(MPI_IN_PLACE, buffer, kLarge, MPI_INT, MPI_SUM, comm);
  EXPECT_ENGINE();
  MPI_Allreduce(MPI_IN_PLACE, buffer, 1, MPI_INT, MPI_MAX, comm);
  EXPECT_EQ(last_route(), "stage: small");
  values.resize(kLarge);
  hsa("hsa_memory_copy", values.data(), buffer, kLarge * sizeof(int));
  EXPECT_TRUE(same(values, std::vector(kLarge, size * (size + 1) / 2)));
}

}  // namespace
}  // namespace test
