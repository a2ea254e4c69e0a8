#pragma once

namespace convoy::mpi {

// Of any rank.
struct Wishes {
  bool report_as_text;
  bool report_as_json;
  bool gpus;
  bool is_component;  // and so sees no message of the program's

  bool any_report() const { return report_as_text || report_as_json; }
};

// The one exchange among all ranks in MPI_Init, disabled ones included. If a setting is bad, or
// versions or settings differ, it says so once and ends the job.
Wishes shake_hands(bool has_gpu_runtime, bool is_component);

}  // namespace convoy::mpi
