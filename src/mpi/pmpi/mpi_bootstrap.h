#pragma once

#include "bootstrap/bootstrap.h"
#include "mpi/pmpi/real.h"

namespace convoy::mpi {

// Over the MPI underneath.
class MpiBootstrap final : public Bootstrap {
 public:
  MpiBootstrap(MPI_Comm comm, Waiter& waiter);

  std::unique_ptr<Bootstrap> with(Waiter& other) const override {
    return std::make_unique<MpiBootstrap>(comm_, other);
  }
  void combine_words(Fold fold, int64_t* words, size_t count) const override;

 private:
  void gather_in_place(void* all, int bytes_each) const override;
  void run_in_place(void* data, size_t bytes, FunctionRef<int(char*, MPI_Request*)> start) const;

  MPI_Comm comm_;
};

}  // namespace convoy::mpi
