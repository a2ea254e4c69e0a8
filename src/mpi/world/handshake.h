#pragma once

#include <mpi.h>

#include <cstdint>

namespace convoy::mpi {

// Of any rank.
struct Wishes {
  bool report_as_text;
  bool report_as_json;
  bool gpus;
  bool is_component;  // and so sees no message of the program's

  bool any_report() const { return report_as_text || report_as_json; }
};

// The one exchange among all ranks of the job as Convoy starts, disabled ones included. If a
// setting is bad, or versions or settings differ, it says so once and ends the job.
Wishes shake_hands(MPI_Comm job, bool has_gpu_runtime, bool is_component);

// Gives every rank the most of each word. If some rank lacks Convoy, it says so and ends the job.
void combine_warily(MPI_Comm comm, int64_t* words, int count);

}  // namespace convoy::mpi
