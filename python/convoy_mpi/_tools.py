"""The wheel's commands. Each becomes the program of the same name."""

import os
import signal
import sys
from functools import partial

from ._library import PREFIX


def _become(name: str) -> None:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = PREFIX / "bin" / name
    os.execv(program, [str(program), *sys.argv[1:]])


run = partial(_become, "convoy-run")
info = partial(_become, "convoy-info")
bench = partial(_become, "convoy-bench")
mpicc = partial(_become, "convoy-mpicc")
mpicxx = partial(_become, "convoy-mpicxx")
mpifort = partial(_become, "convoy-mpifort")
