"""Running one function over many pieces of work: on this machine's cores, or on Dask."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from .errors import EigenposeError

Task = TypeVar("Task")
Result = TypeVar("Result")

_CONNECT_S = 10


def thread_count() -> int:
    """The cores that this process may use, or NUMBA_NUM_THREADS where that is set."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    return int(os.environ.get("NUMBA_NUM_THREADS") or cores)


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
    threaded: bool = True,
) -> Iterable[Result]:
    """Yield `work(task)` for each task, in order, with only a few results in memory at once.

    Threads help only where `work` releases the GIL. With a Dask `scheduler` address, `work` is
    pickled once and shared by all its tasks.
    """
    if scheduler is not None:
        results = _on_dask(work, tasks, scheduler)
    elif threaded and len(tasks) > 1 and thread_count() > 1:
        results = _on_threads(work, tasks)
    else:
        results = map(work, tasks)
    return progress(results, len(tasks), label)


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
