// convoy-bench itself is linked to no MPI. It loads that of its launcher, and the benchmark that
// was built for that family.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "config.h"
#include "tools/arguments.h"
#include "tools/bench/launch/entry.h"

extern "C" const char* convoy_last_route();

namespace convoy::bench {
namespace {

namespace fs = std::filesystem;

struct Family {
  const char* name;
  const char* title;
  std::vector<const char*> files;
  std::string built_against;
};

Family family_of_launcher() {
  Family open_mpi{"openmpi", "Open MPI", {"libmpi.so.40"}, CONVOY_OPENMPI_LIBRARY};
  Family mpich{"mpich", "MPICH's family", {"libmpi.so.12", "libmpich.so.12"}, CONVOY_MPICH_LIBRARY};
  if (std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr) return open_mpi;
  if (std::getenv("MPI_LOCALNRANKS") != nullptr || std::getenv("PALS_RANKID") != nullptr)
    return mpich;
  // Slurm starts either. Open MPI cannot be started through PMI alone.
  const bool only_pmi = std::getenv("PMI_RANK") != nullptr && std::getenv("PMIX_RANK") == nullptr;
  const bool takes_mpich =
      only_pmi ? !mpich.built_against.empty() : mpich.built_against == CONVOY_MPI_LIBRARY;
  return takes_mpich ? mpich : open_mpi;
}

// Where the nearest launcher or daemon among this process's ancestors is installed.
fs::path prefix_of_launcher() {
  for (pid_t ancestor = getppid(); ancestor > 0;) {
    const fs::path folder = text("/proc/", ancestor);
    std::error_code unreadable;
    const fs::path program = fs::read_symlink(folder / "exe", unreadable);
    for (const char* start : {"orte", "prte", "hydra_", "mpiexec", "mpirun"}) {
      if (program.filename().string().rfind(start, 0) == 0)
        return program.parent_path().parent_path();
    }
    std::ifstream status(folder / "status");
    for (std::string word; status >> word && word != "PPid:";) {
    }
    if (!(status >> ancestor)) break;
  }
  return {};
}

std::string find_mpi(const Family& family) {
  std::vector<fs::path> folders;
  if (const fs::path prefix = prefix_of_launcher(); !prefix.empty())
    folders = {prefix / "lib", prefix / "lib64", prefix / "lib" / CONVOY_MULTIARCH};
  const char* library_path = std::getenv("LD_LIBRARY_PATH");
  std::istringstream entries(library_path != nullptr ? library_path : "");
  for (std::string entry; std::getline(entries, entry, ':');) folders.emplace_back(entry);
  for (const fs::path& folder : folders) {
    for (const char* file : family.files) {
      if (std::error_code unreadable; fs::exists(folder / file, unreadable)) return folder / file;
    }
  }
  return family.built_against;
}

int launch(int argc, char** argv) {
  const Family family = family_of_launcher();
  if (family.built_against.empty())
    fail("its launcher is of ", family.title,
         ", which this Convoy was not built for; add that mpicc to MPICC, and configure again");
  if (dlopen(find_mpi(family).c_str(), RTLD_LAZY | RTLD_GLOBAL) == nullptr) fail(dlerror());
  Dl_info shim{};
  dladdr(reinterpret_cast<void*>(&convoy_last_route), &shim);
  const fs::path module =
      fs::canonical(shim.dli_fname).parent_path() / text("libconvoy-bench-", family.name, ".so");
  void* benchmark = dlopen(module.c_str(), RTLD_LAZY);
  void* entry = benchmark != nullptr ? dlsym(benchmark, "convoy_bench_main") : nullptr;
  if (entry == nullptr) fail(dlerror());
  return reinterpret_cast<decltype(&convoy_bench_main)>(entry)(argc, argv);
}

}  // namespace
}  // namespace convoy::bench

int main(int argc, char** argv) {
  try {
    return convoy::bench::launch(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "convoy-bench: %s\n", error.what());
    return convoy::tools::kBadUsage;
  }
}
