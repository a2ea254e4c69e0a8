"""Describes tensors and reductions to MPI."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import accumulate

import torch
from mpi4py import MPI
from torch.distributed import ReduceOp

from .._library import handle

Buffer = tuple[MPI.buffer, int, MPI.Datatype]
UnevenBuffer = tuple[MPI.buffer, tuple[Sequence[int], Sequence[int]], MPI.Datatype]

_BY_SIZE = {1: MPI.UINT8_T, 2: MPI.UINT16_T, 4: MPI.UINT32_T, 8: MPI.UINT64_T}
_BY_SIZE[16] = MPI.C_DOUBLE_COMPLEX
_INTEGER_OPS = {
    "SUM": MPI.SUM,
    "PRODUCT": MPI.PROD,
    "MIN": MPI.MIN,
    "MAX": MPI.MAX,
    "BAND": MPI.BAND,
    "BOR": MPI.BOR,
    "BXOR": MPI.BXOR,
}


@cache
def _reductions() -> dict[torch.dtype, tuple[MPI.Datatype, dict[str, MPI.Op]]]:
    sums = {"SUM": MPI.SUM, "AVG": MPI.Op.fromhandle(handle("convoy_avg"))}
    floats = sums | {"PRODUCT": MPI.PROD, "MIN": MPI.MIN, "MAX": MPI.MAX}
    return {
        torch.bool: (MPI.UINT8_T, _INTEGER_OPS | {"SUM": MPI.MAX}),
        torch.int8: (MPI.INT8_T, _INTEGER_OPS),
        torch.int16: (MPI.INT16_T, _INTEGER_OPS),
        torch.int32: (MPI.INT32_T, _INTEGER_OPS),
        torch.int64: (MPI.INT64_T, _INTEGER_OPS),
        torch.uint8: (MPI.UINT8_T, _INTEGER_OPS),
        torch.uint16: (MPI.UINT16_T, _INTEGER_OPS),
        torch.uint32: (MPI.UINT32_T, _INTEGER_OPS),
        torch.uint64: (MPI.UINT64_T, _INTEGER_OPS),
        torch.float16: (MPI.Datatype.fromhandle(handle("convoy_float16")), floats),
        torch.bfloat16: (MPI.Datatype.fromhandle(handle("convoy_bfloat16")), floats),
        torch.float32: (MPI.FLOAT, floats),
        torch.float64: (MPI.DOUBLE, floats),
        torch.complex64: (MPI.FLOAT, sums),
        torch.complex128: (MPI.DOUBLE, sums),
    }


class Reduction:
    """MPI's part of a ReduceOp, and the steps before and after it."""

    def __init__(self, op: ReduceOp | ReduceOp.RedOpType, dtype: torch.dtype) -> None:
        kind = name = getattr(op, "op", op).name  # type: ignore[union-attr]
        self.factor = getattr(op, "factor", None) if name == "PREMUL_SUM" else None
        is_whole = not (dtype.is_floating_point or dtype.is_complex)
        self.divides = name == "AVG" and is_whole and dtype != torch.bool
        if self.divides or (self.factor is not None and not is_whole):
            name = "SUM"
        try:
            self.datatype, ops = _reductions()[dtype]
            self.op = ops[name]
        except KeyError:
            raise TypeError(f"Cannot use ReduceOp.{kind} with {dtype}") from None


def _memory(tensor: torch.Tensor) -> MPI.buffer:
    return MPI.buffer.fromaddress(tensor.data_ptr(), tensor.nbytes)


def blocks(tensor: torch.Tensor, count: int, reduction: Reduction | None = None) -> Buffer:
    """For a contiguous tensor, with the count of one block."""
    datatype = reduction.datatype if reduction else _BY_SIZE[tensor.element_size()]
    return _memory(tensor), count * tensor.element_size() // datatype.size, datatype


def uneven_blocks(tensor: torch.Tensor, counts: Sequence[int]) -> UnevenBuffer:
    places = list(accumulate(counts[:-1], initial=0))
    return _memory(tensor), (counts, places), _BY_SIZE[tensor.element_size()]


def whole(tensor: torch.Tensor, reduction: Reduction | None = None) -> Buffer:
    return blocks(tensor, tensor.numel(), reduction)


@contextmanager
def strided(tensor: torch.Tensor) -> Iterator[Buffer]:
    """For a tensor with any strides, so that a message needs no copy in a stream."""
    if tensor.is_contiguous():
        yield whole(tensor)
        return
    levels = [_BY_SIZE[tensor.element_size()]]
    for size, stride in zip(tensor.shape[::-1], tensor.stride()[::-1], strict=True):
        levels.append(levels[-1].Create_hvector(size, 1, stride * tensor.element_size()))
    try:
        yield _memory(tensor), 1, levels[-1].Commit()
    finally:
        for datatype in levels[1:]:
            datatype.Free()
