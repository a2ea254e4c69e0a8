"""Turns PyTorch's collectives into MPI's, alike for every kind of device."""

from collections.abc import Callable, Sequence
from functools import partial

from mpi4py import MPI
from torch import Tensor

from ._buffers import Reduction, blocks, uneven_blocks, whole


def _is_plain(tensor: Tensor) -> bool:
    return tensor.is_contiguous() and not tensor.is_conj() and not tensor.is_neg()


def _overlap(one: Tensor, other: Tensor) -> bool:
    return -other.nbytes < other.data_ptr() - one.data_ptr() < one.nbytes


def _sizes(tensors: Sequence[Tensor]) -> list[int]:
    return [tensor.numel() for tensor in tensors]


def _require(holds: bool, rule: str) -> None:
    if not holds:
        raise ValueError(rule)


class Collective:
    """Collects the MPI calls of one collective, and the copies that must follow them.

    The copies that must come before are made at once. Nothing goes to MPI until all arguments have
    been checked. A buffer is in place on all ranks or on none, as MPI demands.
    """

    def __init__(self, rank: int, size: int) -> None:
        self.rank = rank
        self.size = size
        self.calls: list[tuple[str, tuple[object, ...]]] = []
        self.afterwards: list[Callable[[], object]] = []
        self.temporaries: list[Tensor] = []

    def _call(self, name: str, *arguments: object) -> None:
        self.calls.append((name, arguments))

    def _temporary(self, like: Tensor, count: int) -> Tensor:
        self.temporaries.append(like.new_empty(count))
        return self.temporaries[-1]

    def _packed(self, parts: Sequence[Tensor]) -> Tensor:
        flat = self._temporary(parts[0], sum(_sizes(parts)))
        for piece, part in zip(flat.split(_sizes(parts)), parts, strict=True):
            piece.view(part.shape).copy_(part)
        return flat

    def _unpack_later(self, flat: Tensor, parts: Sequence[Tensor]) -> Tensor:
        for piece, part in zip(flat.split(_sizes(parts)), parts, strict=True):
            self.afterwards.append(partial(part.copy_, piece.view(part.shape)))
        return flat

    def _input(self, parts: Sequence[Tensor]) -> Tensor:
        is_flat = len(parts) == 1 and _is_plain(parts[0])
        return parts[0].view(-1) if is_flat else self._packed(parts)

    def _output(self, parts: Sequence[Tensor], source: Tensor | None = None) -> Tensor:
        is_flat = len(parts) == 1 and _is_plain(parts[0])
        if is_flat and (source is None or not _overlap(parts[0], source)):
            return parts[0].view(-1)
        return self._unpack_later(self._temporary(parts[0], sum(_sizes(parts))), parts)

    def _in_place(self, tensor: Tensor) -> Tensor:
        return tensor if _is_plain(tensor) else self._unpack_later(self._packed([tensor]), [tensor])

    def _scaled(self, parts: Sequence[Tensor], reduction: Reduction) -> Tensor:
        if reduction.factor is None:
            return self._input(parts)
        return self._packed(parts).mul_(reduction.factor)

    def _divide_later(self, total: Tensor, reduction: Reduction) -> None:
        if reduction.divides:
            self.afterwards.append(partial(total.div_, self.size, rounding_mode="trunc"))

    def _counts(self, parts: Sequence[Tensor], own: Tensor, is_single: bool) -> list[int]:
        """Of each rank's block, in a list of blocks or in a single tensor."""
        _require(all(x.dtype == own.dtype for x in parts), "the tensors must have one dtype")
        if is_single:
            _require(
                parts[0].numel() == self.size * own.numel(),
                f"one tensor must have {self.size} times the elements of the other, "
                f"but they have {parts[0].numel()} and {own.numel()}",
            )
            return [own.numel()] * self.size
        _require(len(parts) == self.size, f"the list has {len(parts)} tensors, not {self.size}")
        _require(
            parts[self.rank].numel() == own.numel(),
            f"the list's tensor {self.rank} has {parts[self.rank].numel()} elements, "
            f"not {own.numel()}",
        )
        return _sizes(parts)

    def _require_equal_blocks(self, parts: Sequence[Tensor], own: Tensor, is_single: bool) -> None:
        counts = self._counts(parts, own, is_single)
        _require(len(set(counts)) == 1, "the tensors of the list must have one size")

    def allreduce(self, tensor: Tensor, reduction: Reduction) -> None:
        data = self._in_place(tensor)
        if reduction.factor is not None:
            data.mul_(reduction.factor)
        self._call("Allreduce", MPI.IN_PLACE, whole(data, reduction), reduction.op)
        self._divide_later(tensor, reduction)

    def reduce(self, tensor: Tensor, reduction: Reduction, root: int) -> None:
        source = self._scaled([tensor], reduction)
        total = None
        if self.rank == root:
            total = whole(self._output([tensor], source), reduction)
            self._divide_later(tensor, reduction)
        self._call("Reduce", whole(source, reduction), total, reduction.op, root)

    def broadcast(self, tensor: Tensor, root: int) -> None:
        data = self._input([tensor]) if self.rank == root else self._output([tensor])
        self._call("Bcast", whole(data), root)

    def allgather(self, outputs: Sequence[Tensor], own: Tensor, is_single: bool) -> None:
        counts = self._counts(outputs, own, is_single)
        flat = self._output(outputs)
        place = flat.narrow(0, sum(counts[: self.rank]), own.numel())
        if place.data_ptr() != own.data_ptr() or not _is_plain(own):
            place.view(own.shape).copy_(own)
        if len(set(counts)) == 1:
            self._call("Allgather", MPI.IN_PLACE, blocks(flat, own.numel()))
        else:
            self._call("Allgatherv", MPI.IN_PLACE, uneven_blocks(flat, counts))

    def reduce_scatter(
        self, own: Tensor, inputs: Sequence[Tensor], reduction: Reduction, is_single: bool
    ) -> None:
        counts = self._counts(inputs, own, is_single)
        source = self._scaled(inputs, reduction)
        total = whole(self._output([own], source), reduction)
        if len(set(counts)) == 1:
            parts = blocks(source, own.numel(), reduction)
            self._call("Reduce_scatter_block", parts, total, reduction.op)
        else:
            numbers = [x * own.element_size() // reduction.datatype.size for x in counts]
            self._call("Reduce_scatter", whole(source, reduction), total, numbers, reduction.op)
        self._divide_later(own, reduction)

    def gather(self, outputs: Sequence[Tensor], own: Tensor, root: int, is_single: bool) -> None:
        source = self._input([own])
        parts = None
        if self.rank == root:
            self._require_equal_blocks(outputs, own, is_single)
            parts = blocks(self._output(outputs, source), own.numel())
        self._call("Gather", whole(source), parts, root)

    def scatter(self, own: Tensor, inputs: Sequence[Tensor], root: int) -> None:
        source = parts = None
        if self.rank == root:
            self._require_equal_blocks(inputs, own, is_single=False)
            source = self._input(inputs)
            parts = blocks(source, own.numel())
        self._call("Scatter", parts, whole(self._output([own], source)), root)

    def alltoall(self, outputs: Sequence[Tensor], inputs: Sequence[Tensor]) -> None:
        _require(len(inputs) == self.size, f"the list has {len(inputs)} tensors, not {self.size}")
        sent = self._counts(inputs, inputs[self.rank], is_single=False)
        received = self._counts(outputs, inputs[self.rank], is_single=False)
        source = self._input(inputs)
        self._call(
            "Alltoallv",
            uneven_blocks(source, sent),
            uneven_blocks(self._output(outputs, source), received),
        )

    def alltoall_single(
        self, output: Tensor, input: Tensor, output_rows: list[int], input_rows: list[int]
    ) -> None:
        _require(output.dtype == input.dtype, "the tensors must have one dtype")
        sent = self._counts_of_rows(input, input_rows)
        received = self._counts_of_rows(output, output_rows)
        _require(sent[self.rank] == received[self.rank], "a rank's own two splits must be equal")
        source = self._input([input])
        flat = self._output([output], source)
        if input_rows or output_rows:
            self._call("Alltoallv", uneven_blocks(source, sent), uneven_blocks(flat, received))
        else:
            self._call("Alltoall", blocks(source, sent[0]), blocks(flat, sent[0]))

    def _counts_of_rows(self, tensor: Tensor, rows: list[int]) -> list[int]:
        height = len(tensor)
        rows = rows or [height // self.size] * self.size
        _require(
            len(rows) == self.size and sum(rows) == height and min(rows) >= 0,
            f"the splits {rows} do not divide {height} rows among {self.size} ranks",
        )
        return [x * tensor.numel() // max(height, 1) for x in rows]
