"""A process group's communicator, and the way of each operation to MPI."""

import atexit
import math
import signal
import sys
from collections.abc import Callable
from datetime import timedelta

import torch
import torch.distributed as dist
from mpi4py import MPI
from mpi4py.run import set_abort_status
from torch import Tensor

from .._streams import duplicate
from ._buffers import strided
from ._collective import Collective
from ._host_work import HostWork, Progress, abandoned
from ._stream_work import GroupStream

_progress = Progress()
_open: dict["Group", None] = {}


def _device_of(tensors: list[Tensor]) -> torch.device:
    if any(tensor.layout != torch.strided for tensor in tensors):
        raise TypeError("the back end convoy takes only dense tensors")
    devices = {tensor.device for tensor in tensors} or {torch.device("cpu")}
    if len(devices) > 1:
        raise ValueError(f"the tensors must be on one device, not on {sorted(map(str, devices))}")
    device = devices.pop()
    if device.type not in ("cpu", "cuda", "xpu"):
        raise TypeError(f"the back end convoy takes no tensors on the device {device}")
    return device


class Group:
    """Making it is collective among the given ranks of the world."""

    longest_timeout = timedelta(0)

    def __init__(self, world_ranks: list[int], timeout: timedelta) -> None:
        if MPI.Query_thread() != MPI.THREAD_MULTIPLE:
            raise RuntimeError("the back end convoy needs an MPI that has MPI_THREAD_MULTIPLE")
        everyone = MPI.COMM_WORLD.Get_group()
        members = everyone.Incl(world_ranks)
        plain = MPI.COMM_WORLD.Create_group(members)
        # A message starts only when its stream has come to it.
        self._comm = duplicate(plain, convoy_stream="none")
        for handle in (plain, members, everyone):
            handle.Free()
        self._rank, self._size = self._comm.rank, self._comm.size
        self.timeout = timeout
        Group.longest_timeout = max(Group.longest_timeout, timeout)
        self._stream: GroupStream | None = None
        _open[self] = None

    def _require_usable(self) -> None:
        if self not in _open:
            raise dist.DistBackendError("the process group has been destroyed")
        if any(work.line is self for work in abandoned):
            raise dist.DistBackendError("an earlier collective of this process group has timed out")

    def collective(
        self,
        name: str,
        fill: Callable[[Collective], object],
        inputs: list[Tensor],
        outputs: list[Tensor],
        timeout: timedelta,
    ) -> dist.Work:
        self._require_usable()
        tensors = inputs + outputs
        device = _device_of(tensors)

        def describe() -> Collective:
            collective = Collective(self._rank, self._size)
            fill(collective)
            return collective

        if device.type != "cpu":
            return self._stream_on(device).run(describe, tensors, outputs)
        collective = describe()

        def start(_kept: object = tensors) -> list[MPI.Request]:
            return [getattr(self._comm, "I" + x.lower())(*rest) for x, rest in collective.calls]

        limit = timeout if timeout > timedelta(0) else self.timeout
        work = HostWork(name, self, start, outputs, limit, afterwards=collective.afterwards)
        return _progress.submit(work)

    def _stream_on(self, device: torch.device) -> GroupStream:
        if self._stream is None:
            # Unlike the making of a communicator, this has a time-out.
            self.barrier(self.timeout).wait()
            self._stream = GroupStream(self._comm, device, self.timeout)
        if device != self._stream.device:
            raise ValueError(f"this process group works on {self._stream.device}, not on {device}")
        return self._stream

    def barrier(self, timeout: timedelta) -> dist.Work:
        """It also waits for the group's earlier collectives."""
        if self._stream is not None:
            self._stream.follow_program()
            self._stream.stream.synchronize()
        earlier = [work.drive for work in _progress.pending() if work.line is self]

        def fill(collective: Collective) -> None:
            collective.calls.append(("Barrier", ()))
            collective.afterwards += earlier

        return self.collective("barrier", fill, [], [], timeout)

    def message(self, name: str, tensor: Tensor, peer: int | None, tag: int) -> dist.Work:
        self._require_usable()
        device = _device_of([tensor])
        if peer is not None and not 0 <= peer < self._size:
            raise ValueError(f"the process group has {self._size} ranks, and no rank {peer}")
        if name == "send":
            tensor = tensor.resolve_conj().resolve_neg()
        elif tensor.is_conj() or tensor.is_neg():
            raise ValueError("a message cannot be received into a conjugate or negated view")
        call = self._comm.Isend if name == "send" else self._comm.Irecv

        def start() -> list[MPI.Request]:
            with strided(tensor) as buffer:
                return [call(buffer, MPI.ANY_SOURCE if peer is None else peer, tag)]

        is_ready = None
        if device.type != "cpu":
            is_ready = torch.get_device_module(device).current_stream(device).record_event().query
        line = (self, peer if name == "send" else None)
        work = HostWork(name, line, start, [tensor], self.timeout, is_ready=is_ready)
        return _progress.submit(work)

    def _pending(self) -> list[HostWork]:
        lines = {self, (self, None), *((self, peer) for peer in range(self._size))}
        return [work for work in _progress.pending() if work.line in lines]

    def abort(self) -> None:
        """It waits for nobody, and so frees nothing."""
        _open.pop(self, None)
        for work in self._pending():
            work.give_up(dist.DistBackendError("the process group has been aborted"))

    def close(self) -> None:
        if self not in _open or MPI.Is_finalized():
            return
        for work in self._pending():
            if work.name == "recv":
                work.give_up(dist.DistBackendError("the process group has been destroyed"))
            work.drive()
        del _open[self]
        if self._stream is not None:
            self._stream.close()
        if not abandoned:
            self._comm.Free()


@atexit.register
def _leave() -> None:
    """MPI_Finalize follows, and waits for all ranks."""
    if hasattr(sys, "last_value") and not hasattr(sys, "ps1"):
        # After an exception, the others may be waiting for this one.
        set_abort_status(1)
    elif abandoned and not MPI.Is_finalized():
        seconds = math.ceil(min(Group.longest_timeout.total_seconds(), 1e6))
        print(
            f"convoy: an operation has timed out, so rank {MPI.COMM_WORLD.rank} ends the job if "
            f"the others do not finish within {seconds} s",
            file=sys.stderr,
            flush=True,
        )
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(seconds)
    else:
        for group in list(_open):
            group.close()
    _progress.stop()
