#pragma once

#include "mpi/staging/staging.h"

namespace convoy::mpi {

// Downloads the short messages of one call in one launch. While this lives, their own downloads
// then have nothing to copy.
class JointDownload {
 public:
  JointDownload() = default;
  ~JointDownload();
  JointDownload(const JointDownload&) = delete;
  JointDownload& operator=(const JointDownload&) = delete;

  // It leaves out one that a kernel cannot copy, or that has another GPU or stream than the first.
  void add(Staging& staging);
  // It leaves a lone one to its own download.
  void run(Waiter& waiter);

 private:
  std::vector<Staging*> members_;
  gpu::Work work_;
};

}  // namespace convoy::mpi
