"""Makes mpi4py's calls work on GPU arrays. Import it before mpi4py.MPI:

import convoy_mpi
from mpi4py import MPI
"""

from ._library import last_route
from ._report import Cause, Report, Row, Summary, Totals, read_report
from ._streams import follow_stream, join_stream

__all__ = [
    "Cause",
    "Report",
    "Row",
    "Summary",
    "Totals",
    "follow_stream",
    "join_stream",
    "last_route",
    "read_report",
]
