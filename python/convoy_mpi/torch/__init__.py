"""Importing this gives torch.distributed the back end "convoy". docs/python.md describes it."""

import torch.distributed as dist
from torch._C._distributed_c10d import _DistributedBackendOptions

from . import _rendezvous


def _create(options: _DistributedBackendOptions, _backend_options: object) -> dist.ProcessGroup:
    # Only now, since that import starts MPI.
    from ._process_group import ProcessGroupConvoy

    return ProcessGroupConvoy(
        options.group_rank, options.group_size, options.global_ranks_in_group, options.timeout
    )


dist.Backend.register_backend("convoy", _create, extended_api=True, devices=["cpu", "cuda", "xpu"])
_rendezvous.install()
