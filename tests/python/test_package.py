"""convoy_mpi's helpers, on every rank of a job on the emulator."""

import ctypes
import json
import sys
import tempfile
import unittest
from pathlib import Path
from types import SimpleNamespace

import convoy_mpi
from mpi4py import MPI

TOP = Path(__file__).parents[2]
sys.path.append(str(TOP / "examples"))
from reduce import DeviceFloats, cuda, use_gpu  # noqa: E402

NON_BLOCKING = 1
world = MPI.COMM_WORLD
use_gpu(world.rank)


class Streams(unittest.TestCase):
    def setUp(self):
        self.stream = ctypes.c_void_p()
        cuda("cuStreamCreate", ctypes.byref(self.stream), NON_BLOCKING)

    def route_of_sum(self, comm):
        values = DeviceFloats(1)
        cuda("cuCtxSynchronize")
        comm.Allreduce(MPI.IN_PLACE, values)
        route = convoy_mpi.last_route()
        cuda("cuStreamSynchronize", self.stream)
        self.assertEqual(values.values(), {world.size})
        return route

    def test_the_import_alone_serves_device_arrays(self):
        self.assertRegex(self.route_of_sum(world), "^engine .* over gpu$")

    def test_a_stream_is_followed(self):
        comm = convoy_mpi.follow_stream(SimpleNamespace(ptr=self.stream.value))
        self.assertEqual(comm.Get_info()["convoy_stream"], hex(self.stream.value))
        self.assertRegex(self.route_of_sum(comm), "^engine .* over gpu$")
        comm.Free()

    def test_a_stream_is_joined(self):
        for stream, messages, value in (
            (SimpleNamespace(cuda_stream=self.stream.value), True, "all"),
            (0, False, "true"),
        ):
            comm = convoy_mpi.join_stream(stream, world, messages=messages)
            self.assertEqual(comm.Get_info()["convoy_enqueue"], value)
            self.assertRegex(self.route_of_sum(comm), "^engine .*: queued$")
            comm.Free()

    def test_another_object_is_refused(self):
        with self.assertRaisesRegex(TypeError, "'fast' is not a stream"):
            convoy_mpi.join_stream("fast")


class Reports(unittest.TestCase):
    SAMPLE = TOP / "tests/samples/report-1.json"

    def read(self, text):
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / "report").write_text(text, encoding="utf-8-sig")
            return convoy_mpi.read_report(Path(folder) / "report")

    def test_the_first_release_is_read(self):
        report = convoy_mpi.read_report(self.SAMPLE)
        self.assertEqual((report.ranks, len(report.rows), report.summary), (2, 5, None))
        self.assertEqual((report.rows[2].algorithm, report.rows[2].bytes), ("bcube", 1769472))

    def test_a_later_member_is_passed_over(self):
        later = self.SAMPLE.read_text().replace('{"call"', '{"new": 1, "call"')
        self.assertEqual(self.read(later), convoy_mpi.read_report(self.SAMPLE))

    def test_another_file_is_refused(self):
        for text, cause in (
            ("", "Expecting value"),
            ("{}", "lacks the member 'format'"),
            (json.dumps({"format": "convoy-report", "version": 2}), "version 2"),
        ):
            with self.assertRaisesRegex(ValueError, cause):
                self.read(text)


if __name__ == "__main__":
    unittest.main()
