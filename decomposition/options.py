"""The choices that a build takes, checked before any image is rendered or read."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from ..core import EigenposeError
from ..scenes import Grid
from .harmonics.plans import HarmonicSettings
from .normalize import MODES
from .solvers.rules import StoppingRule

METHODS = ("auto", "harmonic", "svd")
SUBSPACES = ("principal", "discriminative")
FOLDS = "folds"  # in place of a number k: the fewest eigenimages that unfold the manifold


def default_k(n_images: int) -> int:
    """The number of eigenimages to keep when no stopping rule is given.

    By 64 the nearest-view search has levelled off for most objects, and refinement needs no more.
    """
    return max(1, min(64, n_images - 1))


@dataclass(frozen=True)
class BuildOptions:
    """The keywords of `build_eigenspace` that decide its result."""

    method: str = "auto"
    normalize: str = "full"
    k: int | str | None = None
    energy: float | None = None
    energy_step: float | None = None
    keep_ties: bool = False
    center: bool = True
    color: bool = False
    subspace: str = "principal"
    harmonic: HarmonicSettings | None = None

    def __post_init__(self) -> None:
        for name, choices in (("method", METHODS), ("normalize", MODES), ("subspace", SUBSPACES)):
            if (value := getattr(self, name)) not in choices:
                raise EigenposeError(f"{name} takes {', '.join(choices)}, not {value!r}.")
        for name in ("keep_ties", "center", "color"):
            if (value := getattr(self, name)) not in (True, False):
                raise EigenposeError(f"{name} is true or false, not {value!r}.")
        if self.method != "harmonic" and self.harmonic not in (None, HarmonicSettings()):
            raise EigenposeError(f"Harmonic settings need the method harmonic, not {self.method}.")
        if self.subspace != "principal" and (self.energy or self.energy_step or self.keep_ties):
            raise EigenposeError(
                f"The {self.subspace} subspace is not ordered by energy; choose its size with k."
            )
        self.rule(1)

    @property
    def has_target(self) -> bool:
        """Whether a count or an energy was asked for, and so can be missed."""
        return (self.k, self.energy, self.energy_step) not in ((None,) * 3, (FOLDS, None, None))

    def rule(self, otherwise_k: int) -> StoppingRule:
        if not self.has_target:
            return StoppingRule(otherwise_k, keep_ties=self.keep_ties)
        k: Any = self.k
        return StoppingRule(k, self.energy, self.energy_step, self.keep_ties)

    def check_views(self, grid: Grid | None, name: str) -> None:
        if self.method == "harmonic" and (grid is None or grid.kind in ("random", "poses")):
            raise EigenposeError(
                f"{name} has no regular grid of views, which the harmonic method needs; "
                "use --method auto."
            )


BUILD_OPTIONS = tuple(each.name for each in fields(BuildOptions) if each.name != "harmonic")


def check_build_options(options: Mapping[str, Any], views: Grid | None = None) -> None:
    """Refuse keywords that `build_eigenspace` would refuse, for a dataset of these `views`."""
    if unknown := set(options) - {*BUILD_OPTIONS, "harmonic"}:
        raise EigenposeError(
            f"No build setting is called {min(unknown)!r}; choose from {', '.join(BUILD_OPTIONS)}."
        )
    checked = BuildOptions(**options)
    if views is not None:
        checked.check_views(views, views.spec)
