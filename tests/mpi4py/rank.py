"""Runs some of mpi4py's test modules on one rank, and writes each test's outcome to a file."""

import argparse
import sys
import unittest
from pathlib import Path

from suite import WITH_MPI_MEMORY


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", type=Path, help="the test folder of mpi4py's source")
    parser.add_argument("outcomes", type=Path, help="a folder for them")
    parser.add_argument("memory", choices=["host", "device", "mixed"])
    parser.add_argument("arrays")
    parser.add_argument("modules", nargs="+")
    options = parser.parse_args()
    sys.path.append(str(options.tests))
    # The suite would use these by itself, where they are installed.
    sys.modules["numba"] = None
    if options.arrays != "cupy":
        sys.modules["cupy"] = None

    from mpi4py import MPI

    rank = MPI.COMM_WORLD.Get_rank()
    if options.memory != "host":
        import arrayimpl
        import arrays

        arrays.install(arrayimpl, options.arrays, rank, options.memory == "mixed")
        if all(module[5:] in WITH_MPI_MEMORY for module in options.modules):

            def allocate(size):
                array = arrayimpl.ArrayBackends[0](0, "B", size)
                return array.as_raw() if array.memory else MPI.buffer(array.as_raw())

            MPI.Alloc_mem = allocate
            MPI.Free_mem = lambda memory: None

    # A line at a time, since a test may hang or crash.
    with (options.outcomes / f"{rank}.txt").open("w", buffering=1) as outcomes:

        class Result(unittest.TextTestResult):
            def tally(self):
                return len(self.errors) + len(self.failures), len(self.skipped)

            def startTest(self, test):
                super().startTest(test)
                self.before = self.tally()
                print(test.id(), "unfinished", file=outcomes)

            def stopTest(self, test):
                super().stopTest(test)
                failed, skipped = (now > then for now, then in zip(self.tally(), self.before))  # noqa: B905
                outcome = "failed" if failed else "skipped" if skipped else "passed"
                print(test.id(), outcome, file=outcomes)
                # The other ranks may be waiting for this one.
                if failed and options.memory != "host":
                    self.printErrors()
                    self.stream.flush()
                    MPI.COMM_WORLD.Abort(1)

        tests = unittest.defaultTestLoader.loadTestsFromNames(options.modules)
        unittest.TextTestRunner(resultclass=Result, verbosity=0).run(tests)


if __name__ == "__main__":
    main()
