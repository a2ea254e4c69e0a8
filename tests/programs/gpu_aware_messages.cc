// Makes the MPI underneath take device memory in MPI_Isend and MPI_Irecv, and only with its GPU
// current. TEST_SPOIL=1 changes a byte of what lands in a GPU.
#include <dlfcn.h>
#include <mpi.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <vector>

#include "tests/emulator/control.h"

#define NEXT(name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))
#define EMULATOR(name) \
  reinterpret_cast<decltype(&(name))>(dlsym(dlopen("libcuda.so.1", RTLD_LAZY), #name))

extern "C" int cuPointerGetAttribute(void* value, int attribute, const void* address);

namespace {

struct Bounce {
  std::vector<char> bytes;
  void* destination;
};
std::map<MPI_Request, Bounce> pending;

// Other device memory goes on to MPI, where the emulator ends the process.
bool is_on_gpu(const void* buffer, int count, MPI_Datatype type) {
  if (type != MPI_BYTE || count == 0 || !EMULATOR(emulator_is_on_current_gpu)(buffer, count))
    return false;
  constexpr int kMemoryType = 2;
  constexpr unsigned kDevice = 2;
  unsigned kind = 0;
  EMULATOR(cuPointerGetAttribute)(&kind, kMemoryType, buffer);
  return kind == kDevice;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// By this, Convoy knows the MPI's library.
int PMPI_Comm_rank(MPI_Comm comm, int* rank) { return NEXT(PMPI_Comm_rank)(comm, rank); }

int MPIX_Query_cuda_support() {
  if (auto* is_on = static_cast<bool*>(dlsym(RTLD_DEFAULT, "opal_cuda_support"))) *is_on = true;
  return 1;
}

int PMPI_Isend(const void* buffer, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm,
               MPI_Request* request) {
  if (!is_on_gpu(buffer, count, type))
    return NEXT(PMPI_Isend)(buffer, count, type, rank, tag, comm, request);
  Bounce bounce{std::vector<char>(count), nullptr};
  EMULATOR(emulator_copy)(bounce.bytes.data(), buffer, count);
  const int result = NEXT(PMPI_Isend)(bounce.bytes.data(), count, type, rank, tag, comm, request);
  pending[*request] = std::move(bounce);
  return result;
}

int PMPI_Irecv(void* buffer, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm,
               MPI_Request* request) {
  if (!is_on_gpu(buffer, count, type))
    return NEXT(PMPI_Irecv)(buffer, count, type, rank, tag, comm, request);
  Bounce bounce{std::vector<char>(count), buffer};
  const int result = NEXT(PMPI_Irecv)(bounce.bytes.data(), count, type, rank, tag, comm, request);
  pending[*request] = std::move(bounce);
  return result;
}

int PMPI_Test(MPI_Request* request, int* done, MPI_Status* status) {
  const auto found = pending.find(*request);
  const int result = NEXT(PMPI_Test)(request, done, status);
  if (*done == 0 || found == pending.end()) return result;
  auto& [bytes, destination] = found->second;
  if (destination != nullptr) {
    if (!EMULATOR(emulator_is_on_current_gpu)(destination, bytes.size())) {
      std::fputs("a receive is completed without its GPU current\n", stderr);
      std::abort();
    }
    if (std::getenv("TEST_SPOIL") != nullptr) ++bytes.back();
    EMULATOR(emulator_copy)(destination, bytes.data(), bytes.size());
  }
  pending.erase(found);
  return result;
}

decltype(PMPI_Isend) MPI_Isend __attribute__((alias("PMPI_Isend")));
decltype(PMPI_Irecv) MPI_Irecv __attribute__((alias("PMPI_Irecv")));
decltype(PMPI_Test) MPI_Test __attribute__((alias("PMPI_Test")));
}
#pragma GCC visibility pop
