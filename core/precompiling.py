"""Compiling a command's loops on spare cores, ahead of its need for them.

Numba compiles one function at a time, so only another process can help, through the cache on disk.
Nothing depends on it: a loop that no helper has left there is compiled when it is called.
"""

import gc
import json
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

_MOST_HELPERS = 3  # each takes 200 MB, and more would only wait for the longest loop


class Schedule:
    """The command and its helpers each take the next loop of a list that nobody has taken."""

    def __init__(self, listing: Path, task: str) -> None:
        self._listing, self._task = listing, task
        self._changed = threading.Condition()
        self._waiting: dict[str, list[Any]] = {}
        self._in_hand: set[str] = set()  # being compiled by a helper
        self._helpers: list[Any] = []
        self._begun = False
        self.asked: dict[str, list[Any]] = {}  # the signatures of every loop so far, in order

    def claim(self, name: str, signature: Any) -> None:
        """Before a loop is looked for in the cache. While a helper has it, compile others."""
        with self._changed:
            self.asked.setdefault(name, []).append(signature)
            self._waiting.pop(name, None)
        while name in self._in_hand and (other := self._take(for_helper=False)):
            compile_loop(*other)
        with self._changed:
            self._changed.wait_for(lambda: name not in self._in_hand)

    def missed(self, name: str) -> None:
        """The first listed loop that the cache lacks sets the helpers going on those after it."""
        from .processes import ChildProcess
        from .workers import thread_count

        with suppress(OSError):
            if self._begun or name not in (loops := listed_loops(self._listing, self._task)):
                return
            self._begun, later = True, list(loops)[list(loops).index(name) :]
            self._waiting = {each: loops[each] for each in later if each not in self.asked}
            for _ in range(min(thread_count() - 1, _MOST_HELPERS, len(self._waiting))):
                self._helpers.append(helper := ChildProcess("Numba", "compiling"))
                threading.Thread(target=self._feed, args=(helper,), daemon=True).start()

    def _take(self, for_helper: bool) -> tuple[str, list[Any]] | None:
        with self._changed:
            if (name := next(iter(self._waiting), None)) is None:
                return None
            if for_helper:
                self._in_hand.add(name)
            return name, self._waiting.pop(name)

    def _feed(self, helper: Any) -> None:
        with suppress(Exception):  # it has died, or been closed
            helper.call(__name__, "prepare_helper", tempfile.gettempdir())
            while loop := self._take(for_helper=True):
                try:
                    helper.call(__name__, "compile_loop", *loop)
                finally:
                    with self._changed:
                        self._in_hand.remove(loop[0])
                        self._changed.notify_all()
        helper.close()

    def close(self) -> None:
        for helper in self._helpers:
            helper.close()


schedules: list[Schedule] = []


@contextmanager
def compiling_ahead(listing: Path, task: str) -> Iterator[Schedule]:
    """Within the block, helpers compile what `listing` names for `task`, if that is not cached."""
    schedules.append(schedule := Schedule(listing, task))
    try:
        yield schedule
    finally:
        schedules.remove(schedule)
        schedule.close()


@cache
def listed_loops(listing: Path, task: str) -> dict[str, list[Any]]:
    """A task's loops in the order of their first use, each with its signatures as plain data."""
    listed = json.loads(listing.read_bytes())
    return {name: listed["signatures"][name] for name in listed["tasks"].get(task, ())}


def prepare_helper(temporary_folder: str) -> None:
    gc.disable()
    tempfile.tempdir = temporary_folder  # where a read-only install has its cache
    import_module("eigenpose.core.compiling")  # before it holds a loop that the command could need


def compile_loop(name: str, signatures: list[Any]) -> None:
    for signature in signatures:
        with suppress(Exception):  # the list is out of date
            _find(name).compile(tuple(map(type_from_data, signature)))


def name_of(thing: Any) -> str:
    return f"{thing.__module__.removeprefix('eigenpose.')}:{thing.__qualname__}"


def _find(name: str) -> Any:
    module, attribute = name.split(":")
    return getattr(import_module(f"eigenpose.{module}"), attribute)


def type_as_data(kind: Any) -> Any:
    """A Numba type as JSON: "int64", "float32 2 C", a list for a tuple, a dict for a named one."""
    from numba import types

    if isinstance(kind, types.BaseTuple):
        members = [type_as_data(member) for member in kind.types]  # pyright: ignore[reportAttributeAccessIssue]
        named = isinstance(kind, types.NamedTuple | types.NamedUniTuple)
        return {name_of(kind.instance_class): members} if named else members
    if isinstance(kind, types.Array):
        return f"{kind.dtype} {kind.ndim} {kind.layout}{'' if kind.mutable else ' readonly'}"
    return str(kind)


def type_from_data(data: Any) -> Any:
    from numba import types

    if isinstance(data, dict):
        ((name, members),) = data.items()
        return types.BaseTuple.from_types(list(map(type_from_data, members)), _find(name))
    if isinstance(data, list):
        return types.BaseTuple.from_types(list(map(type_from_data, data)))
    name, *shape = data.split()
    number = types.boolean if name == "bool" else getattr(types, name)
    return types.Array(number, int(shape[0]), shape[1], len(shape) > 2) if shape else number
