"""Collectives on GPU tensors, which run in a stream of their group's own."""

import math
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from mpi4py import MPI
from torch.futures import Future

from .._streams import duplicate, stream_key
from ._collective import Collective

Tensors = list[torch.Tensor]


class GroupStream:
    """Making it is collective."""

    def __init__(self, comm: MPI.Intracomm, device: torch.device, timeout: timedelta) -> None:
        self.device = device
        self.module: Any = torch.get_device_module(device)
        self.stream = self.module.Stream(device)
        # ROCm's tensors are of this type too. Convoy cannot follow the streams of Intel's GPUs.
        self._is_followed = device.type == "cuda"
        keys = {"convoy_timeout": str(math.ceil(min(timeout.total_seconds(), 1e6)))}
        if self._is_followed:
            keys |= {"convoy_stream": stream_key(self.stream), "convoy_enqueue": "all"}
        with self.module.device(device):
            # This also makes the GPU's context current on this thread.
            self.follow_program()
            self._comm = duplicate(comm, **keys)

    def follow_program(self) -> None:
        self.stream.wait_stream(self.module.current_stream(self.device))

    def run(
        self, describe: Callable[[], Collective], tensors: Tensors, outputs: Tensors
    ) -> dist.Work:
        self.follow_program()
        for tensor in tensors:
            tensor.record_stream(self.stream)
        with self.module.stream(self.stream):
            collective = describe()
            if not self._is_followed:
                self.stream.synchronize()
            for name, arguments in collective.calls:
                getattr(self._comm, name)(*arguments)
            for step in collective.afterwards:
                step()
            return StreamWork(self, outputs)

    def close(self) -> None:
        self._comm.Free()


class StreamWork(dist.Work):
    """As NCCL's: waiting holds up the current stream, and not the host."""

    def __init__(self, owner: GroupStream, outputs: Tensors) -> None:
        super().__init__()
        self._owner = owner
        self._outputs = outputs
        self._end = owner.stream.record_event()

    def synchronize(self) -> None:
        self._owner.module.current_stream(self._owner.device).wait_event(self._end)

    block_current_stream = synchronize

    def wait(self, timeout: timedelta = timedelta(0)) -> bool:
        self.synchronize()
        seconds = timeout.total_seconds()
        deadline = time.monotonic() + seconds
        while seconds > 0 and not self._end.query():
            if time.monotonic() > deadline:
                raise dist.DistBackendError(f"wait: Timed out after {seconds:g} s")
            time.sleep(1e-4)
        return True

    def get_future(self) -> Future[Tensors]:
        future: Future[Tensors] = Future(devices=[self._owner.device])
        # It makes whoever takes its value wait for the stream that is current here.
        with self._owner.module.stream(self._owner.stream):
            future.set_result(self._outputs)
        return future

    def result(self) -> Tensors:
        return self._outputs

    def is_completed(self) -> bool:
        return bool(self._end.query())

    def is_success(self) -> bool:
        return True
