"""Plots as PNG files, marked as ours so that only they are ever replaced."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..core.replacing import Output

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MARK = b"tEXtSoftware\0eigenpose"


def _is_plot(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _MARK in file.read(200)


PLOT_FILE = Output("a plot that eigenpose made", _is_plot)


def save_plot(figure: "Figure", path: Path, dpi: int = 90) -> None:
    with PLOT_FILE.replacing(path) as draft:
        figure.savefig(draft, format="png", dpi=dpi, metadata={"Software": "eigenpose"})
