"""Makes communicators with the info keys of docs/streams.md."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from mpi4py import MPI


class CupyStream(Protocol):
    @property
    def ptr(self) -> int: ...


class TorchStream(Protocol):
    @property
    def cuda_stream(self) -> int: ...


Stream = CupyStream | TorchStream | int


def stream_key(stream: Stream) -> str:
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int) or handle < 0:
        raise TypeError(f"{stream!r} is not a stream of CuPy or PyTorch, nor the handle of one")
    return hex(handle)


def duplicate(comm: MPI.Intracomm | None, **keys: str) -> MPI.Intracomm:
    # Only now, since that import starts MPI.
    from mpi4py import MPI

    info = MPI.Info.Create()
    try:
        info.update(keys)
        return (MPI.COMM_WORLD if comm is None else comm).Dup(info)
    finally:
        info.Free()


def follow_stream(stream: Stream, comm: MPI.Intracomm | None = None) -> MPI.Intracomm:
    """Duplicates a communicator, by default the world. Its calls wait for this stream alone.

    All ranks must call it. Free the result before the stream is destroyed.
    """
    return duplicate(comm, convoy_stream=stream_key(stream))


def join_stream(
    stream: Stream, comm: MPI.Intracomm | None = None, *, messages: bool = True
) -> MPI.Intracomm:
    """As follow_stream, but the calls are queued in the stream, and return at once.

    Without `messages`, only blocking collectives are.
    """
    queued = "all" if messages else "true"
    return duplicate(comm, convoy_stream=stream_key(stream), convoy_enqueue=queued)
