// A stand-in for libccl.so.2 on Intel GPUs, and for the plug-in that makes its queues. A call's
// work is done only once its queue has been polled a few times. Only for all ranks of the world.
#include <dlfcn.h>
#include <mpi.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <utility>
#include <vector>

#include "gpu/ccl/sycl_plugin.h"
#include "tests/emulator/control.h"

namespace {

struct UniqueId {
  std::array<char, 4096> bytes;
};

struct Queue {
  uint32_t device;
  std::function<void()> work{};
  int polls = 0;
};

struct Comm {
  MPI_Comm mpi;
  uint32_t device;
  int ranks;
  int rank;
};

int communicators = 0;
thread_local uint32_t set_device = UINT32_MAX;

void require(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "oneCCL's stand-in: %s\n", rule);
  std::abort();
}

void copy(void* to, const void* from, size_t bytes) {
  static void* const driver = dlopen("libze_intel_gpu.so.1", RTLD_LAZY);
  reinterpret_cast<decltype(&emulator_copy)>(dlsym(driver, "emulator_copy"))(to, from, bytes);
}

struct Elements {
  Elements(size_t number, int ccl_type)
      : count(static_cast<int>(number)),
        type(std::array{MPI_INT8_T, MPI_UINT8_T, MPI_INT32_T, MPI_UINT32_T, MPI_INT64_T,
                        MPI_UINT64_T, MPI_DATATYPE_NULL, MPI_FLOAT, MPI_DOUBLE}
                 .at(ccl_type)) {
    int size = 0;
    MPI_Type_size(type, &size);
    bytes = number * size;
  }

  int count;
  MPI_Datatype type;
  size_t bytes;
};

MPI_Op op_of(int op) { return std::array{MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN}.at(op); }

// The input must be there at once, as nothing orders the queue after Convoy's own work.
int enqueue(const void* from, size_t in, void* to, size_t out, const Comm& comm, Queue* queue,
            const std::function<void(char*, char*)>& call) {
  require(queue != nullptr && queue->device == comm.device,
          "the queue is not of the device that was set");
  require(!queue->work, "a call comes before the last one was seen to end");
  std::vector<char> input(in);
  copy(input.data(), from, in);
  queue->work = [=]() mutable {
    std::vector<char> output(out);
    call(input.data(), output.data());
    copy(to, output.data(), out);
  };
  return 0;
}

}  // namespace

const char* convoy_sycl_open(const unsigned char* uuid, bool /*urgent*/, void** queue,
                             uint32_t* index) {
  if (std::getenv("TEST_HIDE_DEVICE") != nullptr) return "SYCL does not show the buffer's device";
  *index = uuid[8] + uuid[15];
  *queue = new Queue{*index};
  return nullptr;
}

const char* convoy_sycl_poll(void* handle, bool* idle) {
  Queue& queue = *static_cast<Queue*>(handle);
  if (queue.work && ++queue.polls % 3 == 0) std::exchange(queue.work, {})();
  *idle = !queue.work;
  return nullptr;
}

void convoy_sycl_close(void* queue) { delete static_cast<Queue*>(queue); }

#pragma GCC visibility push(default)
extern "C" {

int emulator_ccl_communicators() { return communicators; }

int onecclGetVersion(int* version) {
  *version = 20220200;
  return 0;
}
const char* onecclGetErrorString(int /*result*/) { return "an error of the stand-in"; }
int onecclGetUniqueId(UniqueId* /*id*/) { return 0; }
int onecclSetDevice(uint32_t index) {
  set_device = index;
  return 0;
}

int onecclCommInitRank(Comm** made, size_t ranks, UniqueId /*id*/, int rank) {
  require(set_device != UINT32_MAX, "no device was set");
  ++communicators;
  *made = new Comm{MPI_COMM_NULL, set_device, static_cast<int>(ranks), rank};
  return MPI_Comm_dup(MPI_COMM_WORLD, &(*made)->mpi);
}

int onecclCommDestroy(Comm* comm) {
  MPI_Comm_free(&comm->mpi);
  delete comm;
  --communicators;
  return 0;
}

int onecclAllReduce(void* from, void* to, size_t count, int type, int op, Comm* comm,
                    Queue* queue) {
  const Elements e(count, type);
  return enqueue(from, e.bytes, to, e.bytes, *comm, queue, [=](char* in, char* out) {
    MPI_Allreduce(in, out, e.count, e.type, op_of(op), comm->mpi);
  });
}

int onecclReduce(void* from, void* to, size_t count, int type, int op, int root, Comm* comm,
                 Queue* queue) {
  const Elements e(count, type);
  return enqueue(from, e.bytes, to, comm->rank == root ? e.bytes : 0, *comm, queue,
                 [=](char* in, char* out) {
                   MPI_Reduce(in, out, e.count, e.type, op_of(op), root, comm->mpi);
                 });
}

int onecclReduceScatter(void* from, void* to, size_t count, int type, int op, Comm* comm,
                        Queue* queue) {
  const Elements e(count, type);
  return enqueue(from, comm->ranks * e.bytes, to, e.bytes, *comm, queue, [=](char* in, char* out) {
    MPI_Reduce_scatter_block(in, out, e.count, e.type, op_of(op), comm->mpi);
  });
}

int onecclBroadcast(void* from, void* to, size_t count, int type, int root, Comm* comm,
                    Queue* queue) {
  const Elements e(count, type);
  const bool is_root = comm->rank == root;
  return enqueue(from, is_root ? e.bytes : 0, to, is_root ? 0 : e.bytes, *comm, queue,
                 [=](char* in, char* out) {
                   MPI_Bcast(is_root ? in : out, e.count, e.type, root, comm->mpi);
                 });
}

int onecclAllGather(void* from, void* to, size_t count, int type, Comm* comm, Queue* queue) {
  const Elements e(count, type);
  return enqueue(from, e.bytes, to, comm->ranks * e.bytes, *comm, queue, [=](char* in, char* out) {
    MPI_Allgather(in, e.count, e.type, out, e.count, e.type, comm->mpi);
  });
}
}
#pragma GCC visibility pop
