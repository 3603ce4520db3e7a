"""Lengths as users write them: a number or a range, with or without a unit."""

import re
from typing import Any, NamedTuple

import numpy as np

from ..core import EigenposeError
from .readers import metres_per

_LENGTH = re.compile(r"(.*?[0-9.])\s*([a-z]*)")


class Lengths(NamedTuple):
    """A range. One number gives a range with equal ends."""

    low: float
    high: float
    in_metres: bool = False  # a unit was given; otherwise the option says what the numbers mean

    def __str__(self) -> str:
        unit = "m" if self.in_metres else ""
        return (
            f"{self.low:g}{unit}" if self.low == self.high else f"{self.low:g}:{self.high:g}{unit}"
        )


def parse_lengths(value: Any) -> Lengths:
    """From "8", "6:12", "0.5:1.2m", "500mm:1.2m", a number, or a list of one or two of those.

    A unit on one end alone holds for both.
    """
    if isinstance(value, Lengths):
        return value
    parts = value.split(":") if isinstance(value, str) else np.ravel(value).tolist()
    matches = [_LENGTH.fullmatch(str(part).strip().lower()) for part in parts]
    ends = [(float(match[1]), match[2]) for match in matches if match]
    if len(ends) != len(parts) or len(ends) not in (1, 2):
        raise ValueError(value)
    shared = ends[-1][1] or ends[0][1]
    numbers = [number * (metres_per(unit or shared) if shared else 1) for number, unit in ends]
    if not np.isfinite(numbers).all():
        raise ValueError(value)
    # Rounded, so that 700mm and 0.7m are one scene.
    low, high = (float(f"{n:.15g}") if shared else n for n in (numbers[0], numbers[-1]))
    if low > high:
        raise EigenposeError(f"A range starts with its lower end, not as {value}.")
    return Lengths(low, high, bool(shared))
