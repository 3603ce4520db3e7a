"""Options and their values as users write them, on the command line, in a file or in Python.

A table of `Option`s serves all three. A parser takes text or a native value, gives back what it
is given if that is already parsed, and raises ValueError or TypeError on anything else.
"""

import difflib
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..core import EigenposeError


class Option(NamedTuple):
    parse: Callable[[Any], Any]
    form: str  # how a value looks; empty for a switch
    help: str
    is_path: bool = False  # in a scene file, text is a path from that file's folder


def word(value: Any) -> str:
    return str.strip(value).lower()


def words(value: Any) -> tuple[str, ...]:
    parts = re.findall(r"[^,;\s]+", value) if isinstance(value, str) else value
    return tuple(word(part) for part in parts)


def switch(value: Any) -> bool:
    return ("false", "true").index(str(value).strip().lower()) == 1


def number(value: Any) -> float:
    if isinstance(value, bool) or not np.isfinite(float(value)):
        raise ValueError(value)
    return float(value)


def whole(value: Any) -> int:
    if not number(value).is_integer():
        raise ValueError(value)
    return int(value) if str(value).isdecimal() else int(number(value))


def path(value: Any) -> Path:
    return Path(value).expanduser()


def path_or_value(value: Any) -> Any:
    """For what may be a file or, in Python, the thing itself."""
    return path(value) if isinstance(value, str | os.PathLike) else value


def several(parse: Callable[[Any], Any], between: str, *counts: int) -> Callable[[Any], tuple]:
    """The parser of a tuple of one of `counts` lengths, whose text is split at a pattern."""

    def parse_all(value: Any) -> tuple:
        parts = re.split(between, value) if isinstance(value, str) else np.ravel(value).tolist()
        if len(parts) not in counts:
            raise ValueError(value)
        return tuple(parse(part) for part in parts)

    return parse_all


# Each gives one value or two, so take [0] and [-1].
number_range = several(number, ":", 1, 2)
image_size = several(whole, "[xX\u00d7]", 1, 2)


def parse_value(name: str, value: Any, table: Mapping[str, Option]) -> Any:
    """One option's value in its parsed form."""
    if name not in table:
        nearest = difflib.get_close_matches(name, table, 1, 0)[0]
        raise EigenposeError(f"No option is called {name!r}; did you mean {nearest!r}?")
    try:
        return table[name].parse(value)
    except EigenposeError as error:
        raise EigenposeError(f"{name}: {error}") from None
    except (ValueError, TypeError, OverflowError):
        form = table[name].form or "true|false"
        raise EigenposeError(f"{name} takes {form}, not {value!r}.") from None


def parse_values(given: Mapping[str, Any], table: Mapping[str, Option]) -> dict[str, Any]:
    """All of them but those that are None, which keep their defaults."""
    return {k: parse_value(k, value, table) for k, value in given.items() if value is not None}


def pick(values: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: values[name] for name in names if name in values}
