"""Tracking a whole video, with its results written as they come."""

import csv
import io
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

from ...alignment.drawing import Outliner, draw_markers
from ...core import CameraSource, EigenposeError
from ...core.replacing import Output, naming_write_errors
from ...core.video import FOLDER_FPS, Footage, VideoWriter
from ...core.workers import progress
from ..detector import ModelSource
from .tracker import Tracked, Tracker

CSV_HEADER = "frame,time,object,lost,tx,ty,tz,qx,qy,qz,qw,confidence\n"
_FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")  # a spreadsheet would run such a cell


class TrackedFrame(NamedTuple):
    time_s: float  # since the first frame
    objects: list[Tracked]

    def as_csv(self) -> str:
        """A row for each object, under `CSV_HEADER`."""
        writer = csv.writer(text := io.StringIO(), lineterminator="\n")
        for each in self.objects:
            name = "'" * each.object.startswith(_FORMULA_MARKS) + each.object
            cells = [""] * 8
            if pose := each.camera_from_object:
                numbers = [*pose.translation, *pose.as_quaternion_xyzw()]
                cells = [*(f"{number:.9g}" for number in numbers), f"{each.confidence:.4f}"]
            writer.writerow([each.frame, f"{self.time_s:.6f}", name, int(each.lost), *cells])
        return text.getvalue()


def _is_table(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.readline(len(CSV_HEADER)) in (CSV_HEADER.encode(), b"")


_TABLE = Output("a table of poses that `track` wrote", _is_table)


def track_video(
    source: str | Path,
    models: ModelSource | Sequence[ModelSource],
    camera: CameraSource,
    *,
    unit: str | None = None,
    start: Any = None,
    depth: str | Path | None = None,
    depth_scale: float | None = None,
    fps: float = FOLDER_FPS,
    output: str | Path | None = None,
    video: str | Path | None = None,
) -> Generator[TrackedFrame, None, None]:
    """Follow models through a video file or a folder of frames, giving each frame as it is done.

    By then it is in the CSV file `output`, and drawn in the overlay `video`. Files of those names
    from an earlier run are replaced once the first frame has succeeded.
    """
    footage = Footage(source, camera, depth=depth, depth_scale=depth_scale, fps=fps)
    paths = [Path(each).resolve() for each in (source, output, video) if each is not None]
    if len(set(paths)) < len(paths):
        raise EigenposeError("The input, the CSV and the overlay video must be different files.")
    if output is not None:
        _TABLE.check(Path(output))
    overlay = None if video is None else VideoWriter(video)
    tracker = Tracker(models, unit=unit, start=start)
    outliners = [Outliner(model) for model in tracker.models] if overlay else []
    with ExitStack() as stack:
        table = None
        if overlay:
            stack.enter_context(closing(overlay))
        for time_s, capture in progress(footage, footage.expected_frames, "track"):
            frame = TrackedFrame(time_s, tracker.update(capture))
            if output is not None:
                with naming_write_errors(Path(output)):
                    table = table or stack.enter_context(_new_table(Path(output)))
                    table.write(frame.as_csv())
                    table.flush()
            if overlay and capture.lens:
                markers = [
                    outliner.marker(
                        f"{each.object} {each.confidence:.2f}", capture.lens, pose, color
                    )
                    for color, (outliner, each) in enumerate(
                        zip(outliners, frame.objects, strict=True)
                    )
                    if (pose := each.camera_from_object)
                ]
                overlay.write(draw_markers(capture.srgb, markers, least_side=0), time_s)
            yield frame


def _new_table(path: Path) -> io.TextIOWrapper:
    _TABLE.check(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("w", encoding="utf-8", errors="replace", newline="")
    file.write(CSV_HEADER)
    return file
