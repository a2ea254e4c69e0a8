"""Runs the distributed tests that PyTorch ships over the back end convoy, on a job of 4 ranks.

It tries each test, whichever back ends that names. Arguments are patterns that choose among them.
"""

import os
import sys
import tempfile
import traceback
import unittest
from collections import Counter
from datetime import timedelta
from fnmatch import fnmatch
from pathlib import Path
from unittest.mock import patch

import convoy_mpi.torch  # noqa: F401
import torch
import torch.distributed as dist
from convoy_mpi.torch._group import Group
from mpi4py import MPI
from torch.testing._internal.common_distributed import TEST_SKIPS

NOT_APPLICABLE = {
    "need a GPU": ["*_cuda*", "*nccl*", "test_batch_isend_irecv_op_err"],
    "need NCCL or torchvision": ["*_mixed_backend_err", "test_SyncBatchNorm_process_group"],
    "are for Gloo's own features": ["test_monitored_barrier*", "test_sparse_all_reduce_sum"],
}
world = MPI.COMM_WORLD


class Backend(str):
    """Where a test asks for the back end's name, it takes its branch for MPI."""

    def __eq__(self, other):
        return other in ("convoy", "mpi")

    __hash__ = str.__hash__


def load_suite(folder):
    os.environ.update(BACKEND="convoy", TEMP_DIR=str(folder), WORLD_SIZE=str(world.size))
    (folder / "test_dir").mkdir(exist_ok=True)
    torch.manual_seed(0)
    from torch.testing._internal.distributed import distributed_test

    distributed_test.BACKEND = Backend("convoy")
    # For any other, the tests of subgroups want 8 ranks, though another needs exactly 4.
    os.environ["BACKEND"] = "mpi"
    # Theirs sleeps, and is slower than the tests.
    distributed_test.Barrier.sync = lambda wait_for=None, timeout=None: wait_for or world.Barrier()

    class Suite(distributed_test.TestDistBackend, distributed_test.DistributedTest._DistTestBase):
        def __init__(self, name):
            unittest.TestCase.__init__(self, name)
            self.rank = world.rank
            self.file_name = folder / name

    return Suite


def run(test, name):
    torch.manual_seed(0)
    dist.set_debug_level(dist.DebugLevel.OFF)
    dist.init_process_group("convoy", timeout=timedelta(seconds=20))
    try:
        with patch.object(
            Group, "_require_usable", autospec=True, side_effect=Group._require_usable
        ) as used:
            getattr(test, name)()
        return "passed" if used.called else "passed without communicating over it"
    except unittest.SkipTest:
        return "skipped themselves"
    except SystemExit as exit:
        if exit.code not in (skip.exit_code for skip in TEST_SKIPS.values()):
            raise
        return "skipped themselves"
    except Exception:
        print(f"{name} failed on rank {world.rank}:", traceback.format_exc(-3), flush=True)
        return "failed"
    finally:
        if dist.is_initialized():
            dist.destroy_process_group()


def main(folder):
    suite = load_suite(folder)
    counts = Counter()
    for name in dir(suite):
        if not name.startswith("test_") or not any(fnmatch(name, x) for x in sys.argv[1:] or "*"):
            continue
        excuses = [
            why for why, each in NOT_APPLICABLE.items() if any(fnmatch(name, x) for x in each)
        ]
        counts[excuses[0] if excuses else min(world.allgather(run(suite(name), name)))] += 1
    if world.rank == 0:
        print(
            "PyTorch's tests:", ", ".join(f"{n} {x}" for x, n in counts.most_common()), flush=True
        )
    assert counts["passed"] > 0 and counts["failed"] == 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as own:
        main(Path(world.bcast(own)))
        world.Barrier()
