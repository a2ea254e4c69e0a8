"""Captures an Allreduce of mpi4py's in a CUDA graph, and replays it.

    mpirun -n 4 -x LD_PRELOAD=libconvoy.so python3 examples/enqueue.py

With CuPy, the stream's handle is stream.ptr, and with PyTorch, stream.cuda_stream.
"""

import ctypes
import sys

from mpi4py import MPI
from reduce import DeviceFloats, cuda, use_gpu

NON_BLOCKING = 1
REPLAYS = 3


def main() -> None:
    use_gpu(MPI.COMM_WORLD.rank)
    values = DeviceFloats(1)
    cuda("cuCtxSynchronize")
    stream, graph, replay = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    cuda("cuStreamCreate", ctypes.byref(stream), NON_BLOCKING)
    handle = stream.value or 0

    info = MPI.Info.Create()
    info.Set("convoy_stream", hex(handle))
    info.Set("convoy_enqueue", "true")
    comm = MPI.COMM_WORLD.Dup(info)
    info.Free()

    cuda("cuStreamBeginCapture_v2", stream, 0)
    comm.Allreduce(MPI.IN_PLACE, values)
    cuda("cuStreamEndCapture", stream, ctypes.byref(graph))
    cuda("cuGraphInstantiateWithFlags", ctypes.byref(replay), graph, ctypes.c_uint64())
    for _ in range(REPLAYS):
        cuda("cuGraphLaunch", replay, stream)
    cuda("cuStreamSynchronize", stream)

    expected = comm.size**REPLAYS
    if values.values() != {expected}:
        sys.exit(f"rank {comm.rank} has {values.values()}, not {expected}")
    if comm.rank == 0:
        print(f"every element is {expected}, as it should be")
    comm.Free()


if __name__ == "__main__":
    main()
