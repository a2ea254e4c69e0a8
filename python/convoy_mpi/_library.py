"""Loads libconvoy.so, so that libraries which are loaded later call it in place of their MPI."""

import ctypes
import os
import sys
from pathlib import Path

PREFIX = Path(__file__).parent / "prefix"


def _load() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libconvoy.so.0", os.RTLD_NOLOAD)  # as under convoy-run
    except OSError:
        pass
    if "mpi4py.MPI" in sys.modules:
        raise ImportError(
            "convoy_mpi was imported after mpi4py.MPI, whose calls now go straight to the MPI. "
            "Import convoy_mpi first, or start the program with convoy-run."
        )
    return ctypes.CDLL(str(PREFIX / "lib/libconvoy.so.0"), os.RTLD_GLOBAL)


library = _load()
library.convoy_last_route.restype = ctypes.c_char_p


def last_route() -> str:
    """Says what became of the calling thread's last collective, or other call on GPU memory.

    The text begins with "pass", "stage" or "engine". It is empty if there has been no such call.
    """
    return str(library.convoy_last_route(), "utf-8") if "mpi4py.MPI" in sys.modules else ""


def handle(name: str) -> int:
    """Of a datatype or an op of convoy.h, once MPI runs."""
    function = library[name]
    function.restype = ctypes.c_size_t
    return int(function())
