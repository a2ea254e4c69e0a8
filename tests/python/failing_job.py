"""Jobs that must end with an error, and not hang. The argument says how."""

import sys
import time
from datetime import timedelta

import convoy_mpi.torch  # noqa: F401
import torch
import torch.distributed as dist

how = sys.argv[1]
numbers = {"rank": 0, "world_size": 1} if how == "ranks" else {}
dist.init_process_group("convoy", timeout=timedelta(seconds=3), **numbers)
hasty = dist.new_group(timeout=timedelta(seconds=0.5))
if dist.get_rank() == 1:
    time.sleep(600)
if how == "exception":
    raise KeyError("of the program")
try:
    dist.all_reduce(torch.ones(1), group=hasty, async_op=True).get_future().wait()
except RuntimeError as error:
    print(error, flush=True)
try:
    dist.barrier(hasty)
except dist.DistBackendError as error:
    print(error, flush=True)
