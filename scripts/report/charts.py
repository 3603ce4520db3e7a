"""Matplotlib's charts as inline SVG, in the colours of the page's style sheet."""

import io
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import Markup

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Placeholders, each of which becomes the style sheet's variable of that name.
_NAMES = ("quiet", "rule", "first", "second", "third", "fine", "fair", "poor", "wrong", "alike")
COLORS = {name: f"#0a0b{index:02x}" for index, name in enumerate(_NAMES)}
_SIZE_INCHES = (4.6, 2.8)
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "eigenpose",
    "text.parse_math": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.edgecolor": COLORS["rule"],
    "grid.color": COLORS["rule"],
    **dict.fromkeys(
        ("axes.labelcolor", "text.color", "xtick.color", "ytick.color"), COLORS["quiet"]
    ),
    **{f"{axis}tick.{kind}.size": 0 for axis in "xy" for kind in ("major", "minor")},
}
_OVER_THE_FRAME: dict[str, Any] = {"clip_on": False, "zorder": 3}
_style_lock = threading.RLock()  # Matplotlib's settings belong to the whole process


@contextmanager
def _styled() -> Iterator[None]:
    from matplotlib import style

    with _style_lock, style.context(["default", _STYLE]):
        yield


def new_axes(xlabel: str, ylabel: str, **options: Any) -> "Axes":
    """An empty chart. `options` are those of Matplotlib's axes, such as `xscale` and `ylim`."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullLocator

    with _styled():
        box = (0.02, 0.08, 0.96, 0.84) if "projection" in options else (0.125, 0.16, 0.84, 0.8)
        axes = Figure(_SIZE_INCHES).add_axes(box, xlabel=xlabel, ylabel=ylabel, **options)
    for axis in (axes.xaxis, axes.yaxis):
        if axis.get_scale() == "log":
            low, high = axis.get_view_interval()
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high <= 300 * low else (1,)))
            axis.set_minor_locator(NullLocator())
            axis.set_major_formatter("{x:g}")
    return axes


def line(axes: "Axes", x: np.ndarray, y: np.ndarray, style: str) -> None:
    marker = "o" if len(x) <= 16 else ""
    axes.plot(
        x, y, color=COLORS[style], linewidth=1.6, marker=marker, markersize=4, **_OVER_THE_FRAME
    )


def dots(axes: "Axes", x: np.ndarray, y: np.ndarray, styles: Sequence[str], size: float) -> None:
    """Styles are drawn in the order in which they first appear."""
    for style in dict.fromkeys(styles):
        own = np.array(styles) == style
        looks = {"color": COLORS[style], "markersize": size, "markeredgewidth": 0}
        axes.plot(x[own], y[own], "o", **_OVER_THE_FRAME, **looks)


def svg(axes: "Axes") -> Markup:
    file, figure = io.StringIO(), axes.figure
    unwanted = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    with _styled():
        figure.savefig(file, format="svg", transparent=True, metadata=unwanted)  # pyright: ignore[reportAttributeAccessIssue]
    # The page needs no prologue or style of the chart's, and its ids would repeat.
    body = file.getvalue().partition("</defs>")[2]
    body = re.sub(r'<g id="[^"]*"', "<g", re.sub(r"\s+", " ", body))
    body = re.sub(
        r'<text style="[^"]*?(text-anchor: \w+)?(; fill[^"]*)?"', r'<text style="\1"', body
    )
    body = re.sub(r'(\.\d\d)\d+(?=[ "])', r"\1", body)
    for name, color in COLORS.items():
        body = body.replace(color, f"var(--{name})")
    width, height = (round(72 * side) for side in _SIZE_INCHES)
    return Markup(f'<svg viewBox="0 0 {width} {height}" role="img">{body}')


def sphere_map(
    azimuth_rad: np.ndarray, colatitude_rad: np.ndarray, styles: Sequence[str], names: str
) -> Markup:
    """One dot per direction, in Hammer's equal-area projection.

    `names` are those of the axes at azimuth 0, at azimuth 90 and at the pole.
    """
    axes = new_axes("", "", projection="hammer")
    axes.set(xticks=np.radians(range(-135, 180, 45)), yticks=np.radians(range(-60, 90, 30)))
    axes.tick_params(labelbottom=False, labelleft=False)
    size = float(np.clip(100 / np.sqrt(len(styles)), 3, 7.5))
    dots(
        axes, (azimuth_rad + np.pi) % (2 * np.pi) - np.pi, np.pi / 2 - colatitude_rad, styles, size
    )
    first, second, pole = names[:3]
    places = [
        (0.02, 0.5),
        (0.23, 0.5),
        (0.5, 0.5),
        (0.77, 0.5),
        (0.98, 0.5),
        (0.5, 1.05),
        (0.5, -0.05),
    ]
    labels = [
        f"-{first}",
        f"-{second}",
        f"+{first}",
        f"+{second}",
        f"-{first}",
        f"+{pole}",
        f"-{pole}",
    ]
    for place, label in zip(places, labels, strict=True):
        words = label.replace("-", "\u2212")
        axes.text(
            *place,
            words,
            ha="center",
            va="center",
            zorder=4,
            transform=axes.transAxes,
            usetex=False,
        )
    return svg(axes)
