"""Gives a PyTorch without CUDA as much of a GPU as the back end uses, over the emulator's driver.

A tensor on the GPU is a CPU tensor that lies in device memory, which faults if PyTorch touches it.
Work in a stream runs only when the host waits for it, so a missing wait gives stale data.
"""

import ctypes
import threading
from contextlib import contextmanager, nullcontext

import torch

GPU = torch.device("cuda", 0)
NON_BLOCKING = 1
LEGACY = 1
NOT_READY = 600
driver = ctypes.CDLL("libcuda.so.1")
context = ctypes.c_void_p()
allocations = set()
current = threading.local()


def ask(name, *arguments):
    driver.cuCtxSetCurrent(context)
    words = [ctypes.c_uint64(x) if isinstance(x, int) else x for x in arguments]
    status = getattr(driver, name)(*words)
    assert status in (0, NOT_READY), f"{name} failed with {status}"
    return status == 0


def make(name, *arguments):
    handle = ctypes.c_uint64()
    ask(name, ctypes.byref(handle), *arguments)
    return handle.value


class Event:
    def __init__(self, stream):
        self.handle = make("cuEventCreate", 0)
        ask("cuEventRecord", self.handle, stream.cuda_stream)

    def query(self):
        return ask("cuEventQuery", self.handle)


class Stream:
    def __init__(self, device=None, handle=None):
        self.cuda_stream = make("cuStreamCreate", NON_BLOCKING) if handle is None else handle

    def record_event(self):
        return Event(self)

    def wait_event(self, event):
        ask("cuStreamWaitEvent", self.cuda_stream, event.handle, 0)

    def wait_stream(self, other):
        self.wait_event(Event(other))

    def synchronize(self):
        ask("cuStreamSynchronize", self.cuda_stream)


def current_stream(device=None):
    return getattr(current, "stream", None) or Stream(handle=LEGACY)


@contextmanager
def stream(chosen):
    before, current.stream = current_stream(), chosen
    try:
        yield
    finally:
        current.stream = before


def is_on_gpu(tensor):
    return tensor.layout == torch.strided and tensor.untyped_storage().data_ptr() in allocations


def allocate(count, dtype):
    size = max(count, 1) * dtype.itemsize
    address = make("cuMemAlloc_v2", size)
    allocations.add(address)
    return torch.frombuffer((ctypes.c_char * size).from_address(address), dtype=dtype)[:count]


@contextmanager
def on_host(tensor, writes):
    """In place of a kernel. It waits for the current stream, and no other."""
    if not is_on_gpu(tensor):
        yield tensor
        return
    theirs = tensor.untyped_storage()
    flat = torch.empty(theirs.nbytes() // tensor.itemsize, dtype=tensor.dtype)

    def copy(to, source):
        ask("cuMemcpyAsync", to.data_ptr(), source.data_ptr(), flat.nbytes, now.cuda_stream)
        now.synchronize()

    now = current_stream()
    copy(flat, theirs)
    yield flat.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())
    if writes:
        copy(theirs, flat)


def in_place(name):
    plain = getattr(torch.Tensor, name)

    def emulated(tensor, other, **options):
        if tensor.numel() == 0:
            pass
        elif not torch.is_tensor(other):
            with on_host(tensor, True) as mirror:
                plain(mirror, other, **options)
        elif all(is_on_gpu(x) and x.is_contiguous() for x in (tensor, other)) and name == "copy_":
            now = current_stream().cuda_stream
            ask("cuMemcpyAsync", tensor.data_ptr(), other.data_ptr(), tensor.nbytes, now)
        else:
            with on_host(tensor, True) as mirror, on_host(other, False) as source:
                plain(mirror, source, **options)
        return tensor

    setattr(torch.Tensor, name, emulated)


def install(rank):
    driver.cuInit(0)
    count = ctypes.c_int()
    driver.cuDeviceGetCount(ctypes.byref(count))
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), rank % count.value)
    for name in ("copy_", "mul_", "div_"):
        in_place(name)
    device, new_empty = torch.Tensor.device, torch.Tensor.new_empty
    torch.Tensor.device = property(lambda x: GPU if is_on_gpu(x) else device.__get__(x))
    torch.Tensor.new_empty = lambda x, n: allocate(n, x.dtype) if is_on_gpu(x) else new_empty(x, n)
    torch.Tensor.record_stream = lambda tensor, user: None
    torch.Tensor.cuda = lambda x: allocate(x.numel(), x.dtype).view(x.shape).copy_(x)
    torch.Tensor.cpu = lambda x: torch.empty(x.shape, dtype=x.dtype).copy_(x)
    torch.cuda.Stream, torch.cuda.stream, torch.cuda.current_stream = Stream, stream, current_stream
    torch.cuda.device = nullcontext
