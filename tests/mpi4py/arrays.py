"""Arrays in GPU memory, as a back end for mpi4py's tests.

Each keeps a numpy array through which the tests read and write it. Only MPI gets the GPU's copy.
"""

import ctypes
import random

import numpy


class DriverMemory:
    """From CUDA's driver API, which the emulator has too."""

    typecodes = None  # all

    @classmethod
    def start(cls, rank):
        cls.driver = ctypes.CDLL("libcuda.so.1")
        count, gpu, context = ctypes.c_int(), ctypes.c_int(), ctypes.c_void_p()
        cls.call("cuInit", 0)
        cls.call("cuDeviceGetCount", ctypes.byref(count))
        cls.call("cuDeviceGet", ctypes.byref(gpu), rank % count.value)
        cls.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), gpu)
        cls.call("cuCtxSetCurrent", context)

    @classmethod
    def call(cls, name, *arguments):
        if error := getattr(cls.driver, name)(*arguments):
            raise RuntimeError(f"{name} gave {error}")

    def __init__(self, like):
        self.pointer, self.bytes = ctypes.c_void_p(), ctypes.c_size_t(like.nbytes)
        if like.nbytes:
            self.call("cuMemAlloc_v2", ctypes.byref(self.pointer), self.bytes)
        self.address = self.pointer.value or 0
        self.__cuda_array_interface__ = {**like.__array_interface__, "data": (self.address, False)}

    def __del__(self, legacy_stream=ctypes.c_void_p(1)):  # noqa: B008
        if self.address:
            self.driver.cuStreamSynchronize(legacy_stream)
            self.driver.cuMemFree_v2(self.pointer)

    def for_mpi(self):
        return self

    # This may return before the data is there, so MPI has to wait for the default stream.
    def upload(self, host):
        if self.address:
            self.call(
                "cuMemcpyHtoD_v2", self.pointer, ctypes.c_void_p(host.ctypes.data), self.bytes
            )

    def download(self, host):
        if self.address:
            self.call(
                "cuMemcpyDtoH_v2", ctypes.c_void_p(host.ctypes.data), self.pointer, self.bytes
            )


class CupyMemory:
    typecodes = "?bhilqBHILQfdFD"

    @classmethod
    def start(cls, rank):
        import cupy

        cls.cupy = cupy
        cupy.cuda.Device(rank % cupy.cuda.runtime.getDeviceCount()).use()

    def __init__(self, like):
        self.array = self.cupy.empty(like.shape, like.dtype)
        self.address = self.array.data.ptr

    def for_mpi(self):
        return self.array

    def upload(self, host):
        self.array.set(host)

    def download(self, host):
        host[...] = self.array.get()


class TorchMemory:
    typecodes = "?bhilBfdFD"

    @classmethod
    def start(cls, rank):
        import torch

        cls.torch = torch
        torch.cuda.set_device(rank % torch.cuda.device_count())

    def __init__(self, like):
        self.tensor = self.torch.from_numpy(like).cuda()
        self.address = self.tensor.data_ptr()

    def for_mpi(self):
        return self.tensor

    def upload(self, host):
        self.tensor.copy_(self.torch.from_numpy(host))

    def download(self, host):
        host[...] = self.tensor.cpu().numpy()


KINDS = {"driver": DriverMemory, "cupy": CupyMemory, "torch": TorchMemory}


class View:
    """Reads and writes a GPU's array through part(host), a view of its numpy twin."""

    def __init__(self, memory, host, part):
        self.memory, self.host, self.part = memory, host, part
        self.dtype, self.itemsize, self.size = host.dtype, host.itemsize, host.size

    # What mpi4py asks of a buffer, the GPU's array answers.
    def __getattr__(self, name):
        if name not in ("__cuda_array_interface__", "__dlpack__", "__dlpack_device__"):
            raise AttributeError(name)
        return getattr(self.memory.for_mpi(), name)

    def fetch(self):
        self.memory.download(self.host)
        return self.part(self.host)

    def __len__(self):
        return len(self.part(self.host))

    def __iter__(self):
        return iter(self.fetch().copy())

    def __array__(self, dtype=None, copy=None):
        return numpy.array(self.fetch(), dtype)

    def __getitem__(self, index):
        return self.fetch()[index].copy()

    def __setitem__(self, index, value):
        self.fetch()[index] = value
        self.memory.upload(self.host)

    @property
    def flat(self):
        return View(self.memory, self.host, numpy.ravel)


def install(arrayimpl, kind, rank, mixed):
    """Makes it the only back end. If `mixed`, each rank leaves half its arrays on the host."""
    memory_kind = KINDS[kind]
    memory_kind.start(rank)
    chance = random.Random(rank)

    class GpuArray(arrayimpl.ArrayNumPy):
        backend = kind
        TypeMap = {
            code: datatype
            for code, datatype in arrayimpl.ArrayNumPy.TypeMap.items()
            if code in (memory_kind.typecodes or code)
        }

        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            self.memory = None
            if mixed and chance.random() < 0.5:
                return
            self.memory = memory_kind(self.array)
            self.memory.upload(self.array)
            self.array = View(self.memory, self.array, lambda whole: whole)

        def __iter__(self):
            return iter(self.array)

        def as_raw(self):
            return self.array

        @property
        def address(self):
            return self.memory.address if self.memory else super().address

    arrayimpl.ArrayBackends[:] = [GpuArray]
    # It would otherwise allocate on the GPU for every number that is compared.
    arrayimpl.scalar = lambda value: arrayimpl.ArrayNumPy(value, arrayimpl.loop.typecode, 1)[0]
