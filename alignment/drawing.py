"""Poses drawn on a photograph: outline or box, axes and name."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations, product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..core import EigenposeError, Lens, Rigid
from ..core.color import as_srgb
from ..core.image_files import made_by
from ..core.masks import outline
from ..core.replacing import Output
from ..scenes import Model, Scene
from .results import box_around

_SIGNATURE = "eigenpose estimate"  # how a picture is known as ours, whichever command drew it
_LEAST_SIDE = 512  # smaller photographs are enlarged, to make room for lines and text
_OUTLINE_SIDE = 400  # pixels across the object at which its outline is traced
_AXES = {"x": "#ff4040", "y": "#30d050", "z": "#4090ff"}
_COLORS = ("#ffd830", "#30e0e0", "#ff70d0", "#ff9020", "#b0ff50", "#b090ff")


class Marker(NamedTuple):
    """One pose to draw."""

    label: str
    lens: Lens
    camera_from_center: Rigid  # the object's axes, placed at its middle
    radius: float
    outline: np.ndarray | None = None  # (n, 2) pixel positions
    extents: np.ndarray | None = None  # (3,) of a box, drawn where there is no outline
    color: int | None = None  # a number in the palette; by default, its place in the list


class Outliner:
    """Makes one model's markers. Keep it for a video."""

    def __init__(self, model: Model) -> None:
        from ..render.direct import DirectEngine

        self._model, self._vertices = model, model.vertices[model.used]
        self._engine = DirectEngine(Scene(Model(model.vertices, model.faces)))

    def marker(self, label: str, lens: Lens, pose: Rigid, color: int | None = None) -> Marker:
        """For the model at `pose`, which is camera from object."""
        middle = pose @ Rigid.from_translation(self._model.center)
        return Marker(label, lens, middle, self._model.radius, self._trace(lens, pose), None, color)

    def _trace(self, lens: Lens, pose: Rigid) -> np.ndarray:
        # A distorting lens sees past the frame of its pinhole, so that frame is widened.
        wide = lens.pinhole.cropped(-lens.width, -lens.height, 3 * lens.width, 3 * lens.height)
        box = box_around(wide, pose @ self._vertices)
        if box is None or min(box[2:]) == 0:
            return np.empty((0, 2))
        left, top, width, height = box
        window = wide.cropped(left - 1, top - 1, int(width) + 4, int(height) + 4)
        zoom = _OUTLINE_SIDE / max(window.shape)
        window = window.resized(int(zoom * window.width) + 1, int(zoom * window.height) + 1)
        depth = self._engine.geometry(window, pose.as_matrix()[None]).depth[0]
        return lens.project(window.rays(np.argwhere(outline(depth > 0))[:, ::-1]))


def draw_markers(
    image: np.ndarray, markers: Sequence[Marker], least_side: int = _LEAST_SIDE
) -> np.ndarray:
    """A copy (y, x, 3) uint8 of `image`, enlarged by a whole factor to reach `least_side`."""
    from PIL import Image, ImageDraw

    picture = Image.fromarray(as_srgb(image)).convert("RGB")
    zoom = max(1, -(-least_side // max(picture.size)))
    picture = picture.resize((picture.width * zoom, picture.height * zoom))
    pen, width = ImageDraw.Draw(picture), max(2, max(picture.size) // 320)
    text = {"font_size": 7 * width, "stroke_width": width // 2, "stroke_fill": "black"}

    def enlarged(pixels: np.ndarray) -> np.ndarray:
        # Pillow takes minutes over a line that ends millions of pixels away.
        return np.clip((pixels + 0.5) * zoom - 0.5, -3 * max(picture.size), 4 * max(picture.size))

    def seen(marker: Marker, points: np.ndarray) -> np.ndarray:
        points = marker.camera_from_center @ points
        return enlarged(marker.lens.project(points[points[:, 2] > 0]))

    for index, marker in enumerate(markers):
        color = _COLORS[(index if marker.color is None else marker.color) % len(_COLORS)]
        drawn = [seen(marker, np.zeros((1, 3)))]
        if marker.outline is not None:
            drawn.append(dots := enlarged(marker.outline))
            for step in product(np.arange(width) - (width - 2) / 2, repeat=2):
                pen.point((dots + step).ravel().tolist(), color)
        elif marker.extents is not None:
            for a, b in combinations(np.array(list(product((-0.5, 0.5), repeat=3))), 2):
                if np.count_nonzero(a - b) == 1:
                    drawn.append(edge := seen(marker, np.linspace(a, b, 9) * marker.extents))
                    pen.line(edge.ravel().tolist(), color, width // 2)
        for (name, ink), axis in zip(_AXES.items(), np.eye(3) * marker.radius, strict=True):
            if len(line := seen(marker, np.linspace(0, 0.8 * axis, 9))) == 9:
                pen.line(line[:-1].ravel().tolist(), ink, width)
                pen.text(line[-1].tolist(), name, ink, anchor="mm", **text)
        if len(points := np.concatenate(drawn)):
            label = " ".join(marker.label.split())
            room = picture.width - pen.textlength(label, font_size=7 * width), picture.height
            corner = np.maximum(np.minimum(points.min(axis=0) - (0, width), room), (0, 9 * width))
            pen.text(corner.tolist(), label, color, anchor="ld", **text)
    return np.array(picture)


_PICTURE = Output("a picture of a pose", partial(made_by, _SIGNATURE))


def check_picture_path(path: Path) -> None:
    """Refuse a path that holds anything but a picture that `save_picture` made."""
    if path.suffix.lower() != ".png":
        raise EigenposeError(f"{path} must end in .png, the format that pictures are saved in.")
    _PICTURE.check(path)


def picture_paths(target: Path, images: Sequence[str | Path]) -> list[Path]:
    """A checked path for each image's picture, from `--picture`: a .png file, or a folder."""
    stems = [Path(image).stem for image in images]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [f"{stem}-{number}" for number, stem in enumerate(stems, 1)]
    if target.is_dir() or not target.suffix:
        paths = [target / f"{stem}-pose.png" for stem in stems]
    elif len(stems) > 1:
        paths = [target.with_stem(f"{target.stem}-{stem}") for stem in stems]
    else:
        paths = [target]
    for path in paths:
        check_picture_path(path)
    return paths


def save_picture(path: str | Path, image: np.ndarray, markers: Sequence[Marker]) -> None:
    """Write `image` with the markers on it as a PNG. Only such a picture is ever replaced."""
    from PIL import Image, PngImagePlugin

    check_picture_path(Path(path))
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Software", _SIGNATURE)
    picture = Image.fromarray(draw_markers(image, markers))
    with _PICTURE.replacing(Path(path)) as draft:
        picture.save(draft, "PNG", pnginfo=notes, compress_level=3)
