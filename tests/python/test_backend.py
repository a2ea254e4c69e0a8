"""The back end for torch.distributed, on every rank of a job of 2 or more.

TEST_DEVICE is cpu, cuda, or emulator. TEST_ROUTE is how a large collective must end its route.
"""

import os
import time
import unittest
from datetime import timedelta
from functools import reduce

import convoy_mpi.torch
import torch
import torch.distributed as dist
from torch.distributed import ReduceOp

DEVICE = os.environ.get("TEST_DEVICE", "cpu")
LARGE = 1 << 16
dist.init_process_group("convoy", timeout=timedelta(seconds=60))
rank, size = dist.get_rank(), dist.get_world_size()
ranks = range(size)
after, before = (rank + 1) % size, (rank - 1) % size
if DEVICE == "emulator":
    import emulated_torch

    emulated_torch.install(rank)
elif DEVICE == "cuda":
    torch.cuda.set_device(rank % torch.cuda.device_count())

on_cpu = unittest.skipUnless(DEVICE == "cpu", "for CPU tensors")
on_gpu = unittest.skipIf(DEVICE == "cpu", "for GPU tensors")


def put(tensor):
    return tensor.clone() if DEVICE == "cpu" else tensor.cuda()


def values(of, count=6, dtype=torch.float32):
    return ((torch.arange(count) * 3 + of * of) % 5 + 1).to(dtype)


def zeros(*shape, dtype=torch.float32):
    return put(torch.zeros(shape, dtype=dtype))


class Case(unittest.TestCase):
    def same(self, got, expected):
        got = [x.cpu() for x in got] if isinstance(got, list) else got.cpu()
        torch.testing.assert_close(got, expected, rtol=0, atol=0)


class Collectives(Case):
    def test_reductions_have_every_op_and_type(self):
        ops = {
            ReduceOp.SUM: torch.add,
            ReduceOp.PRODUCT: torch.mul,
            ReduceOp.MIN: torch.minimum,
            ReduceOp.MAX: torch.maximum,
        }
        bitwise = {
            ReduceOp.BAND: torch.bitwise_and,
            ReduceOp.BOR: torch.bitwise_or,
            ReduceOp.BXOR: torch.bitwise_xor,
        }
        floats = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
        whole = (torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)
        for dtype in floats + whole:
            for op, combine in (ops if dtype in floats else ops | bitwise).items():
                for count in (6, LARGE):
                    with self.subTest(dtype=dtype, op=op, count=count):
                        each = [(values(r, count) - 2).to(torch.int8).to(dtype) for r in ranks]
                        tensor = put(each[rank])
                        dist.all_reduce(tensor, op)
                        self.same(tensor, reduce(combine, each))

    def test_halves_are_rounded_once(self):
        for dtype, large in ((torch.float16, 2048), (torch.bfloat16, 256)):
            each = [torch.full((LARGE,), large if r == 0 else 1.0) for r in ranks]
            tensor = put(each[rank].to(dtype))
            dist.all_reduce(tensor)
            self.same(tensor, sum(each).to(dtype))

    def test_averages(self):
        for dtype in (torch.bfloat16, torch.float32, torch.complex64, torch.int32):
            own = torch.full((size, 2), size * (rank + 1)).to(dtype)
            mean = torch.full((2,), size * (size + 1) // 2).to(dtype)
            everywhere, at_root, part = put(own), put(own), zeros(2, dtype=dtype)
            dist.all_reduce(everywhere, ReduceOp.AVG)
            dist.reduce(at_root, 1, ReduceOp.AVG)
            dist.group.WORLD.reduce_scatter(part, list(put(own)), ReduceOp.AVG).wait()
            self.same([everywhere, part], [mean.expand(size, 2), mean])
            self.same(at_root, mean.expand(size, 2) if rank == 1 else own)

    def test_a_factor_leaves_the_input_as_it_was(self):
        parts, own = put(values(rank, 2 * size)), zeros(2)
        dist.reduce_scatter(own, list(parts.split(2)), dist._make_nccl_premul_sum(0.5))
        total = sum(values(r, 2 * size) for r in ranks)
        self.same([own, parts], [total.split(2)[rank] / 2, values(rank, 2 * size)])

    def test_tensors_may_have_gaps(self):
        def table(of):
            return values(of, 12).view(4, 3)

        for call, column in (
            (dist.all_reduce, sum(table(r) for r in ranks)[:, 1]),
            (lambda x: dist.broadcast(x, 1), table(1)[:, 1]),
        ):
            tensor, expected = put(table(rank)), table(rank)
            call(tensor[:, 1])
            expected[:, 1] = column
            self.same(tensor, expected)

    def test_gathers_and_scatters(self):
        for counts in ([0] * size, [6] * size, [LARGE] * size, list(ranks)):
            each = [values(r, counts[r]) for r in ranks]
            gathered, own = [zeros(n) for n in counts], zeros(counts[rank])
            dist.all_gather(gathered, put(each[rank]))
            dist.reduce_scatter(own, gathered)
            self.same([*gathered, own], [*each, size * each[rank]])
            if len(set(counts)) > 1:
                continue
            gathered = [zeros(n) for n in counts] if rank == 1 else None
            dist.gather(put(each[rank]), gathered, 1)
            dist.scatter(own, gathered and gathered[::-1], 1)
            self.same(own, each[size - 1 - rank])
            single = zeros(sum(counts))
            dist.group.WORLD.gather_single(single, put(each[rank])).wait()
            self.same(single, torch.cat(each) * (rank == 0))

    def test_one_tensor_may_lie_within_the_other(self):
        whole = zeros(size, LARGE)
        whole[rank].copy_(put(values(rank, LARGE)))
        dist.group.WORLD.all_gather_single(whole, whole[rank]).wait()
        self.same(whole, torch.stack([values(r, LARGE) for r in ranks]))
        dist.group.WORLD.reduce_scatter_single(whole[rank], whole).wait()
        self.same(whole[rank], size * values(rank, LARGE))

    def test_all_to_all(self):
        for rows in (lambda source, to: 2, lambda source, to: (2 * source + to) % 3):
            sent = [values(rank + 7 * r, 4 * rows(rank, r)).view(-1, 4) for r in ranks]
            expected = [values(r + 7 * rank, 4 * rows(r, rank)).view(-1, 4) for r in ranks]
            got, single = [zeros(*x.shape) for x in expected], put(0 * torch.cat(expected))
            dist.all_to_all(got, [put(x) for x in sent])
            splits = (
                [[len(x) for x in side] for side in (expected, sent)] if rows(0, 0) == 0 else []
            )
            dist.all_to_all_single(single, put(torch.cat(sent)), *splits)
            self.same([*got, single], [*expected, torch.cat(expected)])

    def test_several_may_be_under_way_or_coalesced(self):
        tensors = [put(values(rank, count)) for count in (LARGE, 1, 100)]
        for work in reversed([dist.all_reduce(x, async_op=True) for x in tensors]):
            work.wait()
        with dist._coalescing_manager(device=tensors[0].device, async_ops=True) as coalesced:
            for tensor in tensors:
                dist.all_reduce(tensor)
        coalesced.wait()
        self.same(tensors, [size * sum(values(r, len(x)) for r in ranks) for x in tensors])

    def test_methods_have_their_short_forms(self):
        group = dist.group.WORLD
        least, spread, gathered = put(values(rank)), put(values(rank)), [zeros(6) for _ in ranks]
        group.allreduce(least, op=ReduceOp.MIN).wait()
        group.allgather(gathered, spread).wait()
        group.broadcast(spread, 1).wait()
        group.barrier(timeout=timedelta(seconds=30)).wait()
        each = [values(r) for r in ranks]
        self.same([least, spread, *gathered], [reduce(torch.minimum, each), each[1], *each])

    def test_subgroups(self):
        members = [0, size - 1]
        group = dist.new_group(members)
        if rank in members:
            tensor = put(values(rank))
            dist.all_reduce(tensor, group=group)
            dist.barrier(group)
            self.same(tensor, values(0) + values(size - 1))
            dist.destroy_process_group(group)

    @on_cpu
    def test_objects(self):
        everyones = [None] * size
        dist.all_gather_object(everyones, "x" * rank)
        self.assertEqual(everyones, ["x" * r for r in ranks])

    @on_cpu
    def test_a_callback_may_wait_for_another_collective(self):
        def again(done):
            return dist.all_reduce(done.value()[0], async_op=True).get_future().wait()

        time.sleep(0.1 * rank)
        future = dist.all_reduce(values(rank), async_op=True).get_future().then(again)
        self.same(future.wait(), [size * sum(values(r) for r in ranks)])

    def test_bad_arguments_are_named_and_leave_the_group_as_it_was(self):
        with self.assertRaisesRegex(TypeError, "ReduceOp.BAND with torch.float32"):
            dist.all_reduce(zeros(1), ReduceOp.BAND)
        with self.assertRaisesRegex(ValueError, f"have {size + 1} and 1"):
            dist.group.WORLD.all_gather_single(zeros(size + 1), zeros(1))
        with self.assertRaisesRegex(ValueError, "do not divide 7 rows"):
            dist.all_to_all_single(zeros(7), zeros(7), [1] * size, [1] * size)
        with self.assertRaisesRegex(TypeError, "takes the options of its collective"):
            dist.group.WORLD.allreduce_coalesced([zeros(1)], ReduceOp.MAX)
        with self.assertRaisesRegex(TypeError, "only dense"):
            dist.all_reduce(torch.eye(2).to_sparse())
        self.test_subgroups()


class Messages(Case):
    def test_sends_may_come_first_and_have_gaps(self):
        source, got = put(values(rank, 2 * LARGE).view(2, LARGE)), zeros(LARGE, 4)
        ops = [
            dist.P2POp(dist.isend, source.t(), after),
            dist.P2POp(dist.irecv, got[:, ::2], before),
        ]
        for work in dist.batch_isend_irecv(ops):
            work.wait()
        expected = torch.zeros(LARGE, 4)
        expected[:, ::2] = values(before, 2 * LARGE).view(2, LARGE).t()
        self.same(got, expected)

    def test_tags_and_any_source(self):
        sends = [dist.isend(put(values(rank + tag, LARGE)), after, tag=tag) for tag in (1, 2)]
        for tag in (2, 1):
            got = zeros(LARGE)
            self.assertEqual(dist.recv(got, tag=tag), before)
            self.same(got, values(before + tag, LARGE))
        for work in sends:
            work.wait()

    def test_one_that_is_too_long_fails(self):
        send = dist.isend(zeros(9), after)
        with self.assertRaisesRegex(RuntimeError, "(?i)truncated"):
            dist.recv(zeros(8), before)
        send.wait()

    def test_a_receive_times_out_and_takes_no_later_message(self):
        with self.assertRaisesRegex(dist.DistBackendError, "recv: Timed out after 0.2 s"):
            dist.irecv(zeros(LARGE), before, tag=1).wait(timedelta(seconds=0.2))
        dist.barrier()
        self.test_tags_and_any_source()


@on_gpu
class Streams(Case):
    def test_calls_follow_the_current_stream_and_are_followed(self):
        source, tensor, copy, got = (
            put(values(rank, LARGE)),
            zeros(LARGE),
            zeros(LARGE),
            zeros(LARGE),
        )
        torch.cuda.current_stream().synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            dist.all_reduce(tensor.copy_(source))
            self.assertRegex(convoy_mpi.last_route(), "^engine .*" + os.environ["TEST_ROUTE"])
            send = dist.isend(copy.copy_(tensor), after)
            dist.recv(got, before)
            send.wait()
            self.same(got, sum(values(r, LARGE) for r in ranks))

    @unittest.skipUnless(os.environ.get("TEST_ROUTE") == ": queued", "for ranks that can queue")
    def test_the_host_does_not_wait(self):
        tensor, token = put(values(rank, LARGE)), torch.zeros(1)
        dist.all_reduce(zeros(LARGE))
        if rank > 0:
            dist.recv(token, 0)
        work = dist.all_reduce(tensor, async_op=True)
        work.wait()
        if rank == 0:
            self.assertFalse(work.is_completed())
            with self.assertRaisesRegex(dist.DistBackendError, "Timed out"):
                work.wait(timedelta(seconds=0.1))
            for other in ranks[1:]:
                dist.send(token, other)
        self.same(tensor, sum(values(r, LARGE) for r in ranks))


@unittest.skipIf(DEVICE == "emulator", "needs PyTorch's kernels")
class Training(Case):
    def losses(self, backend, wrap):
        group = dist.new_group(backend=backend)
        torch.manual_seed(rank if wrap is self.ddp else 0)
        layers = [torch.nn.Linear(16, 257), torch.nn.Tanh(), torch.nn.Linear(257, 1)]
        model = wrap(torch.nn.Sequential(*layers).to(DEVICE), group)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
        torch.manual_seed(100 + rank)
        losses = []
        for _ in range(30):
            inputs = torch.randn(32, 16).to(DEVICE)
            loss = (model(inputs) - inputs.sum(1, keepdim=True)).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        return losses

    @staticmethod
    def ddp(model, group):
        return torch.nn.parallel.DistributedDataParallel(model, process_group=group)

    @staticmethod
    def fsdp(model, group):
        from torch.distributed.fsdp import fully_shard

        mesh = dist.device_mesh.DeviceMesh.from_group(group, DEVICE)
        for part in (model[0], model[2], model):
            fully_shard(part, mesh=mesh)
        return model

    def test_the_losses_are_those_over_gloo(self):
        for wrap in (self.ddp, self.fsdp):
            with self.subTest(wrap.__name__):
                losses = self.losses("convoy", wrap)
                torch.testing.assert_close(losses, self.losses("gloo", wrap), rtol=1e-4, atol=0)
                self.assertLess(losses[-1], losses[0] / 4)


if __name__ == "__main__":
    # After a failure, the ranks are out of step.
    if not unittest.main(exit=False, failfast=True).result.wasSuccessful():
        raise AssertionError(f"rank {rank} has failed")
