// Uses libc alone, since the shim is loaded into every process of a job, MPI or not.
#include "shim/binding.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

#include "config.h"

namespace convoy::shim {

Targets targets;

namespace {

Connection connection;
char own_folder[PATH_MAX];

Dl_info object_of(const void* address) {
  Dl_info info{};
  dladdr(address, &info);
  return info;
}

// At load time, because the path may be relative and the program may change directory.
__attribute__((constructor)) void find_own_folder() {
  if (own_folder[0] != '\0' || realpath(object_of(&targets).dli_fname, own_folder) == nullptr)
    return;
  *std::strrchr(own_folder, '/') = '\0';
}

// Copies the name of the loaded object with this index, and returns whether there is one.
bool name_of_object(int index, char (&name)[PATH_MAX]) {
  struct Query {
    int skip;
    char* name;
  } query{index, name};
  const auto visit = [](dl_phdr_info* info, size_t, void* data) {
    auto& wanted = *static_cast<Query*>(data);
    if (wanted.skip-- > 0) return 0;
    std::snprintf(wanted.name, PATH_MAX, "%s", info->dlpi_name);
    return 1;
  };
  return dl_iterate_phdr(visit, &query) != 0;
}

// An MPI that was opened RTLD_LOCAL becomes global, for the core to link to.
void* open_mpi_library() {
  void* landmark = dlsym(RTLD_NEXT, kLandmark);
  char name[PATH_MAX];
  for (int index = 0; landmark == nullptr && name_of_object(index, name); ++index) {
    void* object = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    if (object == nullptr) continue;
    landmark = dlsym(object, kLandmark);
    dlclose(object);
  }
  if (landmark == nullptr) return nullptr;
  return dlopen(object_of(landmark).dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
}

const char* family_of(void* mpi) {
  // First, since such a library may show its own symbols too. The others answer -1.
  int major = -1;
  int minor = -1;
  if (auto* ask = reinterpret_cast<int (*)(int*, int*)>(dlsym(mpi, "PMPI_Abi_get_version")))
    ask(&major, &minor);
  if (major > 0) return major == 1 ? "abi" : nullptr;
  if (dlsym(mpi, "ompi_mpi_comm_world") != nullptr) return "openmpi";
  // Part of the ABI that MPICH shares with Intel MPI, MVAPICH and Cray's.
  if (dlsym(mpi, "MPIR_Dup_fn") != nullptr) return "mpich";
  return nullptr;
}

// Returns why there is no core, or null.
const char* load_core(void* mpi) {
  const char* family = family_of(mpi);
  if (family == nullptr)
    return "this MPI has neither Open MPI's ABI, nor MPICH's, nor version 1 of the standard one";
  find_own_folder();
  char path[PATH_MAX + 32];
  std::snprintf(path, sizeof path, "%s/libconvoy-%s.so", own_folder, family);
  void* core = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
  if (core == nullptr) return dlerror();
  auto* connect = reinterpret_cast<Connect*>(dlsym(core, kConnectSymbol));
  if (connect == nullptr || !connect(PACKAGE_VERSION, &connection)) {
    return "libconvoy.so and the core beside it are of different versions";
  }
  return nullptr;
}

// Before MPI runs, only the launcher can tell. Without one, every process speaks.
bool is_first_rank() {
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
    if (const char* rank = std::getenv(name)) return std::strcmp(rank, "0") == 0;
  }
  return true;
}

// A program that has been told that its MPI is GPU-aware would otherwise just crash.
__attribute__((constructor)) void warn_if_behind_mpi() {
  void* landmark = dlsym(RTLD_DEFAULT, kLandmark);
  void* first = dlsym(RTLD_DEFAULT, "PMPI_Init");
  dlerror();
  if (landmark == nullptr || object_of(landmark).dli_fbase != object_of(first).dli_fbase ||
      !is_first_rank())
    return;
  std::fputs(
      "convoy: the MPI library comes before libconvoy.so, so Convoy sees no call. Link Convoy"
      " first, or use convoy-run.\n",
      stderr);
}

int answer_no() { return 0; }

Entry find_real(void* mpi, Function function) {
  void* entry = dlsym(mpi, kProfilingNames[function]);
  if (entry != nullptr || function < kXQuery_cuda_support || function > kXQuery_hip_support)
    return reinterpret_cast<Entry>(entry);
  // Open MPI's queries have no profiling name.
  entry = dlsym(RTLD_NEXT, kProfilingNames[function] + 1);
  if (entry == nullptr) entry = dlsym(mpi, kProfilingNames[function] + 1);
  return entry != nullptr ? reinterpret_cast<Entry>(entry) : reinterpret_cast<Entry>(answer_no);
}

pthread_once_t once = PTHREAD_ONCE_INIT;

void bind_all() {
  void* mpi = open_mpi_library();
  if (mpi == nullptr) return;
  for (int i = 0; i < kFunctions; ++i) {
    connection.served[i] = connection.real[i] = find_real(mpi, static_cast<Function>(i));
  }
  connection.after_call = &targets.after_call;
  targets.calls = &targets.own_calls;
  connection.calls = &targets.calls;
  if (const char* trouble = load_core(mpi); trouble != nullptr && is_first_rank()) {
    std::fprintf(stderr, "convoy: passing every call to MPI unchanged: %s\n", trouble);
  }

  targets.api = connection.api;
  for (int i = 0; i < kFunctions; ++i) {
    // An MPI may be made of several libraries.
    void* own = dlsym(mpi, kProfilingNames[i]);
    const void* mpi_base = object_of(own != nullptr ? own : dlsym(mpi, kLandmark)).dli_fbase;
    // A profiling tool that comes after the shim gets the call first, and hands it back through
    // PMPI_. So in either order, a tool sees the program's calls once and none of Convoy's.
    void* next = dlsym(RTLD_NEXT, kProfilingNames[i] + 1);
    const bool tool = next != nullptr && object_of(next).dli_fbase != mpi_base;
    __atomic_store_n(&targets.pmpi[i], connection.served[i], __ATOMIC_RELEASE);
    __atomic_store_n(&targets.mpi[i], tool ? reinterpret_cast<Entry>(next) : connection.served[i],
                     __ATOMIC_RELEASE);
  }
  dlerror();
}

}  // namespace

Entry bind(const Entry& target) {
  pthread_once(&once, bind_all);
  if (target != nullptr) return target;
  const bool profiling = &target >= targets.pmpi;
  const char* name = profiling ? kProfilingNames[&target - targets.pmpi]
                               : kProfilingNames[&target - targets.mpi] + 1;
  std::fprintf(stderr, "convoy: the program called %s, which no loaded MPI library has\n", name);
  std::abort();
}

const Api& bind_api(const char* name) {
  pthread_once(&once, bind_all);
  if (targets.api.handle_of != nullptr) return targets.api;
  std::fprintf(stderr, "convoy: the program used %s, but Convoy does not serve its MPI\n", name);
  std::abort();
}

}  // namespace convoy::shim
