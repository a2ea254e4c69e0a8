"""The methods that torch.distributed calls, under each name that they have had."""

# The older names are overloaded in PyTorch's stubs.
# mypy: disable-error-code="assignment"

from collections.abc import Callable
from datetime import timedelta
from types import SimpleNamespace
from typing import TypeVar

import torch
import torch.distributed as dist
from mpi4py import MPI
from torch import Tensor
from torch.futures import Future, collect_all

from ._buffers import Reduction
from ._collective import Collective
from ._group import Group

Tensors = list[Tensor]
Fill = Callable[[Collective], object]
Method = Callable[..., dist.Work]
Item = TypeVar("Item")


def _only(items: list[Item]) -> Item:
    if len(items) != 1:
        raise ValueError(f"the back end convoy takes one tensor or list here, not {len(items)}")
    return items[0]


def _with_short_form(operands: int, *options: str) -> Callable[[Method], Method]:
    """In that, the operands are not in lists, and the options follow them one by one."""

    def decorate(method: Method) -> Method:
        def either(self: object, *given: object, **named: object) -> dist.Work:
            lists, rest = given[:operands], given[operands:]
            if any(isinstance(x, Tensor) for x in lists):
                lists = tuple([x] for x in lists)
            if "opts" in named or any(hasattr(x, "timeout") for x in rest):
                return method(self, *lists, *rest, **named)
            values = dict(zip((*options, "timeout"), rest, strict=False)) | named
            names = {"op": "reduceOp", "root": "rootRank", "timeout": "timeout"}
            chosen = {names[x]: y for x, y in values.items() if y is not None}
            return method(self, *lists, SimpleNamespace(**{"timeout": timedelta(0)} | chosen))

        return either

    return decorate


def _reduction(opts: object, tensor: Tensor) -> Reduction:
    return Reduction(getattr(opts, "reduceOp", dist.ReduceOp.SUM), tensor.dtype)


def _root(opts: object) -> int:
    return getattr(opts, "rootRank", 0)


def _timeout(opts: object) -> timedelta:
    """Every collective asks this, so a bare op or root is never taken for the defaults."""
    timeout = timedelta(0) if opts is None else getattr(opts, "timeout", None)
    if not isinstance(timeout, timedelta):
        raise TypeError(f"this method takes the options of its collective, and not {opts!r}")
    return timeout


class _Works(dist.Work):
    def __init__(self, works: list[dist.Work]) -> None:
        super().__init__()
        self._works = works

    def wait(self, timeout: timedelta = timedelta(0)) -> bool:
        return all(work.wait(timeout) for work in self._works)

    def is_completed(self) -> bool:
        return all(work.is_completed() for work in self._works)

    def get_future(self) -> Future[Tensors]:
        each = collect_all([work.get_future() for work in self._works])
        return each.then(lambda done: [x for future in done.value() for x in future.wait()])


class ProcessGroupConvoy(dist.ProcessGroup):
    # PyTorch asks a group's back end for these.
    supports_splitting = False
    supports_coalescing = False

    def __init__(self, rank: int, size: int, world_ranks: list[int], timeout: timedelta) -> None:
        world = MPI.COMM_WORLD
        if not world_ranks and (rank, size) != (world.rank, world.size):
            raise ValueError(
                f"PyTorch has this process as rank {rank} of {size}, but MPI has it as rank "
                f"{world.rank} of {world.size}. Start the job with mpiexec or srun, and leave out "
                "rank and world_size."
            )
        if world_ranks and (dist.get_rank(), dist.get_world_size()) != (world.rank, world.size):
            raise ValueError("the back end convoy needs a job whose ranks are MPI's")
        super().__init__(rank, size)  # type: ignore[call-arg, arg-type]
        self._group = Group(world_ranks or list(range(size)), timeout)
        self._name = self._description = ""
        self._coalesced: list[dist.Work] | None = None

    def getBackendName(self) -> str:
        return "convoy"

    def getGroupName(self) -> str:
        return self._name

    def setGroupName(self, name: str) -> None:
        self._name = name

    def getGroupDesc(self) -> str:
        return self._description

    def setGroupDesc(self, description: str) -> None:
        self._description = description

    def _get_backend(self, device: torch.device) -> "ProcessGroupConvoy":  # type: ignore[override]
        return self

    def set_timeout(self, timeout: timedelta) -> None:
        self._group.timeout = timeout

    def shutdown(self) -> None:
        self._group.close()

    def abort(self) -> None:
        self._group.abort()

    def _start_coalescing(self, device: torch.device) -> None:
        self._coalesced = []

    def _end_coalescing(self, device: torch.device) -> dist.Work:
        works, self._coalesced = self._coalesced or [], None
        return _Works(works)

    def _noted(self, work: dist.Work) -> dist.Work:
        if self._coalesced is not None:
            self._coalesced.append(work)
        return work

    def _run(
        self, name: str, fill: Fill, inputs: Tensors, outputs: Tensors, opts: object
    ) -> dist.Work:
        timeout = _timeout(opts)
        # Autograd must not see the copies, and an inference tensor must accept them.
        with torch.inference_mode():
            return self._noted(self._group.collective(name, fill, inputs, outputs, timeout))

    @_with_short_form(0)
    def barrier(self, opts: object = None) -> dist.Work:
        return self._noted(self._group.barrier(_timeout(opts)))

    @_with_short_form(1, "root")
    def broadcast(self, tensors: Tensors, opts: object = None) -> dist.Work:
        root = _root(opts)
        return self._run(
            "broadcast", lambda c: c.broadcast(_only(tensors), root), [], tensors, opts
        )

    @_with_short_form(1, "op")
    def allreduce(self, tensors: Tensors, opts: object = None) -> dist.Work:
        return self.allreduce_coalesced([_only(tensors)], opts)

    def allreduce_coalesced(self, tensors: Tensors, opts: object = None) -> dist.Work:
        reductions = [_reduction(opts, tensor) for tensor in tensors]

        def fill(collective: Collective) -> None:
            for tensor, reduction in zip(tensors, reductions, strict=True):
                collective.allreduce(tensor, reduction)

        return self._run("all_reduce", fill, [], tensors, opts)

    @_with_short_form(1, "root", "op")
    def reduce(self, tensors: Tensors, opts: object = None) -> dist.Work:
        tensor, root = _only(tensors), _root(opts)
        reduction = _reduction(opts, tensor)
        return self._run("reduce", lambda c: c.reduce(tensor, reduction, root), [], tensors, opts)

    @_with_short_form(2)
    def allgather(self, outputs: list[Tensors], inputs: Tensors, opts: object = None) -> dist.Work:
        parts, own = _only(outputs), _only(inputs)
        return self._run(
            "all_gather", lambda c: c.allgather(parts, own, False), inputs, parts, opts
        )

    def allgather_coalesced(
        self, outputs: list[Tensors], inputs: Tensors, opts: object = None
    ) -> dist.Work:
        def fill(collective: Collective) -> None:
            for parts, own in zip(zip(*outputs, strict=True), inputs, strict=True):
                collective.allgather(parts, own, is_single=False)

        return self._run("all_gather", fill, inputs, [x for each in outputs for x in each], opts)

    def all_gather_single(self, output: Tensor, input: Tensor, opts: object = None) -> dist.Work:
        return self.all_gather_single_coalesced([output], [input], opts)

    def all_gather_single_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: object = None
    ) -> dist.Work:
        def fill(collective: Collective) -> None:
            for output, own in zip(outputs, inputs, strict=True):
                collective.allgather([output], own, is_single=True)

        return self._run("all_gather", fill, inputs, outputs, opts)

    @_with_short_form(2, "op")
    def reduce_scatter(
        self, outputs: Tensors, inputs: list[Tensors], opts: object = None
    ) -> dist.Work:
        own, parts = _only(outputs), _only(inputs)

        def fill(collective: Collective) -> None:
            collective.reduce_scatter(own, parts, _reduction(opts, own), is_single=False)

        return self._run("reduce_scatter", fill, parts, outputs, opts)

    def reduce_scatter_single(
        self, output: Tensor, input: Tensor, opts: object = None
    ) -> dist.Work:
        return self.reduce_scatter_single_coalesced([output], [input], opts)

    def reduce_scatter_single_coalesced(
        self, outputs: Tensors, inputs: Tensors, opts: object = None
    ) -> dist.Work:
        def fill(collective: Collective) -> None:
            for own, input in zip(outputs, inputs, strict=True):
                collective.reduce_scatter(own, [input], _reduction(opts, own), is_single=True)

        return self._run("reduce_scatter", fill, inputs, outputs, opts)

    @_with_short_form(2, "root")
    def gather(self, outputs: list[Tensors], inputs: Tensors, opts: object = None) -> dist.Work:
        parts, own, root = outputs[0] if outputs else [], _only(inputs), _root(opts)
        return self._run("gather", lambda c: c.gather(parts, own, root, False), inputs, parts, opts)

    def gather_single(self, output: Tensor, input: Tensor, opts: object = None) -> dist.Work:
        root = _root(opts)
        parts = [output] if root == self.rank() else []
        return self._run(
            "gather", lambda c: c.gather(parts, input, root, True), [input], parts, opts
        )

    @_with_short_form(2, "root")
    def scatter(self, outputs: Tensors, inputs: list[Tensors], opts: object = None) -> dist.Work:
        own, parts, root = _only(outputs), inputs[0] if inputs else [], _root(opts)
        return self._run("scatter", lambda c: c.scatter(own, parts, root), parts, outputs, opts)

    def alltoall(self, outputs: Tensors, inputs: Tensors, opts: object = None) -> dist.Work:
        return self._run("all_to_all", lambda c: c.alltoall(outputs, inputs), inputs, outputs, opts)

    def all_to_all_single(
        self,
        output: Tensor,
        input: Tensor,
        output_rows: list[int],
        input_rows: list[int],
        opts: object = None,
    ) -> dist.Work:
        def fill(collective: Collective) -> None:
            collective.alltoall_single(output, input, list(output_rows), list(input_rows))

        return self._run("all_to_all", fill, [input], [output], opts)

    def send(self, tensors: Tensors, dstRank: int, tag: int) -> dist.Work:
        return self._noted(self._group.message("send", _only(tensors), dstRank, tag))

    def recv(self, tensors: Tensors, srcRank: int, tag: int) -> dist.Work:
        return self._noted(self._group.message("recv", _only(tensors), srcRank, tag))

    def recv_anysource(self, tensors: Tensors, tag: int) -> dist.Work:
        return self._noted(self._group.message("recv", _only(tensors), None, tag))

    _allgather_base = all_gather_single
    allgather_into_tensor_coalesced = all_gather_single_coalesced
    _reduce_scatter_base = reduce_scatter_single
    reduce_scatter_tensor_coalesced = reduce_scatter_single_coalesced
    gather_into_tensor = gather_single
    alltoall_base = all_to_all_single
