#include "mpi/route/host_fast_path.h"

#include "mpi/datatype/faulty_ops.h"

namespace convoy::mpi {

HostFastPath::Gate HostFastPath::gate_{};

void HostFastPath::open() { gate_ = {true, settings().host, settings().threshold}; }
void HostFastPath::close() { gate_.open = false; }

bool HostFastPath::is_sound(const Datatype& type, MPI_Op op) {
  return !type.is_half() && sound_op(op, type.handle()) == op;
}

}  // namespace convoy::mpi
