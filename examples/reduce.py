"""Sums device buffers with mpi4py, which finds them through __cuda_array_interface__.

    mpirun -n 4 -x LD_PRELOAD=libconvoy.so python3 examples/reduce.py

CuPy, Numba and PyTorch arrays offer the same interface. This one is made from the CUDA driver
alone, so that the example needs nothing else.
"""

import ctypes
import sys
from array import array

from mpi4py import MPI

COUNT = 1 << 18
driver = ctypes.CDLL("libcuda.so.1")


def cuda(name: str, *arguments: object) -> None:
    status = getattr(driver, name)(*arguments)
    if status != 0:
        sys.exit(f"{name} failed with CUDA error {status}")


def use_gpu(rank: int) -> None:
    count, gpu, context = ctypes.c_int(), ctypes.c_int(), ctypes.c_void_p()
    cuda("cuInit", 0)
    cuda("cuDeviceGetCount", ctypes.byref(count))
    cuda("cuDeviceGet", ctypes.byref(gpu), rank % count.value)
    cuda("cuDevicePrimaryCtxRetain", ctypes.byref(context), gpu)
    cuda("cuCtxSetCurrent", context)


class DeviceFloats:
    def __init__(self, value: float) -> None:
        self.host = array("f", [value]) * COUNT
        self.size = ctypes.c_size_t(COUNT * self.host.itemsize)
        self.address = ctypes.c_uint64()
        cuda("cuMemAlloc_v2", ctypes.byref(self.address), self.size)
        cuda("cuMemcpyHtoD_v2", self.address, self.host_address(), self.size)
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": (COUNT,),
            "typestr": "<f4",
            "data": (self.address.value, False),
        }

    def host_address(self) -> ctypes.c_void_p:
        return ctypes.c_void_p(self.host.buffer_info()[0])

    def values(self) -> set[float]:
        cuda("cuMemcpyDtoH_v2", self.host_address(), self.address, self.size)
        return set(self.host)


def main() -> None:
    comm = MPI.COMM_WORLD
    use_gpu(comm.rank)
    mine, total = DeviceFloats(comm.rank + 1), DeviceFloats(0)
    comm.Allreduce(mine, total)
    comm.Iallreduce(MPI.IN_PLACE, total).Wait()
    comm.Sendrecv(total, (comm.rank + 1) % comm.size, recvbuf=mine)

    expected = comm.size * comm.size * (comm.size + 1) / 2
    if mine.values() != {expected}:
        sys.exit(f"rank {comm.rank} has {mine.values()}, not {expected}")
    if comm.rank == 0:
        print(f"every element is {expected}, as it should be")


if __name__ == "__main__":
    main()
