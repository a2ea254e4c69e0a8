"""Lets init_process_group find its peers through MPI where the environment names no address."""

import os
import socket
from collections.abc import Iterator
from datetime import timedelta
from urllib.parse import parse_qsl, urlparse

import torch.distributed as dist
from torch._C._distributed_c10d import Store, TCPStore
from torch.distributed.rendezvous import _rendezvous_handlers

Meeting = Iterator[tuple[Store, int, int]]


def _through_mpi(given: dict[str, str], timeout: timedelta) -> Meeting:
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    node = world.Split_type(MPI.COMM_TYPE_SHARED)
    is_one_node = node.size == world.size
    node.Free()
    # PyTorch needs a store, though this back end does not. One node's is closed to all others.
    if world.rank == 0:
        listener = socket.create_server(("127.0.0.1" if is_one_node else "", 0), backlog=world.size)
        host = "127.0.0.1" if is_one_node else os.environ.get("MASTER_ADDR", socket.gethostname())
        port = listener.getsockname()[1]
        world.bcast((host, port))
        store = TCPStore(host, port, world.size, True, timeout, master_listen_fd=listener.detach())
    else:
        host, port = world.bcast(None)
        store = TCPStore(host, port, world.size, False, timeout)
    size = int(given.get("world_size", -1))
    yield store, int(given.get("rank", world.rank)), world.size if size < 0 else size


def install() -> None:
    """PyTorch has no public way to give a back end its own default."""
    from_environment = _rendezvous_handlers["env"]

    def meet(url: str, timeout: timedelta = dist.default_pg_timeout, **others: object) -> Meeting:
        given = dict(parse_qsl(urlparse(url).query))
        has_rank = "rank" in given or "RANK" in os.environ
        if has_rank and "MASTER_ADDR" in os.environ and "MASTER_PORT" in os.environ:
            return from_environment(url, timeout=timeout, **others)
        return _through_mpi(given, timeout)

    _rendezvous_handlers["env"] = meet
