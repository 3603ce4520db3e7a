"""`eigenpose track`."""

import argparse
import json
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from .camera_arguments import add_camera_arguments
from .sample_footage import footage

if TYPE_CHECKING:
    from ...detection.tracking.recording import TrackedFrame


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "source",
        metavar="VIDEO|FOLDER",
        type=Path,
        help="a video, frames in natural order, or sample:video",
    )
    add("--model", action="append", required=True, help="a model to follow; repeat for several")
    add_camera_arguments(parser)
    add("--unit", metavar="m|cm|mm|in|ft", help="of the numbers in the model files")
    add(
        "--start",
        metavar="POSE.json",
        type=Path,
        help="poses in the first frame, as `detect --json` prints them (else they are detected)",
    )
    add("--depth", metavar="FOLDER", type=Path, help="a depth image for each frame, in order")
    add("--depth-scale", metavar="METRES", type=float, help="per count (0.001; 1 for floats)")
    add("--fps", type=float, default=30.0, help="the rate that times a folder's frames (30)")
    add("-o", "--output", metavar="FILE.csv", type=Path, help="for the poses (else printed)")
    add("--video", metavar="FILE.mp4", type=Path, help="the frames, with the poses drawn on them")


def run(args: argparse.Namespace) -> Generator[str, None, None]:
    from contextlib import closing

    from ...detection.tracking.recording import CSV_HEADER, track_video

    names = ("unit", "start", "depth", "depth_scale", "fps", "output", "video")
    options = {name: getattr(args, name) for name in names}
    with (
        footage([args.source], "video", args) as ([source], camera),
        closing(track_video(source, args.model, camera, **options)) as frames,
    ):
        if args.json:
            yield from _as_json(frames)
        elif args.output:
            yield _summary(frames, args.output)
        else:
            for index, frame in enumerate(frames):
                yield CSV_HEADER * (index == 0) + frame.as_csv()


def _as_json(frames: Iterable["TrackedFrame"]) -> Iterator[str]:
    """A list, with a line for each entry. It is closed even if a later frame fails."""
    before = "["
    try:
        for time_s, objects in frames:
            for each in objects:
                yield before + json.dumps({**each.as_dict(), "time": time_s}, allow_nan=False)
                before = ",\n"
    except (Exception, KeyboardInterrupt):
        yield "]\n" * (before != "[")
        raise
    yield "]\n"


def _summary(frames: Iterable["TrackedFrame"], output: Path) -> str:
    seen, total = Counter(), 0
    for frame in frames:
        seen.update({each.object: int(not each.lost) for each in frame.objects})
        total += 1
    lines = [f"{name}: seen in {count} of {total} frames\n" for name, count in seen.items()]
    return f"{''.join(lines)}Wrote {output}\n"
