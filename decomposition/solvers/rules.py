"""When to stop adding eigenimages."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from ...core import EigenposeError

PROMISE = 5e-4  # `auto` comes within 0.05 points of the exact energy recovery
_TIE = 0.01  # rolled views give pairs of eigenvalues that the square raster splits by less
_ROUNDING = 2e-6  # of an energy summed from single-precision products


@dataclass(frozen=True)
class StoppingRule:
    """One of: a count, an energy recovery to reach, or the gain at which to stop."""

    k: int | None = None
    energy: float | None = None
    energy_step: float | None = None
    keep_ties: bool = False  # go on while the next eigenimage is as strong as the last

    def __post_init__(self) -> None:
        if sum(value is not None for value in (self.k, self.energy, self.energy_step)) != 1:
            raise EigenposeError("Give just one of k, energy and energy_step.")
        whole = isinstance(self.k, Integral) and not isinstance(self.k, bool)
        if self.k is not None and not (whole and self.k >= 1):
            raise EigenposeError(f"k must be a whole number, 1 or more, not {self.k}.")
        for name, example in (("energy", 0.9), ("energy_step", 0.01)):
            value: Any = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 < float(value) <= 1):
                raise EigenposeError(
                    f"{name} is a share above 0 and up to 1, such as {example}, not {value}."
                )

    def count(self, shares: np.ndarray) -> int | None:
        """How many to keep, given each one's share of the energy in falling order.

        None if these are not enough.
        """
        if self.energy is not None:
            enough = np.cumsum(shares) >= self.energy - _ROUNDING
        elif self.energy_step is not None:
            enough = shares <= self.energy_step
        else:
            enough = np.arange(1, len(shares) + 1) >= (self.k or 0)
        if not enough.any():
            return None
        count = int(enough.argmax()) + 1
        if self.keep_ties:
            count = int(np.sum(shares >= (1 - _TIE) * shares[count - 1]))
        return count

    def wanted(self, shares: np.ndarray) -> int:
        """How many to look for next: the count, or a guess while these are not enough."""
        return self.count(shares) or self.k or max(24, 2 * len(shares))
