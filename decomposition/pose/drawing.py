"""A photograph with a pose drawn on it."""

from itertools import combinations, product
from pathlib import Path

import numpy as np

from ...core import EigenposeError, srgb_from_linear
from ...core.image_files import open_image, read_picture
from ..eigenspace import Eigenspace
from .results import Estimate

_SIGNATURE = "eigenpose estimate"
_LEAST_SIDE = 512  # smaller photographs are enlarged, to make room for lines and text
_AXES = {"x": "#ff4040", "y": "#30d050", "z": "#4090ff"}


def check_picture_path(path: Path) -> None:
    """Refuse a path that holds anything but a picture that `draw_pose` made."""
    if path.suffix.lower() != ".png":
        raise EigenposeError(f"{path} must end in .png, the format that pictures are saved in.")
    if not path.exists():
        return
    try:
        with open_image(path) as image:
            ours = image.info.get("Software") == _SIGNATURE
    except EigenposeError:
        ours = False
    if not ours:
        raise EigenposeError(
            f"{path} exists and is not a picture of a pose, so it is never replaced; "
            "choose another output."
        )


def draw_pose(
    space: Eigenspace, found: Estimate, image: str | Path | np.ndarray, path: str | Path
) -> None:
    """Save `image` as a PNG with the object's bounding box, axes, name and confidence on it."""
    from PIL import Image, ImageDraw, PngImagePlugin

    check_picture_path(Path(path))
    pixels = image if isinstance(image, np.ndarray) else read_picture(image).pixels
    pixels = pixels if pixels.dtype == np.uint8 else srgb_from_linear(pixels)
    picture = Image.fromarray(pixels).convert("RGB")
    zoom = -(-_LEAST_SIDE // max(picture.size))
    picture = picture.resize((picture.width * zoom, picture.height * zoom))
    pen, width = ImageDraw.Draw(picture), max(2, max(picture.size) // 320)
    text = {"font_size": 8 * width, "stroke_width": width // 2, "stroke_fill": "black"}

    def project(*points: np.ndarray) -> list[float]:
        seen = found.lens.project(np.array(points) @ found.rotation.T + found.center)
        return ((seen + 0.5) * zoom - 0.5).ravel().tolist()

    training = next(each for each in space.objects if each.name == found.object)
    if training.extents is not None:
        corners = np.array(list(product((-0.5, 0.5), repeat=3)))
        for a, b in combinations(corners, 2):
            if np.count_nonzero(a - b) == 1:
                pen.line(project(a * training.extents, b * training.extents), "#ffd830", width // 2)
    for (name, color), axis in zip(_AXES.items(), np.eye(3) * found.radius, strict=True):
        pen.line(project(0 * axis, 0.7 * axis), color, width)
        x, y = project(0.8 * axis)
        pen.text((x, y), name, color, anchor="mm", **text)
    pen.text((3 * width, 2 * width), f"{found.object}, confidence {found.confidence:.2f}", **text)
    notes = PngImagePlugin.PngInfo()
    notes.add_text("Software", _SIGNATURE)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    picture.save(path, "PNG", pnginfo=notes)
