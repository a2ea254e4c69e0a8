// A stand-in for libccl.so.2 that does as oneCCL does with its MPI transport: it makes a
// communicator of its own in the caller's thread, and uses that from another. Only for ints on all
// ranks of the world.
#include <mpi.h>

#include <array>
#include <thread>

namespace {

constexpr int kLacking = 12;

struct UniqueId {
  std::array<char, 4096> bytes;
};

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int onecclGetVersion(int* version) {
  *version = 20220100;
  return 0;
}
const char* onecclGetErrorString(int /*result*/) { return "not implemented"; }
int onecclGetUniqueId(UniqueId* /*id*/) { return 0; }

int onecclCommInitRank(MPI_Comm** made, size_t /*ranks*/, UniqueId /*id*/, int /*rank*/) {
  std::array<int, 1 << 14> greeting{};
  MPI_Allreduce(MPI_IN_PLACE, greeting.data(), greeting.size(), MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  *made = new MPI_Comm;
  return MPI_Comm_dup(MPI_COMM_WORLD, *made);
}

int onecclCommDestroy(MPI_Comm* comm) {
  MPI_Comm_free(comm);
  delete comm;
  return 0;
}

int onecclAllReduce(void* from, void* to, size_t count, int /*type*/, int /*op*/, MPI_Comm* comm,
                    void* /*stream*/) {
  std::thread([&] {
    MPI_Allreduce(from == to ? MPI_IN_PLACE : from, to, static_cast<int>(count), MPI_INT, MPI_SUM,
                  *comm);
  }).join();
  return 0;
}

int onecclReduce() { return kLacking; }
int onecclReduceScatter() { return kLacking; }
int onecclBroadcast() { return kLacking; }
int onecclAllGather() { return kLacking; }
}
#pragma GCC visibility pop
