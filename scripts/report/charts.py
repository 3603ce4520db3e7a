"""Small charts as SVG. They take their colours from the page's style sheet, by class."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

_WIDTH, _HEIGHT = 400, 240
_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 386, 10, 200


class Axis(NamedTuple):
    label: str
    low: float
    high: float
    ticks: Sequence[float]
    log: bool = False

    def share(self, values: np.ndarray | Sequence[float]) -> np.ndarray:
        """How far along the axis each value is, from 0 to 1."""
        warp = np.log if self.log else np.asarray
        clipped = np.clip(values, self.low, self.high)
        return (warp(clipped) - warp(self.low)) / (warp(self.high) - warp(self.low))


def linear_axis(label: str, high: float, *, whole: bool = False) -> Axis:
    """From zero to a round number at or above `high`."""
    high = max(high, 1 if whole else 1e-9)
    power = 10 ** np.floor(np.log10(high / 5))
    step = max(min(n * power for n in (1, 2, 5, 10) if 5 * n * power >= high * 0.999), whole)
    ticks = step * np.arange(np.ceil(high / step - 1e-6) + 1)
    return Axis(label, 0, ticks[-1], ticks.tolist())


def log_axis(label: str, low: float, high: float) -> Axis:
    """Labelled at powers of ten, and between them if it is short."""
    high = max(high, 2 * low)
    powers = 10.0 ** np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
    ticks = np.outer(powers, (1, 2, 5) if high / low <= 300 else (1,)).ravel()
    return Axis(label, low, high, ticks[(ticks >= low * 0.999) & (ticks <= high)].tolist(), True)


def _text(x: float, y: float, words: str, anchor: str = "middle", turn: int = 0) -> str:
    where = f'transform="translate({x:.1f} {y:.1f}) rotate({turn})" text-anchor="{anchor}"'
    return f"<text {where}>{Markup.escape(words)}</text>"


def _path(x: Iterable[float], y: Iterable[float], style: str) -> str:
    points = " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(x, y, strict=True))
    return f'<polyline class="{style}" points="{points}"/>'


def _dots(x: np.ndarray, y: np.ndarray, styles: Sequence[str], radius: float) -> list[str]:
    return [
        f'<circle class="{style}" cx="{a:.1f}" cy="{b:.1f}" r="{radius:.1f}"/>'
        for a, b, style in zip(x, y, styles, strict=True)
    ]


def _svg(parts: Iterable[str], height: int = _HEIGHT) -> Markup:
    return Markup(f'<svg viewBox="0 0 {_WIDTH} {height}" role="img">{"".join(parts)}</svg>')


class Chart:
    """Two axes, and the marks that have been drawn between them."""

    def __init__(self, x: Axis, y: Axis) -> None:
        self.x, self.y = x, y
        self.parts = [
            _text((_LEFT + _RIGHT) / 2, _HEIGHT - 5, x.label),
            _text(11, (_TOP + _BOTTOM) / 2, y.label, turn=-90),
        ]
        across, down = self._place(x.ticks, y.ticks)
        for at, tick in zip(across, x.ticks, strict=True):
            self.parts += [_path((at, at), (_TOP, _BOTTOM), "rule")]
            self.parts += [_text(at, _BOTTOM + 16, f"{tick:g}")]
        for at, tick in zip(down, y.ticks, strict=True):
            self.parts += [_path((_LEFT, _RIGHT), (at, at), "rule")]
            self.parts += [_text(_LEFT - 5, at + 4, f"{tick:g}", "end")]

    def _place(
        self, x: np.ndarray | Sequence[float], y: np.ndarray | Sequence[float]
    ) -> tuple[np.ndarray, np.ndarray]:
        across = _LEFT + (_RIGHT - _LEFT) * self.x.share(x)
        return across, _BOTTOM + (_TOP - _BOTTOM) * self.y.share(y)

    def line(self, x: np.ndarray, y: np.ndarray, style: str) -> "Chart":
        self.parts.append(_path(*self._place(x, y), f"line {style}"))
        return self.dots(x, y, [style] * len(x)) if len(x) <= 16 else self

    def dots(self, x: np.ndarray, y: np.ndarray, styles: Sequence[str]) -> "Chart":
        self.parts += _dots(*self._place(x, y), styles, 3 if len(x) < 500 else 2)
        return self

    def svg(self) -> Markup:
        return _svg(self.parts)


def _hammer(azimuth_rad: np.ndarray, colatitude_rad: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Hammer's equal-area projection, with azimuth zero in the middle."""
    sine = np.sin(colatitude_rad)
    scale = 1 / np.sqrt(1 + sine * np.cos(azimuth_rad / 2))
    x, y = scale * sine * np.sin(azimuth_rad / 2), scale * np.cos(colatitude_rad)
    return _WIDTH / 2 + 184 * x, 112 - 92 * y


def sphere_map(
    azimuth_rad: np.ndarray, colatitude_rad: np.ndarray, styles: Sequence[str], axes: str
) -> Markup:
    """One dot per direction. `axes` names those at azimuth 0, at azimuth 90 and at the pole."""
    sweep = np.linspace(0, np.pi, 37)
    parts = [
        _path(*_hammer(np.full(37, azimuth), sweep), "rule")
        for azimuth in np.linspace(-np.pi, np.pi, 9)
    ] + [
        _path(*_hammer(2 * sweep - np.pi, np.full(37, colatitude)), "rule")
        for colatitude in sweep[6:-1:6]
    ]
    x, y = _hammer((azimuth_rad + np.pi) % (2 * np.pi) - np.pi, colatitude_rad)
    parts += _dots(x, y, styles, np.clip(60 / np.sqrt(len(x)), 1.8, 4.5))
    names = [
        f"\u2212{axes[0]}",
        f"\u2212{axes[1]}",
        f"+{axes[0]}",
        f"+{axes[1]}",
        f"\u2212{axes[0]}",
    ]
    across = _hammer(np.linspace(-np.pi, np.pi, 5), np.full(5, np.pi / 2))[0]
    parts += [_text(at, 116, name) for at, name in zip(across, names, strict=True)]
    parts += [_text(_WIDTH / 2, 12, f"+{axes[2]}"), _text(_WIDTH / 2, 220, f"\u2212{axes[2]}")]
    return _svg(parts, 226)
