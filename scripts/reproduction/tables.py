"""The results as Markdown tables and as plots."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ...core.replacing import Output
from ...decomposition.reproduction import Results
from ..plots import PLOT_FILE, save_plot

_HEADING = "# The published experiments, rerun"
_TABLES_FILE = Output(
    "a reproduction's tables",
    lambda path: path.is_file() and path.read_bytes().startswith(_HEADING.encode()),
)
_TITLES = {
    "grids": "Grids",
    "sphere": "Sphere",
    "so3": "SO(3)",
    "lighting": "Pose x light",
    "speed": "Speed, in processor time",
}


def check_outputs(folder: Path) -> None:
    _TABLES_FILE.check(folder / "tables.md")
    for name in ("gaps.png", "grids.png"):
        PLOT_FILE.check(folder / name)


def _row(cells: Iterable[object]) -> str:
    texts = (
        "not reached"
        if cell is None
        else f"{round(cell, 3) + 0:.4g}"
        if isinstance(cell, float)
        else cell
        for cell in cells
    )
    return f"| {' | '.join(map(str, texts))} |"


def _table(header: list[str], rows: Iterable[Iterable[object]]) -> list[str]:
    return [_row(header), _row(["---"] * len(header)), *map(_row, rows), ""]


def _spread(values: list[float | None]) -> list[object]:
    reached = np.array([value for value in values if value is not None], float)
    measures = (np.min, np.median, np.max, np.mean)
    return [*(float(f(reached)) if len(reached) else None for f in measures), len(reached)]


def write_tables(results: Results, folder: Path) -> None:
    lines = [_HEADING, ""]
    for experiment, models in results.items():
        labels = [label for label in next(iter(models.values())) if label != "gap curve"]
        columns = {label: [figures[label] for figures in models.values()] for label in labels}
        names = [
            re.sub(r"(\W)", r"\\\1", " ".join(name.split()), flags=re.ASCII) for name in models
        ]
        lines += [f"## {_TITLES[experiment]}", ""]
        header = ["Figure", "Min", "Median", "Max", "Mean", "Models"]
        lines += _table(header, ([label, *_spread(values)] for label, values in columns.items()))
        lines += _table(["Figure", *names], ([label, *values] for label, values in columns.items()))
    with _TABLES_FILE.replacing(folder / "tables.md") as draft:
        draft.write_text("\n".join(lines), encoding="utf-8")


def write_plots(results: Results, folder: Path) -> None:
    from matplotlib.figure import Figure

    if curved := [name for name in ("sphere", "so3", "lighting") if name in results]:
        figure = Figure((3.2 * len(curved), 3), layout="constrained")
        panels = figure.subplots(1, len(curved), sharey=True, squeeze=False)[0]
        for axes, name in zip(panels, curved, strict=True):
            for figures in results[name].values():
                curve = np.clip(figures["gap curve"], 1e-3, None)
                axes.semilogy(np.arange(len(curve)) + 1, curve, color="C0", alpha=0.5, linewidth=1)
            axes.set(title=_TITLES[name], xlabel="eigenimages")
            axes.grid(alpha=0.3)
        panels[0].set_ylabel("exact less harmonic, points of energy")
        save_plot(figure, folder / "gaps.png")
    if "grids" in results:
        figure, kinds = Figure((6.4, 3), layout="constrained"), ["GL", "EA", "HEALPix"]
        panels = figure.subplots(1, 2, sharey=True, squeeze=False)[0]
        for axes, yardstick in zip(panels, ("plain", "weighted"), strict=True):
            for figures in results["grids"].values():
                labels = (f"{kind}, {yardstick} matrix: gap at k = 20, points" for kind in kinds)
                values = [max(figures[label], 1e-3) for label in labels]
                axes.semilogy(kinds, values, "o-", color="C0", alpha=0.5, linewidth=1, markersize=3)
            axes.set_title(f"Against the {yardstick} matrix")
            axes.grid(alpha=0.3)
        panels[0].set_ylabel("gap at k = 20, points of energy")
        save_plot(figure, folder / "grids.png")
