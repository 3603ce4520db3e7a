"""Running one function over many pieces of work: on this machine's cores, or on Dask."""

import math
import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import numpy as np

from .errors import EigenposeError

Task = TypeVar("Task")
Result = TypeVar("Result")

_CONNECT_S = 10


def thread_count() -> int:
    """The cores that this process may use, or NUMBA_NUM_THREADS where that is set."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return int(os.environ.get("NUMBA_NUM_THREADS") or math.ceil(min(cores, cpu_quota())))


@cache
def cpu_quota(root: Path = Path("/")) -> float:
    """The cores' worth of time that a container or a systemd slice allows, or infinity.

    The limit of every control group from this process's own upwards applies. A container sees
    only the top of its hierarchy, whatever path it is told.
    """
    mount, groups, quotas = root / "sys/fs/cgroup", {PurePosixPath()}, [math.inf]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text(errors="replace").splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                group = PurePosixPath(name.lstrip("/"))
                groups |= {group, *group.parents}
    for group in groups:
        version_1 = [mount / "cpu" / group / f"cpu.cfs_{part}_us" for part in ("quota", "period")]
        for files in ([mount / group / "cpu.max"], version_1):
            with suppress(OSError, ValueError):  # "max" is no limit, and so is -1
                quota, period = map(int, " ".join(file.read_text() for file in files).split())
                quotas.append(quota / period if quota > 0 else math.inf)
    return min(quotas)


class _BlasLimit:
    """BLAS has one setting for the process: the first caller sets it and the last restores it."""

    def __init__(self) -> None:
        self._lock, self._callers, self._restore = threading.Lock(), 0, ExitStack()
        self._libraries: Any = None
        self._n_modules = 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        from threadpoolctl import ThreadpoolController

        with self._lock:
            if not self._callers:
                if len(sys.modules) != self._n_modules:  # an import may have brought another BLAS
                    self._libraries, self._n_modules = ThreadpoolController(), len(sys.modules)
                self._restore.enter_context(self._libraries.limit(limits=1, user_api="blas"))
            self._callers += 1
        try:
            yield
        finally:
            with self._lock:
                self._callers -= 1
                if not self._callers:
                    self._restore.close()


one_blas_thread = _BlasLimit()


@cache
def keep_freed_memory() -> None:
    """Let each task reuse the last one's arrays, whose pages would otherwise be faulted in anew.

    glibc keeps twice the size of the largest block freed so far, up to 32 MB: see mallopt(3).
    """
    np.empty(30 * 2**20, np.uint8)


def progress(items: Iterable[Result], total: int, label: str | None) -> Iterable[Result]:
    """Show a bar while `items` are drawn, if standard error is a terminal and it takes a while."""
    if label is None or not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    layout = "{l_bar}{bar}| {elapsed}, {remaining} left"
    return tqdm(items, label, total, leave=False, delay=0.3, bar_format=layout)


def run_tasks(
    work: Callable[[Task], Result],
    tasks: Sequence[Task],
    *,
    label: str | None = None,
    scheduler: str | None = None,
) -> Iterable[Result]:
    """Yield `work(task)` for each task, in order, with only a few results in memory at once.

    Threads help only where `work` releases the GIL. With a Dask `scheduler` address, `work` is
    pickled once and shared by all its tasks.
    """
    keep_freed_memory()
    if scheduler is not None:
        results = _on_dask(work, tasks, scheduler)
    elif len(tasks) > 1 and thread_count() > 1:
        results = _on_threads(work, tasks)
    else:
        results = map(work, tasks)
    return progress(results, len(tasks), label)


def even_batches(rows: Any, size: int) -> list[Any]:
    """Slices of at most `size` rows, and as many for each thread, so that none waits long."""
    threads = thread_count()
    count = max(min(threads * (1 + len(rows) // (size * threads)), len(rows)), 1)
    return [rows[len(rows) * k // count : len(rows) * (k + 1) // count] for k in range(count)]


def _in_order(submit: Callable[[Any], Any], tasks: Sequence[Any], ahead: int) -> Iterator[Any]:
    pending = deque()
    try:
        for task in tasks:
            pending.append(submit(task))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def _on_threads(work: Callable[[Task], Result], tasks: Sequence[Task]) -> Iterator[Result]:
    with ThreadPoolExecutor(thread_count()) as pool:
        yield from _in_order(lambda task: pool.submit(work, task), tasks, 2 * thread_count())


def _on_dask(
    work: Callable[[Task], Result], tasks: Sequence[Task], scheduler: str
) -> Iterator[Result]:
    try:
        from distributed import Client
    except ImportError:
        raise EigenposeError(
            "--scheduler needs Dask. Install it with: pip install 'dask[distributed]'"
        ) from None
    import operator
    import pickle

    import cloudpickle

    try:
        client = Client(scheduler, timeout=_CONNECT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise EigenposeError(
            f"No Dask scheduler answers at {scheduler}; check the address. ({error})"
        ) from None
    with client:
        # A task rather than scattered data: Dask can make it again if its worker dies.
        shared = client.submit(pickle.loads, cloudpickle.dumps(work), pure=False)
        ahead = 2 * max(2, sum(client.nthreads().values()))  # pyright: ignore[reportAttributeAccessIssue]
        yield from _in_order(
            lambda task: client.submit(operator.call, shared, task, pure=False), tasks, ahead
        )
