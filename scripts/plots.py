"""Plots as PNG files, marked as ours so that only they are ever replaced."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ..core.image_files import made_by
from ..core.replacing import Output

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SIGNATURE = "eigenpose"
PLOT_FILE = Output("a plot that eigenpose made", partial(made_by, _SIGNATURE))


def save_plot(figure: "Figure", path: Path, dpi: int = 90) -> None:
    with PLOT_FILE.replacing(path) as draft:
        figure.savefig(draft, format="png", dpi=dpi, metadata={"Software": _SIGNATURE})
