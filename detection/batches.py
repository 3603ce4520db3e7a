"""Many image files, each with its depth, through one detector. A bad file costs only itself."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..alignment.drawing import picture_paths
from ..core import EigenposeError, load_capture
from ..core.calibration import CameraSource, load_calibration
from ..core.image_files import list_images, natural_key
from ..core.workers import progress
from .detector import Detection, Detector


class ImageResult(NamedTuple):
    image: Path
    detections: list[Detection]
    error: str | None = None

    def as_dict(self) -> dict[str, Any]:
        if self.error is not None:
            return {"image": str(self.image), "error": self.error}
        return {"image": str(self.image), "detections": [d.as_dict() for d in self.detections]}


def image_files(sources: Sequence[str | Path]) -> list[Path]:
    """Each file, and each folder's images in natural order."""
    return [
        file
        for each in map(Path, sources)
        for file in (list_images(each) if each.is_dir() else [each])
    ]


def companions(
    images: Sequence[Path], source: str | Path | None, kind: str
) -> Sequence[Path | None]:
    """Each image's depth image or mask: one file for all, or a folder's, by name or in order."""
    if source is None or not (source := Path(source)).is_dir():
        return [source] * len(images)
    files = list(source.glob("[!.]*.npy")) or list_images(source)
    files.sort(key=lambda file: natural_key(file.stem))
    by_stem = {file.stem.casefold(): file for file in files}
    if any(image.stem.casefold() in by_stem for image in images):
        # One that is lacking is then named when its image's turn comes.
        return [by_stem.get(each.stem.casefold(), source / f"{each.stem}.png") for each in images]
    if len(files) != len(images):
        raise EigenposeError(
            f"{source} holds {len(files):,} {kind}s for {len(images):,} images, under other names; "
            "name each like its image."
        )
    return files


def detect_files(
    detector: Detector,
    sources: Sequence[str | Path],
    camera: CameraSource,
    *,
    depth: str | Path | None = None,
    depth_scale: float | None = None,
    mask: str | Path | None = None,
    picture: str | Path | None = None,
    **options: Any,
) -> Iterator[ImageResult]:
    """`Detector.detect` on files and folders. `depth` and `mask` may be folders too, and `picture`
    a .png file or a folder."""
    images, camera = image_files(sources), load_calibration(camera)
    if depth is not None:
        detector.check_depth()
        if len(images) > 1 and not Path(depth).is_dir():
            raise EigenposeError(
                f"{depth} is one depth image for {len(images):,}; give a folder of them."
            )
    pictures = picture_paths(Path(picture), images) if picture else [None] * len(images)
    rows = zip(
        images,
        companions(images, depth, "depth image"),
        companions(images, mask, "mask"),
        pictures,
        strict=True,
    )
    for image, depths, shares, path in progress(rows, len(images), "detect"):
        try:
            capture = load_capture(
                image, camera, mask=shares, depth=depths, depth_scale=depth_scale
            )
            detections = detector.detect(capture, **options)
        except EigenposeError as error:
            yield ImageResult(image, [], str(error))
            continue
        if path:
            detector.save_picture(path, capture, detections)
        yield ImageResult(image, detections)
