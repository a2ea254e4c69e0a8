// An MPI program in a library, for plugin_host.
#include <mpi.h>

#include <vector>

extern "C" __attribute__((visibility("default"))) int run_plugin() {
  MPI_Init(nullptr, nullptr);
  int ranks = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  std::vector<int> values(1 << 18, 1);
  MPI_Allreduce(MPI_IN_PLACE, values.data(), static_cast<int>(values.size()), MPI_INT, MPI_SUM,
                MPI_COMM_WORLD);
  MPI_Finalize();
  return values.back() == ranks ? 0 : 1;
}
