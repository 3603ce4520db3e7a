"""A comparison of eigenspaces as a table and as a plot."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from ..decomposition import Comparison

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CHOICES = ("name", "views", "method", "subspace")
# Each figure's heading, field, factor and decimals.
_FIGURES = (
    ("k", "k", 1, 0),
    ("images", "images", 1, 0),
    ("energy %", "energy", 100, 1),
    ("on test %", "test_energy", 100, 1),
    ("nearest deg", "nearest_median_deg", 1, 2),
    ("refined deg", "median_deg", 1, 2),
    ("within 5 %", "within_5_deg", 100, 1),
    ("build s", "build_seconds", 1, 2),
    ("query ms", "query_ms", 1, 2),
    ("MB", "megabytes", 1, 1),
)
# Each panel's title, and the legend and field of its bars.
_PANELS = (
    ("Energy recovered, %", {"training images": "energy", "test images": "test_energy"}),
    ("Median error, degrees", {"nearest view": "nearest_median_deg", "refined": "median_deg"}),
    ("Build, s", {"": "build_seconds"}),
    ("Query, ms", {"": "query_ms"}),
    ("Size, MB", {"": "megabytes"}),
)


def _varied(comparison: Comparison) -> list[str]:
    varied = [name for name in _CHOICES if len({getattr(r, name) for r in comparison.rows}) > 1]
    return varied or ["name"]


def comparison_table(comparison: Comparison) -> str:
    rows = comparison.rows
    columns = [
        _padded([name, *(getattr(row, name) for row in rows)], str.ljust)
        for name in _varied(comparison)
    ]
    for heading, field, factor, decimals in _FIGURES:
        if None not in (values := [getattr(row, field) for row in rows]):
            cells = [f"{factor * value:.{decimals}f}" for value in values]
            columns.append(_padded([heading, *cells], str.rjust))
    lines = ["  ".join(cells) for cells in zip(*columns, strict=True)]
    lines.append(f"All on the same {comparison.queries} test images. Errors are medians.")
    lines += [
        f"Errors of {name} are up to its symmetry: {words}."
        for name, words in comparison.symmetries.items()
    ]
    return "\n".join(lines)


def _padded(cells: list[str], pad: Callable[[str, int], str]) -> list[str]:
    return [pad(cell, max(map(len, cells))) for cell in cells]


def comparison_plot(comparison: Comparison) -> "Figure":
    from matplotlib.figure import Figure

    rows, varied = comparison.rows, _varied(comparison)
    figure = Figure((12, 1.5 + 0.42 * len(rows)), layout="constrained")
    shown = [each for each in _PANELS if getattr(rows[0], next(iter(each[1].values()))) is not None]
    panels = figure.subplots(1, len(shown), sharey=True, squeeze=False)[0]
    factors = {field: factor for _, field, factor, _ in _FIGURES}
    for axes, (title, fields) in zip(panels, shown, strict=True):
        height = 0.8 / len(fields)
        for index, (words, field) in enumerate(fields.items()):
            places = [row - 0.4 + (index + 0.5) * height for row in range(len(rows))]
            values = [factors[field] * getattr(row, field) for row in rows]
            bars = axes.barh(places, values, height, label=words)
            axes.bar_label(bars, fmt="{:.3g}", padding=2, fontsize=8)
        axes.set(title=title, xmargin=0.2, xticks=[])
        axes.spines[["top", "right", "bottom"]].set_visible(False)
        if any(fields):
            axes.legend(loc="upper left", bbox_to_anchor=(0, 0), ncols=2, frameon=False, fontsize=8)
    labels = [", ".join([*(getattr(r, name) for name in varied), f"k = {r.k}"]) for r in rows]
    panels[0].set_yticks(range(len(rows)), labels, parse_math=False)
    panels[0].invert_yaxis()
    figure.suptitle(f"On the same {comparison.queries} test images")
    return figure
