"""Work that is complete when MPI's requests are: messages, and collectives on CPU tensors."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from datetime import timedelta

import torch
import torch.distributed as dist
from mpi4py import MPI
from torch.futures import Future

Tensors = list[torch.Tensor]

# MPI may still use the buffers of a request that has been given up.
abandoned: list["HostWork"] = []


def _nap(age: float) -> None:
    """Adds about 1% to a wait."""
    time.sleep(min(age / 100, 0.002) if age > 0.002 else 0)


class HostWork(dist.Work):
    """Works of one `line` start in the order of their submission. Any thread may advance one."""

    def __init__(
        self,
        name: str,
        line: Hashable,
        start: Callable[[], list[MPI.Request]],
        outputs: Tensors,
        timeout: timedelta,
        *,
        afterwards: Sequence[Callable[[], object]] = (),
        is_ready: Callable[[], bool] | None = None,
    ) -> None:
        super().__init__()
        self.name = name
        self.line = line
        self.is_ready = is_ready
        self.requests: list[MPI.Request] | None = None
        self.submitted = time.monotonic()
        self._start = start  # holds the buffers
        self._outputs = outputs
        self._seconds = timeout.total_seconds()
        self._afterwards = afterwards
        self._lock = threading.Lock()
        self._statuses: list[MPI.Status] = []
        self._is_over = False
        self._error: Exception | None = None
        self._is_announced = False
        self._future: Future[Tensors] | None = None

    @property
    def is_collective(self) -> bool:
        return self.name not in ("send", "recv")

    def start(self) -> None:
        with self._lock:
            if not self._is_over:
                self.requests = self._start()

    def advance(self) -> bool:
        """Returns whether it is over."""
        with self._lock:
            try:
                if not self._is_over and self.requests is not None:
                    self._test(self.requests)
            except Exception as error:
                self._error, self._is_over = error, True
        if not self._is_over and time.monotonic() - self.submitted > self._seconds:
            self._time_out(self._seconds)
        return self._is_over

    def _test(self, requests: list[MPI.Request]) -> None:
        # One by one, since MPI_Testall would hide an error's text in a status.
        while requests:
            status = MPI.Status()
            if not requests[-1].Test(status):
                return
            self._statuses.append(status)
            requests.pop()
        # The only mode in which any thread may write to any tensor.
        with torch.inference_mode():
            for step in self._afterwards:
                step()
        self._is_over = True
        self._start, self._afterwards = list, ()

    def _time_out(self, seconds: float) -> None:
        self.give_up(dist.DistBackendError(f"{self.name}: Timed out after {seconds:g} s"))

    def give_up(self, error: Exception) -> None:
        with self._lock:
            if self._is_over:
                return
            if self.requests and self.name == "recv":
                self.requests[0].Cancel()
                status = MPI.Status()
                self.requests.pop().Wait(status)
                if not status.Is_cancelled():
                    self._statuses.append(status)
                    return
            if self.requests:
                abandoned.append(self)
            self._error, self._is_over = error, True

    def drive(self, seconds: float = 0) -> None:
        """Until it is over."""
        begun = time.monotonic()
        while not self.advance():
            age = time.monotonic() - begun
            if 0 < seconds < age:
                self._time_out(seconds)
            _nap(age)

    def announce(self) -> None:
        """Once it is over. This runs the callbacks of its future."""
        with self._lock:
            self._is_announced = True
            future, self._future = self._future, None
        if future is not None:
            future.set_result(self._outputs)

    def wait(self, timeout: timedelta = timedelta(0)) -> bool:
        self.drive(timeout.total_seconds())
        if self._error is not None:
            raise self._error
        return True

    def get_future(self) -> Future[Tensors]:
        with self._lock:
            if self._future is None:
                self._future = Future()
                if self._is_announced:
                    self._future.set_result(self._outputs)
            future = self._future
        # PyTorch's C++ code sees an error only if a callback has raised it.
        return future.then(lambda _: self.result())

    def result(self) -> Tensors:
        self.wait()
        return self._outputs

    def synchronize(self) -> None:
        self.wait()

    def is_completed(self) -> bool:
        return self.advance()

    def is_success(self) -> bool:
        return self._error is None

    def exception(self) -> Exception | None:
        return self._error

    def _source_rank(self) -> int:
        self.wait()
        return self._statuses[0].source

    source_rank = _source_rank


class Progress:
    """A thread that starts and advances works while the program does something else."""

    def __init__(self) -> None:
        self._pending: dict[HostWork, None] = {}
        self._unstarted: Counter[Hashable] = Counter()
        self._changed = threading.Condition()
        self._is_stopping = False
        self._thread = threading.Thread(target=self._run, name="convoy_mpi", daemon=True)
        self._thread.start()

    def submit(self, work: HostWork) -> HostWork:
        with self._changed:
            if work.is_ready is None and self._unstarted[work.line] == 0:
                work.start()
            else:
                self._unstarted[work.line] += 1
            if not (work.is_collective and threading.current_thread() is self._thread):
                self._pending[work] = None
                self._changed.notify()
                return work
        # It comes from a future's callback, which may go on to wait for this one's future.
        work.drive()
        work.announce()
        return work

    def pending(self) -> list[HostWork]:
        with self._changed:
            return list(self._pending)

    def stop(self) -> None:
        with self._changed:
            self._is_stopping = True
            self._changed.notify()
        self._thread.join()

    def _run(self) -> None:
        last_news = time.monotonic()
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._pending or self._is_stopping)
                if self._is_stopping:
                    return
                last_news = max(last_news, next(reversed(self._pending)).submitted)
            if self._sweep():
                last_news = time.monotonic()
            # Even a short sleep leaves the interpreter to the program.
            time.sleep(min((time.monotonic() - last_news) / 100, 0.002))

    def _sweep(self) -> bool:
        held = set()
        has_news = False
        for work in self.pending():
            if work.line in held:
                continue
            if work.requests is None and not self._try_to_start(work):
                held.add(work.line)
            elif work.advance():
                with self._changed:
                    del self._pending[work]
                work.announce()
                has_news = True
            elif work.is_collective:
                # Callbacks may start collectives, and so must run in one order on all ranks.
                held.add(work.line)
        return has_news

    def _try_to_start(self, work: HostWork) -> bool:
        try:
            if not work.advance() and work.is_ready is not None and not work.is_ready():
                return False
            work.start()
        except Exception as error:
            work.give_up(error)
        with self._changed:
            self._unstarted -= Counter([work.line])
        return True
