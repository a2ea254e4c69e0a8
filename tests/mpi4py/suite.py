"""Runs mpi4py's own tests under Convoy, and judges their outcomes. scripts/check-mpi4py starts it.

On host memory, no test may do worse than without Convoy. On GPU memory, every test must pass.
"""

import argparse
import functools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# What the suite's arrays are used with.
ON_GPUS = """address cco_buf cco_buf_inter cco_nb_buf cco_nb_vec cco_ngh_buf cco_pr_buf
    cco_pr_ngh_buf cco_pr_vec cco_vec cco_vec_inter msgspec p2p_buf p2p_buf_matched pack
    io p2p_buf_part rma rma_nb win""".split()
# These get their windows and attached buffers from MPI.Alloc_mem, which then gives such arrays too.
WITH_WINDOWS = "rma rma_nb win".split()
WITH_MPI_MEMORY = ["p2p_buf", *WITH_WINDOWS]
# Open MPI 4.1's usual component has no window on one rank, without which the suite skips these, and
# it crashes in a compare-and-swap. Debian turns the other off, and that takes no threads.
FOR_WINDOWS = {
    "OMPI_MCA_osc": "^ucx",
    "OMPI_MCA_osc_rdma_priority": "1",
    "MPI4PY_RC_THREAD_LEVEL": "serialized",
}
PART_ON_GPUS = "cco_nb_buf cco_pr_vec p2p_buf pack win".split()
PART_ON_HOST = "attributes comm errhandler exceptions grequest p2p_buf_part p2p_obj request".split()

FORCED = {"CONVOY_THRESHOLD": "0", "CONVOY_ARM": "1", "CONVOY_HOST": "1"}
# Why a collective on a communicator may stay off the engine even then. Only an empty one is small.
NEVER_ON_THE_ENGINE = {"intercommunicator", "user-defined op", "no kernel for this op and type"}
MERITS = ["missing", "unfinished", "failed", "skipped", "passed"]


@functools.cache
def family_of(launcher):
    """Left to itself, mpi4py would load the system's default MPI."""
    version = subprocess.run([launcher, "--version"], capture_output=True, text=True, timeout=60)
    return "mpich" if "HYDRA" in version.stdout else "openmpi"


class Suite:
    def __init__(self, options):
        self.options = options
        self.passed = self.failed = self.skipped = 0

    def run(self, launcher, module, memory, settings):
        """Returns each test's worst outcome on any rank, the job's own among them, and its output.

        Without `settings`, Convoy is not loaded.
        """
        options = self.options
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            variables = {"MPI4PY_MPIABI": family_of(launcher)}
            if module in WITH_WINDOWS:
                variables.update(FOR_WINDOWS)
            if settings is not None:
                variables.update(LD_PRELOAD=options.convoy, **settings)
            has_windows = module.startswith("rma") and memory != "host"
            if settings and (module.startswith("cco") or has_windows):
                variables["CONVOY_REPORT_FILE"] = folder / "report.json"
            if options.emulator and memory != "host":
                path = [options.emulator, os.environ.get("LD_LIBRARY_PATH")]
                variables["LD_LIBRARY_PATH"] = ":".join(filter(None, path))
            command = ["timeout", "-k", "10", options.timeout, launcher, "-n", options.ranks, "env"]
            command += [f"{name}={value}" for name, value in variables.items()]
            command += [sys.executable, Path(__file__).resolve().with_name("rank.py")]
            command += [options.tests.resolve(), folder, memory, options.arrays, f"test_{module}"]
            job = subprocess.run(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                cwd=folder,
            )
            outcomes = {f"test_{module}.(exit)": "passed" if job.returncode == 0 else "failed"}
            # Under another MPI's launcher, each process is a job of its own.
            if not (folder / f"{options.ranks - 1}.txt").exists():
                sys.exit(f"mpi4py has not started on the MPI of {launcher}:\n{job.stdout}")
            for file in folder.glob("[0-9]*.txt"):
                last = dict(line.rsplit(" ", 1) for line in file.read_text().splitlines())
                for test, outcome in last.items():
                    outcomes[test] = min(outcome, outcomes.get(test, outcome), key=MERITS.index)
            output = job.stdout
            if "CONVOY_REPORT_FILE" in variables:
                complaints = off_the_engine(folder / "report.json", module, memory)
                outcomes[f"test_{module}.(engine)"] = "failed" if complaints else "passed"
                output += "".join(f"{complaint}\n" for complaint in complaints)
            return outcomes, output

    def judge(self, launcher, module, memory, settings, least):
        """`least` has what a test must reach, if that is not to pass."""
        started = time.monotonic()
        outcomes, output = self.run(launcher, module, memory, settings)
        worse = []
        for test in sorted({*outcomes, *least}):
            outcome = outcomes.get(test, "missing")
            if MERITS.index(outcome) < MERITS.index(least.get(test, "skipped")):
                worse.append(f"  {test}: {outcome}")
            elif outcome == "passed":
                self.passed += 1
            else:
                self.skipped += 1
        self.failed += len(worse)
        title = f"{Path(launcher).name}, {memory}{', forced' if settings else ''}: test_{module}"
        print(f"{'FAILED' if worse else 'ok':6} {title} ({time.monotonic() - started:.0f} s)")
        if worse:
            print(*worse[:10], output[-4000:], sep="\n")

    def check(self, launcher, module, memories):
        alone, _ = self.run(launcher, module, "host", None)
        for memory in memories:
            least = alone
            if memory != "host":
                least = {test: max(was, "skipped", key=MERITS.index) for test, was in alone.items()}
            self.judge(launcher, module, memory, {}, least)
            if module in ON_GPUS:
                self.judge(launcher, module, memory, FORCED, least)


def off_the_engine(report, module, memory):
    if not report.exists():
        return ["there is no report"]
    rows = [row for row in json.loads(report.read_text())["rows"] if "eighbor" not in row["call"]]
    if module.startswith("rma"):
        return [] if any(row["algorithm"] == "map" for row in rows) else ["no window was mapped"]
    complaints = [
        f"not on the engine: {row}"
        for row in rows
        if row["route"] != "engine"
        and row["bytes"] > 0
        and row["reason"] not in NEVER_ON_THE_ENGINE
        and not row["call"].endswith(("end", "ecv", "_local"))
    ]
    if not module.endswith(("_inter", "ngh_buf")):
        if not any(row["route"] == "engine" for row in rows):
            complaints.append("no call ran on the engine")
        if memory != "host" and not any(row["link"] == "gpu" for row in rows):
            complaints.append("no call ran on the GPUs")
    return complaints


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=Path, required=True, help="the folder in mpi4py's source")
    parser.add_argument("--convoy", required=True, help="the value for LD_PRELOAD")
    parser.add_argument("--launcher", action="append", required=True, help="one for each MPI")
    parser.add_argument("--emulator", help="the folder of its libcuda")
    parser.add_argument("--arrays", default="driver", choices=["driver", "cupy", "torch"])
    parser.add_argument("--memory", action="append", choices=["host", "device", "mixed"])
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--timeout", type=int, default=180, help="in seconds, for each job")
    parser.add_argument("--part", action="store_true", help="only a few of the modules")
    parser.add_argument("modules", nargs="*", help="such as cco_buf")
    options = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)

    everything = sorted(file.stem[5:] for file in options.tests.glob("test_*.py"))
    if unknown := [module for module in options.modules if module not in everything]:
        parser.error(f"mpi4py has no test module for: {' '.join(unknown)}")
    suite = Suite(options)
    for launcher in options.launcher:
        for module in options.modules or (
            PART_ON_HOST + PART_ON_GPUS if options.part else everything
        ):
            memories = options.memory or ["host", "device", "mixed"]
            memories = [memory for memory in memories if memory == "host" or module in ON_GPUS]
            if memories:
                suite.check(launcher, module, memories)
    print(f"mpi4py: {suite.passed} passed, {suite.failed} failed, {suite.skipped} skipped")
    return suite.failed > 0 or suite.passed == 0


if __name__ == "__main__":
    sys.exit(main())
