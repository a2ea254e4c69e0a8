#pragma once

#include "gpu/copier.h"
#include "mpi/call.h"

namespace convoy::mpi {

// Where a call's data lives.
struct Places {
  gpu::Place input;
  gpu::Place output;

  static Places survey(const Call& call) { return {call.input.survey(), call.output.survey()}; }
  gpu::Place together() const {
    gpu::Place both = input;
    both.include(output);
    return both;
  }
};

// Host stand-ins for a call's device buffers. They have the layout of the originals, so that MPI
// gets the very call that the program made, but for two pointers.
class Staging {
 public:
  // Copies the input down.
  Staging(const Arguments& arguments, const Call& call, const Places& places);

  const void* send() const { return send_.address; }
  void* receive() const { return displace(receive_.address, 0); }

  // Copies up the blocks that MPI wrote, and nothing between them.
  void write_back();

 private:
  struct Mirror {
    const void* address;
    Pool<gpu::HostBuffer>::Lease buffer;

    void stand_in(gpu::Device* device, const gpu::Span& span);
  };

  const Call& call_;
  Mirror send_;
  Mirror receive_;
  gpu::Copier copier_;  // last, so that it has finished before the buffers go
};

// For a buffer that the call does not touch. A GPU-aware MPI may still choose its way by the
// pointer, and so part company with the other ranks.
const void* without_device_pointer(const void* address);

}  // namespace convoy::mpi
